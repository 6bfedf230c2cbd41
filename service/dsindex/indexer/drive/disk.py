"""The system calls that reach a dataset. They keep no state, so they run on any thread or Dask worker."""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from stat import S_ISDIR, S_ISLNK
from typing import NamedTuple

from dsindex.kinds import KINDS, Classifier
from dsindex.model import File, Kind, Size, Stamp, State, Trait

from .file_systems import FileSystem, Inodes
from .forced_stat import forced_stat

if sys.platform == "win32":
    from . import windows

INT64 = 2**63 - 1
NEVER_OPENED = frozenset(map(int, (Kind.OTHER, Kind.FOLDER, Kind.IGNORED)))
_JUNCTION = 0xA0000003
_COARSE_TICK_NS = 2_000_000_000
# Without blocking on a FIFO that took a file's place after its stat.
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)
_NOT_FOLLOWING = getattr(os, "O_NOFOLLOW", 0)
# Plain ints, since these are compared and stored millions of times and enum members are slow at both.
_OTHER, _IGNORED = int(Kind.OTHER), int(Kind.IGNORED)
_READ, _NAMED, _UNREAD = int(State.READ), int(State.NAMED), int(State.UNREAD)


class Signature(NamedTuple):
    """What must be the same for a file not to be read again."""

    inode: int
    size_bytes: int | None
    mtime_ns: int | None
    ctime_ns: int | None

    @classmethod
    def of(cls, info: os.stat_result) -> "Signature":
        return cls(info.st_ino & INT64, info.st_size, _storable(info.st_mtime_ns), _storable(info.st_ctime_ns))

    @classmethod
    def stored(cls, file: File) -> "Signature":
        return cls(file.inode, file.size_bytes, file.mtime_ns, file.ctime_ns)

    def as_seen_on(self, file_system: FileSystem) -> "Signature":
        return self._replace(inode=0) if file_system.inodes is Inodes.ARBITRARY else self


def is_link(info: os.stat_result) -> bool:
    """A Windows junction is one too, though Python doesn't call it so."""
    return S_ISLNK(info.st_mode) or (sys.platform == "win32" and info.st_reparse_tag == _JUNCTION)


def _storable(time_ns: int) -> int:
    return time_ns if -INT64 <= time_ns <= INT64 else time_ns & INT64


@dataclass
class Listing:
    """A folder's names. Each maps to its inode, link bit and kind in one int, since a folder may hold millions.

    `special` holds those of devices, FIFOs and sockets, and `ignored_folders` those of such folders. `sizes` is what
    the caches' names say of images. `signatures` holds the hash of each file's, if the listing was made with them.
    """

    entries: dict[str, int] = field(default_factory=dict)
    special: set[str] = field(default_factory=set)
    ignored_folders: set[str] = field(default_factory=set)
    sizes: dict[str, Size] = field(default_factory=dict)
    signatures: dict[str, int] | None = None
    digest: int = 0

    def names(self, kind: int) -> list[str]:
        return [name for name, packed in self.entries.items() if packed & 255 == kind]

    def row(self, name: str) -> File:
        """What the listing alone says of a name."""
        packed = self.entries[name]
        inode, link, kind = packed >> 9, packed >> 8 & 1, packed & 255
        if (size := self.sizes.get(name)) and name not in self.special:
            return File(name, kind, _NAMED, link, inode, width=size.width, height=size.height)
        if kind == _IGNORED:
            return File(name, kind, _READ, link, inode, traits=Trait.FOLDER * (name in self.ignored_folders))
        return File(name, kind, _READ if kind in NEVER_OPENED else _UNREAD, link, inode)


