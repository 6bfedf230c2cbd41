"""Which paths the daemon serves, and which names it indexes. Asked at almost every call, so answers are remembered."""

import os
import time

from ..errors import DsindexError
from ..paths import absolute, join
from ..records import Json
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
        self._prefixes: tuple[str, ...] | None = None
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
        is_served = self.served[dir] = self._leads_into(self._prefixes or (), dir)
        return is_served

    def is_on_share(self, dir: str) -> bool:
        """A folder that the daemon sees under another path may be a share to us, and a disk to it."""
        return self._leads_into(self._shares, dir) or self._daemon.to_daemon(dir) != absolute(dir)

    def _load(self, insist: bool) -> None:
        try:
            roots = self._daemon.roots(insist=insist)
        except DsindexError:
            self._retry_at, self._has_insisted = time.monotonic() + _RETRY_S, insist
            raise
        for root in roots:
            for kind, endings in root.get("extensions", {}).items():
                self.kinds.update(dict.fromkeys(endings, kind))
        self._shares = _spellings([root for root in roots if not root.get("local")])
        self._prefixes = _spellings(roots)

    def _leads_into(self, roots: tuple[str, ...], dir: str) -> bool:
        """A link from outside may lead into a root."""

        def is_inside(path: str) -> bool:
            return join(self._daemon.to_daemon(path)).startswith(roots)

        return is_inside(dir) or is_inside(self._real_path(dir))

    def _real_path(self, dir: str) -> str:
        """As `os.path.realpath`, for one call a folder."""
        parent, name = os.path.split(dir)
        if parent == dir:
            return dir
        if dir not in self._real_paths:
            path = os.path.join(self._real_path(parent), name)
            self._real_paths[dir] = os.path.realpath(path) if os.path.islink(path) else os.path.normpath(path)
        return self._real_paths[dir]


def _spellings(roots: list[Json]) -> tuple[str, ...]:
    return tuple(join(root[key]) for root in roots for key in ("path", "real_path") if root.get(key))
