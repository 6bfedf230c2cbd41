"""Listings, which come from the drive and in its order: programs number and delete caches by them.

Their entries answer `stat` through the layer, and in a tree the next folders are listed ahead.
"""

import os
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..ahead import Ahead
from ..layer import Layer, as_text, from_top
from .listed import Listed
from .stand_in import stand_in
from .warm import Trial, WarmFolders

_MAX_NAMES_KEPT = 100_000


def install(layer: Layer, ahead: Ahead, listed: Listed, warm: WarmFolders) -> None:
    real_scandir, real_listdir = os.scandir, os.listdir

    def served(path: str | None) -> str | None:
        dir = from_top(path + os.sep) if path and layer.view.get() else None
        dir = dir and dir.rstrip(os.sep)
        return dir if dir and layer.serves(dir) else None

    def take(dir: str) -> list["os.DirEntry[str]"] | None:
        entries = ahead.take(dir)
        layer.tally.add("drive" if entries is None else "ahead", "listing")
        return entries

    def scandir(path: Any = None) -> Any:
        spelled = os.curdir if path is None else as_text(path)
        if not (spelled and (dir := served(spelled))):
            return real_scandir(path)
        if warm.is_known(dir):
            layer.tally.add("drive", "listing")
            return real_scandir(path)
        trial = warm.trial(dir)
        if (entries := take(dir)) is not None:
            listing = _Listing(spelled, trial, iter(entries))
        else:
            began = time.perf_counter()
            real = real_scandir(path)
            listing = _Listing(spelled, trial, _timed(ahead, dir, real, time.perf_counter() - began), real)
        ahead.enter(dir, listing._names)
        return listing

    def listdir(path: Any = None) -> Any:
        if not (dir := served(os.curdir if path is None else as_text(path))):
            return real_listdir(path)
        if (entries := take(dir)) is not None:
            names = [entry.name for entry in entries]
        else:
            began = time.perf_counter()
            names = listed.listdir(path, dir)
            ahead.notice(dir, time.perf_counter() - began, len(names))
        ahead.enter(dir, names[:_MAX_NAMES_KEPT])
        return names

    stand_in(os, "scandir", scandir)
    stand_in(os, "listdir", listdir)


def _timed(ahead: Ahead, dir: str, entries: Iterator[Any], opening_s: float) -> Iterator[Any]:
    """The first entry waits for the drive's first page."""
    began = time.perf_counter()
    first = list(islice(entries, 1))
    ahead.notice(dir, opening_s + time.perf_counter() - began, 0)
    yield from first
    yield from entries


class _Listing:
    def __init__(self, spelled: str, trial: Trial, entries: Iterator[Any], real: Any = None) -> None:
        self._prefix, self._entries, self._real = os.path.join(spelled, ""), entries, real
        self._trial = trial
        self._names: list[str] = []

    def __iter__(self) -> "_Listing":
        return self

    def __next__(self) -> "_Entry":
        entry = _Entry()
        entry._real, entry._prefix, entry._trial = next(self._entries), self._prefix, self._trial
        self._trial.entries += 1
        entry.name = entry._real.name
        if len(self._names) < _MAX_NAMES_KEPT:
            self._names.append(entry.name)
        return entry

    def __enter__(self) -> "_Listing":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
        if self._real:
            self._real.close()


class _Entry:
    """A real `DirEntry`, but for `stat`. It has no `__init__`, which would slow the walk of a large tree."""

    __slots__ = ("_prefix", "_real", "_stat", "_trial", "name")
    __class__ = property(lambda _: os.DirEntry)
    _real: "os.DirEntry[str]"
    _stat: os.stat_result
    _trial: Trial
    _prefix: str
    name: str

    @property
    def path(self) -> str:
        return self._prefix + self.name

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        if self._real.is_symlink() or os.name == "nt":  # There the listing has brought the stat along.
            return self._real.stat(follow_symlinks=follow_symlinks)
        if not hasattr(self, "_stat"):
            self._stat = self._trial.stat(self.path) or os.lstat(self.path)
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
