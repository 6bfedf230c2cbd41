"""The system calls that reach a dataset. They keep no state, so they run on any thread or Dask worker."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from stat import S_ISDIR

from dsindex.kinds import Classifier
from dsindex.model import File, Kind, Size, Stamp, State

from .forced_stat import forced_stat

INT64 = 2**63 - 1
NEVER_OPENED = frozenset(map(int, (Kind.OTHER, Kind.FOLDER, Kind.IGNORED)))
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000
# Without blocking on a FIFO that took a file's place after its stat.
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_NOT_FOLLOWING = getattr(os, "O_NOFOLLOW", 0)
# Plain ints, since these are compared and stored millions of times and enum members are slow at both.
_OTHER, _READ, _NAMED, _UNREAD = int(Kind.OTHER), int(State.READ), int(State.NAMED), int(State.UNREAD)


@dataclass
class Listing:
    """A folder's names. Each maps to its inode, link bit and kind in one int, since a folder may hold millions.

    `special` holds those of devices, FIFOs and sockets. `sizes` is what the caches' names say of images.
    """

    entries: dict[str, int] = field(default_factory=dict)
    special: set[str] = field(default_factory=set)
    sizes: dict[str, Size] = field(default_factory=dict)

    def names(self, kind: int) -> list[str]:
        return [name for name, packed in self.entries.items() if packed & 255 == kind]

    def row(self, name: str) -> File:
        """What the listing alone says of a name."""
        packed = self.entries[name]
        inode, link, kind = packed >> 9, packed >> 8 & 1, packed & 255
        if (size := self.sizes.get(name)) and name not in self.special:
            return File(name, kind, _NAMED, link, inode, width=size.width, height=size.height)
        return File(name, kind, _READ if kind in NEVER_OPENED else _UNREAD, link, inode)


class Disk:
    def realpath(self, path: str) -> str:
        return os.path.realpath(path)

    def stat(self, path: str, *, follow: bool, fresh: bool) -> os.stat_result:
        """With `fresh`, first make the kernel ask the server, so that another host's write shows at once."""
        if fresh and (info := forced_stat(path, follow=follow)):
            return info
        return os.stat(path, follow_symlinks=follow)

    def open(self, path: str, *, follow: bool) -> int:
        return os.open(path, _READING if follow else _READING | _NOT_FOLLOWING)

    def outwait_tick(self, info: os.stat_result) -> None:
        """Two writes within one tick of the file system's clock leave the same times, and the second would
        never be noticed. So what changed this very tick is read only when the tick is over."""
        changed_ns = info.st_mtime_ns if sys.platform == "win32" else info.st_ctime_ns
        tick_ns = _TICK_NS if changed_ns % 1_000_000_000 else _COARSE_TICK_NS
        age_ns = time.time_ns() - changed_ns
        if -tick_ns < age_ns < tick_ns:
            time.sleep((tick_ns - max(age_ns, 0)) / 1e9)

    def stamp(self, path: str, *, fresh: bool, settle: bool = False) -> Stamp:
        info = self.stat(path, follow=True, fresh=fresh)
        if not S_ISDIR(info.st_mode):
            raise NotADirectoryError(20, "Not a directory", path)
        if settle:
            self.outwait_tick(info)
        return Stamp(info.st_dev & INT64, info.st_ino & INT64, info.st_mtime_ns & INT64, info.st_ctime_ns & INT64)

    def peek(self, path: str) -> None:
        """Raise if the folder can't be listed."""
        with os.scandir(path) as found:
            next(found, None)

    def list_folder(self, path: str, classifier: Classifier, beat: Callable[[], None]) -> Listing:
        """Stats nothing: an entry's type comes with the listing. `beat` shows that the drive is still answering."""
        listing = Listing()
        with os.scandir(path) as found:
            for entry in found:
                is_link, is_dir = entry.is_symlink(), entry.is_dir(follow_symlinks=False)
                kind = classifier.kind(path, entry.name, is_dir=is_dir, is_link=is_link)
                if not (is_link or is_dir or entry.is_file(follow_symlinks=False)):
                    listing.special.add(entry.name)
                    kind = Kind.IGNORED.value if kind == _OTHER else kind
                inode = 0 if sys.platform == "win32" else entry.inode() & INT64
                listing.entries[entry.name] = inode << 9 | is_link << 8 | kind
                if len(listing.entries) % 128 == 0:
                    beat()
        return listing
