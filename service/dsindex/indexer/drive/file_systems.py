"""What each type of file system can be trusted for. No other file tests for a type by name.

The defaults are the slow, sure way, which a type that we don't know gets.
"""

from collections.abc import Collection
from enum import Enum
from typing import NamedTuple


class Inodes(Enum):
    STABLE = "a number stays with its file, through renames and remounts"
    HINTS = "a new number is a reason to read the file again, but an old one proves nothing"
    ARBITRARY = "numbered anew at each mount, so that they say nothing"


class Fresh(Enum):
    """How to get attributes that show another host's writes."""

    ALWAYS = "no other host writes"
    FORCED_STAT = "statx, for the file and for each folder above it"
    FORCED_STAT_OR_LISTING = "the same, but a listing refreshes most files' at once, which will do for a sweep"
    LISTING = "a listing brings those of all its files"


class FileSystem(NamedTuple):
    has_folder_times: bool = False  # A folder whose times are the same holds the same names.
    inodes: Inodes = Inodes.HINTS
    inode_option: str | None = None  # Without it, the client makes the numbers up. It may drop the option at any time.
    has_ctime: bool = False  # Every change moves it, and nobody can set it back.
    tick_s: float = 0.02  # Two writes within this may leave the same times. Times in whole seconds imply 2.
    may_ignore_case: bool = True
    # So until a file shows otherwise. No folder may be tried: one with two names makes the client drop `inode_option`.
    presumably_ignores_case: bool = False
    fresh: Fresh = Fresh.FORCED_STAT
    lookups_are_fresh: bool = False  # When the kernel looks a name up, it takes the server's attributes as well.
    cache_s: float = 60.0  # How old a plain stat's answer may be.
    handles_linger_s: float = 0.0  # The client keeps a closed file open for so long, and stats through that.
    threads: int = 36  # A share overlaps round trips. On a disk, more threads only add seeks.
    is_on_a_device: bool = False  # though it may not be local
    is_fast: bool = False  # whatever the device: it lies in memory, or holds a container's own files
    caveat: str | None = "Its type is unknown, so it may answer from a cache of its own that no sync can clear."

    def mounted_with(self, options: Collection[str]) -> "FileSystem":
        makes_up_inodes = self.inode_option and self.inode_option not in options
        return self._replace(inodes=Inodes.ARBITRARY) if makes_up_inodes else self

    @property
    def is_local(self) -> bool:
        return self.fresh is Fresh.ALWAYS

    @property
    def lists_stats(self) -> bool:
        return self.fresh in (Fresh.LISTING, Fresh.FORCED_STAT_OR_LISTING)

    @property
    def tells_files_apart(self) -> bool:
        """Whether a file that takes the place of another, of the same length and mtime, is sure to show."""
        return self.has_ctime or self.inodes is Inodes.STABLE

    @property
    def limits(self) -> list[str]:
        """What even `exact` can't promise."""
        unseen = "An overwrite that keeps a file's length and mtime may go unseen."
        return [*([] if self.has_ctime else [unseen]), *filter(None, [self.caveat])]


_DISK = FileSystem(fresh=Fresh.ALWAYS, cache_s=0.0, threads=2, caveat=None)
_POSIX = _DISK._replace(has_folder_times=True, inodes=Inodes.STABLE, has_ctime=True, may_ignore_case=False)
_NFS = FileSystem(
    has_folder_times=True,
    inodes=Inodes.STABLE,
    has_ctime=True,
    may_ignore_case=False,
    fresh=Fresh.FORCED_STAT_OR_LISTING,
    caveat=None,
)
_SMB = FileSystem(
    inode_option="serverino",
    presumably_ignores_case=True,
    fresh=Fresh.LISTING,
    handles_linger_s=1.25,
    caveat="An overwrite may go unseen while a program on this host holds the file open, and for a second after.",
)
_BY_TYPES = {
    "ext2 ext3 ext4 xfs btrfs zfs f2fs bcachefs": _POSIX,
    "tmpfs": _POSIX._replace(is_fast=True),
    "apfs": _POSIX._replace(may_ignore_case=True),
    "overlay ramfs": _POSIX._replace(inodes=Inodes.ARBITRARY, is_fast=True),
    "jfs reiserfs squashfs erofs": _POSIX._replace(inodes=Inodes.ARBITRARY),
    "ntfs ntfs3 refs hfs hfsplus": _DISK._replace(inodes=Inodes.STABLE),
    "vfat msdos fat fat32 exfat iso9660 udf": _DISK._replace(inodes=Inodes.ARBITRARY, tick_s=2.0),
    # exFAT or NTFS through FUSE. The kernel doesn't say which, and another host may share the device.
    "fuseblk": FileSystem(inodes=Inodes.ARBITRARY, threads=2, is_on_a_device=True, caveat=None),
    "nfs nfs4": _NFS,
    "cifs smb3": _SMB,
    "fuse.sshfs": FileSystem(
        inodes=Inodes.ARBITRARY,
        tick_s=2.0,
        caveat="sshfs answers from a cache of its own for 20 seconds, unless it is mounted with -o dir_cache=no.",
    ),
    "fuse.rclone": FileSystem(
        inodes=Inodes.ARBITRARY,
        caveat="rclone answers from a cache of its own for its --dir-cache-time, which is 5 minutes by default.",
    ),
}
_BY_TYPE = {name: file_system for names, file_system in _BY_TYPES.items() for name in names.split()}
_UNKNOWN = FileSystem()


def of_type(name: str) -> FileSystem:
    return _BY_TYPE.get(name, _UNKNOWN)._replace(lookups_are_fresh=name.partition(".")[0] in ("fuse", "fuseblk"))
