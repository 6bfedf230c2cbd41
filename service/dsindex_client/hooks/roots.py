"""Which paths the index answers for, and which names it holds. Asked at almost every call, so answers are kept."""

import os
import time
from typing import NamedTuple

from ..drives import Answer, Drive, is_answered
from ..errors import DsindexError
from ..paths import absolute, join
from ..records import Json
from .daemon import Daemon

# Until the daemon has told its own, these are the signs of a dataset.
_FIRST_KINDS = {"image": "jpg jpeg png webp bmp", "caption": "txt caption", "cache": "npz safetensors"}
_RETRY_S = 1.0
_MAX_REMEMBERED = 50_000


class Root(NamedTuple):
    """As this host sees it. `lists_stats` says that the kernel has each file's stat after a listing."""

    drive: Drive
    is_answered: bool
    lists_stats: bool


class Roots:
    """`kinds` maps an extension in lower case to `image`, `caption` or `cache`. Each `dir` is absolute."""

    def __init__(self, daemon: Daemon, answer: Answer) -> None:
        self._daemon, self._answer = daemon, answer
        self.kinds = {ending: kind for kind, endings in _FIRST_KINDS.items() for ending in endings.split()}
        self.known: dict[str, Root | None] = {}
        self._by_prefix: dict[str, Json] | None = None
        self._real_paths: dict[str, str] = {}
        self._retry_at, self._has_insisted = 0.0, False
        self.are_seen_elsewhere = False  # by a daemon on another host, or through another mount

    def of(self, dir: str, *, insist: bool = False) -> Root | None:
        """Raises DsindexError when the daemon has just failed."""
        if dir in self.known:
            return self.known.get(dir)
        if self._by_prefix is None:
            if self._has_insisted or (time.monotonic() < self._retry_at and not insist):
                return None
            self._load(insist)
        if len(self.known) > _MAX_REMEMBERED:
            self.known.clear()
            self._real_paths.clear()
        root = self.known[dir] = self._around(dir) or self._around(self._real_path(dir))  # A link may lead into one.
        return root

    def top_of(self, dir: str) -> str:
        """The outermost folder of a root that holds `dir`, with its links resolved."""
        top = os.path.realpath(dir)
        while (above := os.path.dirname(top)) != top and self.of(above):
            top = above
        return top

    def _load(self, insist: bool) -> None:
        try:
            roots = self._daemon.roots(insist=insist)
        except DsindexError:
            self._retry_at, self._has_insisted = time.monotonic() + _RETRY_S, insist
            raise
        for root in roots:
            for kind, endings in root["extensions"].items():
                self.kinds.update(dict.fromkeys(endings, kind))
        self._by_prefix = {join(root[key]): root for root in roots for key in ("path", "real_path") if root[key]}

    def _around(self, dir: str) -> Root | None:
        path, by_prefix = self._daemon.to_daemon(dir), self._by_prefix or {}
        if not (prefix := max(filter(join(path).startswith, by_prefix), key=len, default=None)):
            return None
        status = by_prefix[prefix]
        # What is a disk to a daemon elsewhere is a share to us.
        is_elsewhere = path != absolute(dir) or not self._daemon.is_on_this_host()
        self.are_seen_elsewhere |= is_elsewhere
        drive: Drive = "share" if is_elsewhere else status.get("drive", "share")
        return Root(drive, is_answered(drive, self._answer), bool(status.get("lists_stats")))

    def _real_path(self, dir: str) -> str:
        """As `os.path.realpath`, for one call a folder."""
        parent, name = os.path.split(dir)
        if parent == dir:
            return dir
        if dir not in self._real_paths:
            path = os.path.join(self._real_path(parent), name)
            self._real_paths[dir] = os.path.realpath(path) if os.path.islink(path) else os.path.normpath(path)
        return self._real_paths[dir]
