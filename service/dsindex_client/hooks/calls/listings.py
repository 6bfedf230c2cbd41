"""Listings, which come from the drive and in its order: programs number and delete caches by them.

Their entries answer `stat` through the layer, and in a tree the next folders are listed ahead.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any

from ..layer import Layer, as_text, from_top
from ..listing.ahead import Ahead
from ..listing.file_types import FileTypes
from .stand_in import stand_in

_MAX_NAMES_KEPT = 100_000
_Lstat = Callable[[str], os.stat_result]


def install(layer: Layer, ahead: Ahead, file_types: FileTypes) -> None:
    real_scandir, real_listdir = os.scandir, os.listdir

    def served(path: str | None) -> str | None:
        dir = from_top(path + os.sep) if path and layer.mode.get() else None
        dir = dir and dir.rstrip(os.sep)
        return dir if dir and layer.serves(dir) else None

    def take(dir: str) -> list["os.DirEntry[str]"] | None:
        entries = ahead.take(dir)
        layer.tally.add("drive" if entries is None else "ahead", "listing")
        return entries

    def lstat_by_kernel(path: str) -> os.stat_result:
        return layer.within(None, os.lstat, path)

    def scandir(path: Any = None) -> Any:
        spelled = os.curdir if path is None else as_text(path)
        if not (spelled and (dir := served(spelled))):
            return real_scandir(path)
        root, entries = layer.root_of(dir), take(dir)
        lstat = lstat_by_kernel if root and root.lists_stats else os.lstat
        listing = _Listing(spelled, lstat, real_scandir(path) if entries is None else iter(entries))
        ahead.enter(dir, listing._names)
        return listing

    def listdir(path: Any = None) -> Any:
        if not (dir := served(os.curdir if path is None else as_text(path))):
            return real_listdir(path)
        entries = take(dir)
        names = file_types.listdir(path, dir) if entries is None else [entry.name for entry in entries]
        ahead.enter(dir, names[:_MAX_NAMES_KEPT])
        return names

    stand_in(os, "scandir", scandir)
    stand_in(os, "listdir", listdir)


class _Listing:
    def __init__(self, spelled: str, lstat: _Lstat, entries: Iterator[Any]) -> None:
        self._prefix, self._lstat, self._entries = os.path.join(spelled, ""), lstat, entries
        self._names: list[str] = []

    def __iter__(self) -> "_Listing":
        return self

    def __next__(self) -> "_Entry":
        entry = _Entry()
        entry._real, entry._prefix, entry._lstat = next(self._entries), self._prefix, self._lstat
        entry.name = entry._real.name
        if len(self._names) < _MAX_NAMES_KEPT:
            self._names.append(entry.name)
        return entry

    def __enter__(self) -> "_Listing":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if hasattr(self._entries, "close"):
            self._entries.close()
        self._entries = iter(())


class _Entry:
    """A real `DirEntry`, but for `stat`. It has no `__init__`, which would slow the walk of a large tree."""

    __slots__ = ("_lstat", "_prefix", "_real", "_stat", "name")
    __class__ = property(lambda _: os.DirEntry)
    _real: "os.DirEntry[str]"
    _stat: os.stat_result
    _lstat: _Lstat
    _prefix: str
    name: str

    @property
    def path(self) -> str:
        return self._prefix + self.name

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        if self._real.is_symlink():
            return self._real.stat(follow_symlinks=follow_symlinks)
        if not hasattr(self, "_stat"):
            self._stat = self._lstat(self.path)
        return self._stat

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._real.is_dir(follow_symlinks=follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._real.is_file(follow_symlinks=follow_symlinks)

    def is_symlink(self) -> bool:
        return self._real.is_symlink()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._real, name)

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return repr(self._real)
