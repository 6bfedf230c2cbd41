"""Compare one stored row with its file, and read the file if they differ.

A file is stat'ed first and read second. If it changes in between, or during the read, the stored
length and times no longer match it, and the next look reads it again.
"""

import os
from dataclasses import dataclass
from enum import Enum
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import BinaryIO

from dsindex.kinds import KINDS, Classifier
from dsindex.model import ACCESS, BadFile, Facts, File, Kind, Link, State, TooLarge

from .disk import INT64, NEVER_OPENED, Disk

# Plain ints, which are quicker than enum members.
_OTHER, _FOLDER, _IGNORED = int(Kind.OTHER), int(Kind.FOLDER), int(Kind.IGNORED)
_READ, _UNREAD, _DENIED = int(State.READ), int(State.UNREAD), int(State.DENIED)
_SETTLED = {int(State.READ), int(State.BAD), int(State.OVERSIZE)}
_PLAIN, _SYMBOLIC, _HARD = int(Link.NONE), int(Link.SYMBOLIC), int(Link.HARD)


class Verdict(Enum):
    SAME = "same"
    GONE = "gone"


# The new row, if it differs. An error comes back as a value when it is about the name, not the content.
Outcome = File | Verdict | OSError


@dataclass(frozen=True)
class Inspector:
    """`prefix` is the folder's path with its trailing separator."""

    disk: Disk
    prefix: str
    classifier: Classifier
    fresh: bool
    fresh_targets: bool
    stable_inodes: bool

    def __call__(self, old: File) -> Outcome:
        name, kind = old.name, old.kind
        path = self.prefix + name
        try:
            info = self.disk.stat(path, follow=False, fresh=self.fresh)
        except (FileNotFoundError, NotADirectoryError):
            return Verdict.GONE
        except OSError as error:
            return error
        link = _SYMBOLIC if S_ISLNK(info.st_mode) else _PLAIN
        if link and kind == _FOLDER and old.link:
            return Verdict.SAME  # the folder looks after itself, on the drive that it lies on
        if kind not in KINDS:
            kind = self.classifier.kind(self.prefix, name, is_link=bool(link))
        if link and kind != _IGNORED:
            try:
                info = self.disk.stat(path, follow=True, fresh=self.fresh_targets)
            except OSError as error:
                why = f"its target can't be reached ({error.strerror})"
                return _news(old, File(name, kind, _DENIED, link, error=why))
        if S_ISDIR(info.st_mode):
            kind = self.classifier.kind(self.prefix, name, is_dir=True)
        elif kind == _OTHER and not S_ISREG(info.st_mode):
            kind = _IGNORED
        if kind in NEVER_OPENED:
            if not link and S_ISREG(info.st_mode) and info.st_nlink > 1:
                # It may be an image's second name.
                return _news(old, File(name, kind, _READ, _HARD, info.st_ino & INT64, ctime_ns=info.st_ctime_ns))
            if (kind, link, _READ) == (old.kind, old.link, old.state):
                return Verdict.SAME
            return File(name, kind, _READ, link, target=self.disk.realpath(path) if link and kind == _FOLDER else None)
        return self._compare(old, path, kind, link or (_HARD if info.st_nlink > 1 else _PLAIN), info)

    def _compare(self, old: File, path: str, kind: int, link: int, info: os.stat_result) -> File | Verdict:
        name, inode = old.name, info.st_ino & INT64
        signature = info.st_size, info.st_mtime_ns & INT64, info.st_ctime_ns & INT64
        is_same_file = old.kind == kind and old.link == link and (old.inode == inode or not self.stable_inodes)
        if is_same_file and (old.size_bytes, old.mtime_ns, old.ctime_ns) == signature:
            if old.state in _SETTLED:
                return Verdict.SAME
            if old.state == _UNREAD and link != _SYMBOLIC:
                return old._replace(state=_READ)  # facts copied from the folder's former path
        self.disk.outwait_tick(info)
        target = self.disk.realpath(path) if link == _SYMBOLIC else None
        try:
            facts = self._read(name, kind, info, follow=link == _SYMBOLIC)
        except OSError as error:
            state, why = _DENIED, f"it can't be read ({error.strerror})"
        except BadFile as error:
            state, why = int(State.OVERSIZE if isinstance(error, TooLarge) else State.BAD), str(error)
        else:
            return File._make((name, kind, _READ, link, inode, *signature, *facts, _access(info), target, None))
        return _news(old, File(name, kind, state, link, inode, *signature, target=target, error=why))

    def _read(self, name: str, kind: int, info: os.stat_result, *, follow: bool) -> Facts:
        if not S_ISREG(info.st_mode):
            raise BadFile("it is not a regular file")
        if kind not in KINDS or not (read := KINDS[kind].read):
            return Facts()
        with _Descriptor(self.disk.open(self.prefix + name, follow=follow), info.st_size) as file:
            return read(name, file, info.st_size)


def _access(info: os.stat_result) -> bytes:
    """Empty where SQLite's integers can't hold the stat as it is."""
    if not all(0 <= number <= INT64 for number in (info.st_ino, info.st_atime_ns, info.st_mtime_ns, info.st_ctime_ns)):
        return b""
    blocks = getattr(info, "st_blocks", 0)  # Windows has none
    return ACCESS.pack(info.st_mode, info.st_nlink, info.st_uid, info.st_gid, blocks, info.st_atime_ns)


def _news(old: File, new: File) -> File | Verdict:
    return Verdict.SAME if new == old else new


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
