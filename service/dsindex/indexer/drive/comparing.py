"""Tell which of a folder's known files may have changed, for as little as a stat of each.

Every `exact` question runs this over its whole dataset, and nearly all files are the same. Only the others go on to
the inspector.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .disk import INT64, Disk
from .file_systems import FileSystem, Inodes
from .name_cache import must_force
from .threads import note_progress


class Known(NamedTuple):
    """Some files' rows, in columns."""

    names: Sequence[str]
    inodes: Sequence[int]
    sizes: Sequence[int]
    mtimes: Sequence[int]
    ctimes: Sequence[int]
    has_other_names: Sequence[int]

    def in_parts(self, length: int) -> list["Known"]:
        starts = range(0, len(self.names), length)
        return [Known._make(column[start : start + length] for column in self) for start in starts]


def differing(disk: Disk, dir: str, file_system: FileSystem, fresh: bool, known: Known) -> list[str]:
    """Runs on a drive thread. The inspector judges any error, so such a file differs."""
    try:
        return _differing(disk, dir, file_system, fresh, known)
    except OSError:
        return list(known.names)


def _differing(disk: Disk, dir: str, file_system: FileSystem, fresh: bool, known: Known) -> list[str]:
    forced = must_force(file_system, dir, known.names) if fresh else ()
    found, has_inodes = [], file_system.inodes is not Inodes.ARBITRARY
    is_remote = not file_system.is_local
    with disk.stats_in(dir, forced) as stat:
        for name, inode, size_bytes, mtime_ns, ctime_ns, has_other_names in zip(*known, strict=True):
            try:
                info = stat(name)
            except OSError:
                found.append(name)
                continue
            if (
                info.st_mtime_ns != mtime_ns
                or info.st_ctime_ns != ctime_ns
                or info.st_size != size_bytes
                or (has_inodes and info.st_ino & INT64 != inode)
                or (info.st_nlink > 1) != has_other_names
            ):
                found.append(name)
            if is_remote:
                note_progress()
    return found