class Disk:
    def realpath(self, path: str) -> str:
        return os.path.realpath(path)

    def stat(self, path: str, *, follow: bool, fresh: bool) -> os.stat_result:
        """With `fresh`, first make the kernel ask the server, so that another host's write shows at once."""
        if fresh and (info := forced_stat(path, follow=follow)):
            return info
        return os.stat(path, follow_symlinks=follow)

    @contextmanager
    def stats_in(self, dir: str, forced: Collection[str]) -> Iterator[Callable[[str], os.stat_result]]:
        """A `stat` by name that follows no link, and is fresh for those that are `forced`."""
        if sys.platform != "linux":
            yield lambda name: self.stat(os.path.join(dir, name), follow=False, fresh=False)
            return
        folder = os.open(dir, os.O_PATH | os.O_DIRECTORY)  # so that the kernel needn't follow the whole path each time
        plain = partial(os.lstat, dir_fd=folder)

        def stat(name: str) -> os.stat_result:
            return (forced_stat(name, follow=False, dir_fd=folder) if name in forced else None) or plain(name)

        try:
            yield stat if forced else plain
        finally:
            os.close(folder)

    def open(self, path: str, *, follow: bool) -> int:
        if sys.platform == "win32":
            return windows.open_for_reading(path)
        return os.open(path, _READING if follow else _READING | _NOT_FOLLOWING)

    def read_link(self, path: str) -> str | None:
        """None if it is no link, or isn't there."""
        with suppress(OSError):
            target = os.readlink(path)
            return target.replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\") if os.name == "nt" else target
        return None

    def volume(self, path: str) -> int | None:
        """On ext4 and Btrfs this follows the UUID, and so tells two disks in one slot apart."""
        return None if sys.platform == "win32" else os.statvfs(path).f_fsid & INT64

    def outwait_tick(self, info: os.stat_result, file_system: FileSystem) -> None:
        """Two writes within one tick of the file system's clock leave the same times, and the second would
        never be noticed. So what changed this very tick is read only when the tick is over."""
        changed_ns = info.st_ctime_ns if file_system.has_ctime else info.st_mtime_ns
        tick_ns = file_system.tick_s * 1e9 if changed_ns % 1_000_000_000 else _COARSE_TICK_NS
        age_ns = time.time_ns() - changed_ns
        if -tick_ns < age_ns < tick_ns:
            time.sleep((tick_ns - max(age_ns, 0)) / 1e9)

    def stamp(self, path: str, *, fresh: bool, settle: FileSystem | None = None) -> Stamp:
        info = self.stat(path, follow=True, fresh=fresh)
        if not S_ISDIR(info.st_mode):
            raise NotADirectoryError(20, "Not a directory", path)
        if settle:
            self.outwait_tick(info, settle)
        return Stamp(info.st_dev & INT64, info.st_ino & INT64, _storable(info.st_mtime_ns), _storable(info.st_ctime_ns))

    def is_empty(self, path: str) -> bool:
        """True of a folder that can't be listed, too."""
        with suppress(OSError), os.scandir(path) as found:
            return all(entry.name in ("lost+found", "System Volume Information") for entry in found)
        return True

    def ignores_case(self, path: str, listing: Listing, file_system: FileSystem) -> bool | None:
        """Tried with one of the folder's names. None if there is none to try."""
        spared = {*listing.names(Kind.FOLDER), *listing.ignored_folders} if file_system.presumably_ignores_case else ()
        others = (name.swapcase() for name in listing.entries if name.isascii() and name not in spared)
        other = next((name for name in others if name not in listing.entries), None)
        return None if other is None else os.path.lexists(os.path.join(path, other))

    def peek(self, path: str) -> None:
        """Raise if the folder can't be listed."""
        with os.scandir(path) as found:
            next(found, None)

    def list_folder(
        self, path: str, classifier: Classifier, beat: Callable[[], None], file_system: FileSystem, with_stats: bool
    ) -> Listing:
        """An entry's type comes with the listing. `beat` shows that the drive is still answering.

        Each stat follows its page at once, while the kernel still has the attributes that came with that.
        """
        listing = Listing(signatures={} if with_stats else None)
        with _entries(path, afresh=not file_system.is_local) as found:
            for entry in found:
                # On Windows the listing has brought the stat along.
                link = is_link(entry.stat(follow_symlinks=False)) if os.name == "nt" else entry.is_symlink()
                is_dir = not link and entry.is_dir(follow_symlinks=False)
                kind = classifier.kind(path, entry.name, is_dir=is_dir, is_link=link)
                if not (link or is_dir or entry.is_file(follow_symlinks=False)):
                    listing.special.add(entry.name)
                    kind = _IGNORED if kind == _OTHER else kind
                elif is_dir and kind == _IGNORED:
                    listing.ignored_folders.add(entry.name)
                inode = 0 if sys.platform == "win32" else entry.inode() & INT64
                listing.entries[entry.name] = inode << 9 | link << 8 | kind
                if listing.signatures is not None and kind in KINDS and not link:
                    with suppress(OSError):  # With no signature it counts as changed.
                        signature = Signature.of(entry.stat(follow_symlinks=False)).as_seen_on(file_system)
                        listing.signatures[entry.name] = hash(signature)
                if with_stats or len(listing.entries) % 128 == 0:
                    beat()
        listing.digest = sum(hash(item) for item in chain(listing.entries.items(), (listing.signatures or {}).items()))
        return listing


@contextmanager
def _entries(path: str, *, afresh: bool) -> Iterator[Iterator[os.DirEntry[str]]]:
    """`afresh` first drops the kernel's copy of the listing."""
    with ExitStack() as stack:
        folder: str | int = path
        if afresh and sys.platform == "linux":
            stack.callback(os.close, folder := os.open(path, os.O_RDONLY | os.O_DIRECTORY))
            os.posix_fadvise(folder, 0, 0, os.POSIX_FADV_DONTNEED)
        yield stack.enter_context(os.scandir(folder))
