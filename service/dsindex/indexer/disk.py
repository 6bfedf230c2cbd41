"""The functions that touch a dataset drive. They keep no state, so they run on any thread or Dask worker.

A file is stat'ed first and read second. If it changes in between, or during the read, the stored
length and times no longer match it, and the next look reads it again.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import Any, BinaryIO

from dsindex.formats.caches import read_cache
from dsindex.formats.caches.names import sizes_from_names
from dsindex.formats.images import read_header
from dsindex.model import BadFile, File, Kind, Link, Stamp, State, TooLarge

from . import system
from .rules import Rules

MAX_CAPTION_BYTES = 64 << 10
MAX_LABELS_BYTES = 4 << 20
MAX_CACHE_FACTS_BYTES = 128 << 10
_INT64 = 2**63 - 1
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000
_OPEN_FLAGS = {follow: system.open_flags(follow=follow) for follow in (False, True)}
# Plain ints, since these are compared and stored millions of times and enum members are slow at both.
_OTHER, _FOLDER, _IMAGE, _CAPTION, _CACHE, _SHARD, _LINK, _IGNORED = map(int, Kind)
_READ, _NAMED, _UNREAD, _BAD, _OVERSIZE, _DENIED = map(int, State)
_PLAIN, _SYMBOLIC, _HARD = map(int, Link)
_NEVER_OPENED = {_OTHER, _FOLDER, _IGNORED}


class Verdict(Enum):
    SAME = "same"
    GONE = "gone"


def _outwait_tick(info: os.stat_result) -> None:
    """Two writes within one tick of the file system's clock leave the same times, and the second would
    never be noticed. So what changed this very tick is read only when the tick is over."""
    changed_ns = info.st_mtime_ns if sys.platform == "win32" else info.st_ctime_ns
    tick_ns = _TICK_NS if changed_ns % 1_000_000_000 else _COARSE_TICK_NS
    age_ns = time.time_ns() - changed_ns
    if -tick_ns < age_ns < tick_ns:
        time.sleep((tick_ns - max(age_ns, 0)) / 1e9)


def stamp(path: str, fresh: bool, *, settle: bool = False) -> Stamp:
    info = system.stat(path, follow=True, fresh=fresh)
    if not S_ISDIR(info.st_mode):
        raise NotADirectoryError(20, "Not a directory", path)
    if settle:
        _outwait_tick(info)
    return Stamp(info.st_dev & _INT64, info.st_ino & _INT64, info.st_mtime_ns & _INT64, info.st_ctime_ns & _INT64)


def peek(path: str) -> None:
    """Raise if the folder can't be listed."""
    with os.scandir(path) as found:
        next(found, None)


@dataclass
class Listing:
    """A folder's names. Each maps to one packed int, since a folder may hold millions."""

    entries: dict[str, int]
    sizes: dict[str, tuple[int, int]]

    def row(self, name: str) -> File:
        """What the listing alone says of a name."""
        packed = self.entries[name]
        kind, link, inode = packed & 7, packed >> 3 & 1, packed >> 4
        if size := self.sizes.get(name):
            return File(name, kind, _NAMED, link, inode, None, None, None, *size)
        return File(name, kind, _READ if kind in _NEVER_OPENED else _UNREAD, link, inode)


def list_folder(path: str, rules: Rules, name_sizes: bool, beat: Callable[[], None]) -> Listing:
    """Stats nothing: an entry's type comes with the listing. `beat` shows that the drive is still answering."""
    entries, special = {}, set()
    with os.scandir(path) as found:
        for entry in found:
            is_link, is_dir = entry.is_symlink(), entry.is_dir(follow_symlinks=False)
            kind = rules.kind(path, entry.name, is_dir=is_dir, is_link=is_link)
            if not (is_link or is_dir or entry.is_file(follow_symlinks=False)):
                special.add(entry.name)
                kind = _IGNORED if kind == _OTHER else kind
            inode = 0 if sys.platform == "win32" else entry.inode() & _INT64
            entries[entry.name] = inode << 4 | is_link << 3 | kind
            if not len(entries) & 127:
                beat()
    sizes = {}
    if name_sizes and (caches := [name for name, packed in entries.items() if packed & 7 == _CACHE]):
        sizes = sizes_from_names([name for name, packed in entries.items() if packed & 7 == _IMAGE], caches)
    return Listing(entries, {name: size for name, size in sizes.items() if name not in special} if special else sizes)


