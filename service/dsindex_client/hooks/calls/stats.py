"""Stats and existence tests. `glob` and the rest of `os.path` and `pathlib` come here through `os.stat`."""

import os
import pathlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ...paths import absolute
from ..layer import Layer
from ..listing.ahead import Ahead
from ..listing.file_types import FileTypes
from ..modes import Place
from ..snapshot import Facts, Snapshot, Stat
from .stand_in import stand_in

_TRIES = 3
_PLAIN_PATHS = (str, pathlib.PosixPath, pathlib.WindowsPath)  # A subclass of Path may lie in another file system.
# A test's names in `os.path` and `pathlib`, and the types of name that pass it.
_TESTS = (("exists", "exists", ("file", "folder")), ("isfile", "is_file", ("file",)), ("isdir", "is_dir", ("folder",)))


def install(layer: Layer, ahead: Ahead, file_types: FileTypes) -> None:
    real_stat, real_lstat, locate = os.stat, os.lstat, layer.locate
    devices = _Devices(real_stat, layer.daemon.to_daemon)

    def ask(place: Place, from_drive: Callable[[], os.stat_result]) -> os.stat_result:
        return layer.ask(place, "stat", partial(devices.stat_result, place), from_drive, key=_comparison_key)

    def stat(path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> os.stat_result:
        if dir_fd is None and (place := locate(path)):
            return ask(place, partial(real_stat, path, follow_symlinks=follow_symlinks))
        known = ahead.stat(path) if ahead.jobs and dir_fd is None else None
        return known or real_stat(path, dir_fd=dir_fd, follow_symlinks=follow_symlinks)

    def lstat(path: Any, *, dir_fd: int | None = None) -> os.stat_result:
        if dir_fd is None and (place := locate(path)):
            return ask(place, partial(real_lstat, path))
        known = ahead.stat(path) if ahead.jobs and dir_fd is None else None
        return known or real_lstat(path, dir_fd=dir_fd)

    def getsize(filename: Any) -> int:
        if not (place := locate(filename)):
            return real_getsize(filename)
        return layer.ask(place, "stat", _size_bytes, partial(real_getsize, filename))

    if os.name == "nt":  # Its stat has fields that the index lacks.
        real_getsize = os.path.getsize
        stand_in(os.path, "getsize", getsize)
    else:
        stand_in(os, "stat", stat)
        stand_in(os, "lstat", lstat)
    # These need no whole stat, so they can be answered where that can't.
    for function, method, types in _TESTS:
        stand_in(os.path, function, _test(layer, file_types, getattr(os.path, function), types))
        stand_in(pathlib.Path, method, _test(layer, file_types, getattr(pathlib.Path, method), types))
    stand_in(os.path, "lexists", _test(layer, file_types, os.path.lexists, ("file", "folder")))


def _size_bytes(facts: Facts) -> int | None:
    return Stat._make(facts.stat).size_bytes if facts.stat else None


def _test(
    layer: Layer, file_types: FileTypes, real: Callable[..., bool], types: tuple[str, ...]
) -> Callable[..., bool]:
    locate = layer.locate

    def from_index(facts: Facts) -> bool | None:
        return None if facts.type is None else facts.type in types

    def test(*args: Any, **options: Any) -> bool:
        if len(args) == 1 and not options and type(args[0]) in _PLAIN_PATHS and (place := locate(args[0])):
            # A cache goes to the index, which warns if it is stale.
            if place.kind != "cache" and file_types.has_plain_file(place):
                layer.tally.add("index", "stat")
                return "file" in types
            return layer.ask(place, "stat", from_index, partial(real, *args))
        return real(*args, **options)

    return test


class _Mount(NamedTuple):
    device: int
    is_mapped: bool


class _Devices:
    """One real stat on each device gives what the index lacks, and shows whether the daemon sees files as we do.

    It may not, through another mount: owners, inode numbers and the precision of times can all differ.
    """

    def __init__(self, real_stat: Callable[[str], os.stat_result], to_daemon: Callable[[str], str]) -> None:
        self._stat, self._to_daemon = real_stat, to_daemon
        self._block_bytes: dict[_Mount, int] = {}
        self._mismatches: Counter[_Mount] = Counter()
        self._mounts: WeakKeyDictionary[Snapshot, _Mount] = WeakKeyDictionary()

    def stat_result(self, place: Place, facts: Facts) -> os.stat_result | None:
        snapshot = place.folder.snapshot
        if not (facts.stat and snapshot):
            return None
        stat = Stat._make(facts.stat)
        try:
            mount = self._mounts.get(snapshot) or self._mounts.setdefault(snapshot, self._mount_of(place.dir))
            if mount not in self._block_bytes and not self._compare(place, stat, mount):
                return None
        except OSError:
            return None
        times_ns = stat.atime_ns, stat.mtime_ns, stat.ctime_ns
        whole = [time_ns // 10**9 for time_ns in times_ns]
        exact = [time_ns // 10**9 + time_ns % 10**9 * 1e-9 for time_ns in times_ns]  # Python's own arithmetic
        first = stat.mode, stat.inode, mount.device, stat.links, stat.owner, stat.group, stat.size_bytes
        return os.stat_result((*first, *whole, *exact, *times_ns, self._block_bytes[mount], stat.blocks, 0))

    def _mount_of(self, dir: str) -> _Mount:
        return _Mount(self._stat(dir).st_dev, is_mapped=self._to_daemon(dir) != absolute(dir))

    def _compare(self, place: Place, stat: Stat, mount: _Mount) -> bool:
        if self._mismatches[mount] >= _TRIES:
            return False
        real = self._stat(place.path)
        is_same = (real.st_dev, real.st_ino, real.st_mode) == (mount.device, stat.inode, stat.mode)
        has_same_owner = (real.st_uid, real.st_gid) == (stat.owner, stat.group)
        has_other_clock = real.st_size == stat.size_bytes and real.st_mtime_ns != stat.mtime_ns
        if is_same and has_same_owner and not has_other_clock:
            self._block_bytes[mount] = real.st_blksize
        else:
            self._mismatches[mount] += 1
        return mount in self._block_bytes


def _comparison_key(info: os.stat_result) -> dict[str, int]:
    """The time of access and the blocks change without an event, and are left out."""
    fields = ("size", "mtime_ns", "ctime_ns", "mode", "ino", "dev", "nlink", "uid", "gid")
    return {field: getattr(info, f"st_{field}") for field in fields}
