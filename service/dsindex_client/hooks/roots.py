"""Which paths the daemon serves, and which names it indexes. Asked at almost every call, so answers are remembered."""

import os
import time

from ..errors import DsindexError
from ..paths import absolute, join
from .daemon import Daemon

# Until the daemon has told its own, these are the signs of a dataset.
_FIRST_KINDS = {"image": "jpg jpeg png webp bmp", "caption": "txt caption", "cache": "npz safetensors"}
_RETRY_S = 1.0
_MAX_REMEMBERED = 50_000


class Roots:
    """`kinds` maps an extension in lower case to `image`, `caption` or `cache`."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self.kinds = {ending: kind for kind, endings in _FIRST_KINDS.items() for ending in endings.split()}
        self.served: dict[str, bool] = {}
        self._prefixes: dict[str, str] | None = None  # each spelling of a root -> the one that the daemon takes
        self._shares: tuple[str, ...] = ()
        self._real_paths: dict[str, str] = {}
        self._retry_at, self._has_insisted = 0.0, False

    def serves(self, dir: str, *, insist: bool = False) -> bool:
        """`dir` is absolute. Raises DsindexError when the daemon has just failed."""
        if self._prefixes is None:
            if self._has_insisted or (time.monotonic() < self._retry_at and not insist):
                return False
            self._load(insist)
        if len(self.served) > _MAX_REMEMBERED:
            self.served.clear()
            self._real_paths.clear()
        is_served = self.served[dir] = bool(self._in_root(dir) or self._in_root(self._real_path(dir)))
        return is_served

    def on_daemon(self, dir: str) -> str | None:
        """The daemon's name for where `dir` leads now. A link from outside may lead into a root."""
        return self._in_root(dir) or self._in_root(os.path.realpath(dir))

    def is_on_share(self, dir: str) -> bool:
        """A folder that the daemon sees under another path may be a share to us, and a disk to it."""
        path = self._in_root(dir) or self._in_root(self._real_path(dir))
        return bool(path and join(path).startswith(self._shares)) or self._daemon.to_daemon(dir) != absolute(dir)

    def _load(self, insist: bool) -> None:
        try:
            roots = self._daemon.roots(insist=insist)
        except DsindexError:
            self._retry_at, self._has_insisted = time.monotonic() + _RETRY_S, insist
            raise
        for root in roots:
            for kind, endings in root.get("extensions", {}).items():
                self.kinds.update(dict.fromkeys(endings, kind))
        self._shares = tuple(join(root["path"]) for root in roots if not root.get("local"))
        spellings = ((root.get(key), root["path"]) for key in ("real_path", "path") for root in roots)
        self._prefixes = {join(spelling): join(path) for spelling, path in spellings if spelling}

    def _in_root(self, dir: str) -> str | None:
        path = join(self._daemon.to_daemon(dir))
        for prefix, root in (self._prefixes or {}).items():
            if path.startswith(prefix):
                return (root + path[len(prefix) :])[:-1] or root
        return None

    def _real_path(self, dir: str) -> str:
        """As `os.path.realpath`, for one call a folder."""
        parent, name = os.path.split(dir)
        if parent == dir:
            return dir
        if dir not in self._real_paths:
            path = os.path.join(self._real_path(parent), name)
            self._real_paths[dir] = os.path.realpath(path) if os.path.islink(path) else os.path.normpath(path)
        return self._real_paths[dir]