@dataclass(frozen=True)
class Inspector:
    """Compares one stored row with the disk. `prefix` is the folder's path with its trailing separator."""

    prefix: str
    rules: Rules
    fresh: bool
    fresh_targets: bool
    stable_inodes: bool

    def __call__(self, old: File) -> File | Verdict | OSError:
        """The new row, if it differs. An error comes back as a value when it is about the name, not the content."""
        name, kind = old.name, old.kind
        path = self.prefix + name
        try:
            info = system.stat(path, follow=False, fresh=self.fresh)
        except (FileNotFoundError, NotADirectoryError):
            return Verdict.GONE
        except OSError as error:
            return error
        link = _SYMBOLIC if S_ISLNK(info.st_mode) else _PLAIN
        if link and kind == _FOLDER and old.link:
            return Verdict.SAME  # the folder looks after itself, on the drive that it lies on
        if not _IMAGE <= kind <= _SHARD:
            kind = self.rules.kind(self.prefix, name, is_link=bool(link))
        if link and kind != _IGNORED:
            try:
                info = system.stat(path, follow=True, fresh=self.fresh_targets)
            except OSError as error:
                return _news(
                    old, File(name, kind, _DENIED, link, error=f"its target can't be reached ({error.strerror})")
                )
        if S_ISDIR(info.st_mode):
            kind = self.rules.kind(self.prefix, name, is_dir=True)
        elif kind == _OTHER and not S_ISREG(info.st_mode):
            kind = _IGNORED
        if kind in _NEVER_OPENED:
            if not link and S_ISREG(info.st_mode) and info.st_nlink > 1:
                # It may be an image's second name.
                return _news(old, File(name, kind, _READ, _HARD, info.st_ino & _INT64, ctime_ns=info.st_ctime_ns))
            if (kind, link, _READ) == (old.kind, old.link, old.state):
                return Verdict.SAME
            return File(name, kind, _READ, link, target=os.path.realpath(path) if link and kind == _FOLDER else None)
        return self._compare(old, path, kind, link or (_HARD if info.st_nlink > 1 else _PLAIN), info)

    def _compare(self, old: File, path: str, kind: int, link: int, info: os.stat_result) -> File | Verdict:
        name, inode = old.name, info.st_ino & _INT64
        signature = info.st_size, info.st_mtime_ns & _INT64, info.st_ctime_ns & _INT64
        if (
            old[5:8] == signature
            and old.kind == kind
            and old.link == link
            and (old.inode == inode or not self.stable_inodes)
        ):
            if old.state in (_READ, _BAD, _OVERSIZE):
                return Verdict.SAME
            if old.state == _UNREAD and link != _SYMBOLIC:
                return old._replace(state=_READ)  # facts copied from the folder's former path
        _outwait_tick(info)
        target = os.path.realpath(path) if link == _SYMBOLIC else None
        try:
            if not S_ISREG(info.st_mode):
                raise BadFile("it is not a regular file")
            facts = _read(path, kind, info.st_size, link == _SYMBOLIC)
        except (BadFile, OSError) as error:
            state = _DENIED if isinstance(error, OSError) else _OVERSIZE if isinstance(error, TooLarge) else _BAD
            why = f"it can't be read ({error.strerror})" if isinstance(error, OSError) else str(error)
            return _news(old, File(name, kind, state, link, inode, *signature, target=target, error=why))
        return tuple.__new__(File, (name, kind, _READ, link, inode, *signature, *facts, target, None))


def _news(old: File, new: File) -> File | Verdict:
    return Verdict.SAME if new == old else new


def _read(path: str, kind: int, size_bytes: int, follow: bool) -> tuple[Any, ...]:
    """A File's fields from `width` to `keys`."""
    no_pixels = None, None, None, None, 0
    if kind in (_SHARD, _LINK):
        return *no_pixels, None, None
    if kind == _CAPTION:
        limit_bytes = MAX_LABELS_BYTES if os.path.basename(path) == "labels.txt" else MAX_CAPTION_BYTES
        if size_bytes > limit_bytes:
            raise TooLarge(f"it is longer than {limit_bytes >> 10:,} KiB")
    with _Descriptor(os.open(path, _OPEN_FLAGS[follow]), size_bytes) as file:
        if kind == _IMAGE:
            header = read_header(file)
            return *header[:4], int(header.extended), None, None
        if kind == _CAPTION:
            return *no_pixels, file.read(size_bytes), None
        keys, values = map(json.dumps, read_cache(path, file))
    if len(keys) + len(values) > MAX_CACHE_FACTS_BYTES:
        raise TooLarge(f"its key names and metadata take more than {MAX_CACHE_FACTS_BYTES >> 10} KiB")
    return *no_pixels, values.encode(), sys.intern(keys)


class _Descriptor:
    """A file of known length. Python's own file objects add an fstat, which can be one more round trip."""

    def __init__(self, descriptor: int, size_bytes: int) -> None:
        self._descriptor, self._size_bytes, self._position, self._kernel_position = (descriptor, size_bytes, 0, 0)

    def __enter__(self) -> BinaryIO:
        return self  # type: ignore[return-value]

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size_bytes)[whence]
        if position < 0:
            raise OSError(22, "Invalid argument")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        left = self._size_bytes - self._position
        wanted = left if size < 0 else min(size, left)
        if wanted <= 0:
            return b""
        if self._position != self._kernel_position:
            os.lseek(self._descriptor, self._position, os.SEEK_SET)
        data = os.read(self._descriptor, wanted)
        while len(data) < wanted and (more := os.read(self._descriptor, wanted - len(data))):
            data += more
        self._position = self._kernel_position = self._position + len(data)
        return data
