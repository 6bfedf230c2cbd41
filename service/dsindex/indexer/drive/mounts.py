"""The mount table, and what each type of file system is like."""

import os
from typing import NamedTuple

import psutil

_STABLE_INODES = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "apfs"}
_LOCAL = _STABLE_INODES | {
    *("overlay", "ramfs", "jfs", "reiserfs", "squashfs", "erofs", "iso9660", "udf", "hfs", "hfsplus"),
    *("vfat", "msdos", "fat", "fat32", "exfat", "ntfs", "ntfs3", "refs"),
}


class Mount(NamedTuple):
    point: str
    fstype: str

    @property
    def is_local(self) -> bool:
        """Only this host writes here. A type that we don't know is taken for a share."""
        return self.fstype in _LOCAL

    @property
    def has_stable_inodes(self) -> bool:
        return self.fstype in _STABLE_INODES

    @property
    def attribute_cache_s(self) -> float:
        """How old a plain stat's answer can be, with default mount options."""
        return 0.0 if self.is_local else 1.0 if self.fstype.startswith("fuse") else 60.0

    @property
    def threads(self) -> int:
        """A share overlaps round trips. On a disk, more threads only add seeks and fight for the GIL."""
        return 2 if self.is_local or self.fstype == "fuseblk" else 36


class Mounts:
    """The kernel's mount table. Reading it touches no drive."""

    def __init__(self) -> None:
        self._by_point: dict[str, Mount] = {}
        self.refresh()

    def refresh(self) -> bool:
        """Returns whether anything has been mounted or unmounted."""
        before = self._by_point
        self._by_point = {
            row.mountpoint: Mount(row.mountpoint, "remote" if "remote" in row.opts.split(",") else row.fstype.lower())
            for row in psutil.disk_partitions(all=True)
        }
        return self._by_point != before

    def of(self, real_path: str) -> Mount:
        while real_path not in self._by_point:
            if (parent := os.path.dirname(real_path)) == real_path:
                return Mount(real_path, "unknown")
            real_path = parent
        return self._by_point[real_path]
