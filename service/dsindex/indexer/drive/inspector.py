"""Compare one stored row with its file, and read the file if they differ.

A file is stat'ed first and read second. If it changes in between, or during the read, the stored
length and times no longer match it, and the next look reads it again.
"""

import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple

from dsindex.errors import BadFile, PutOff, TooLarge
from dsindex.kinds import KINDS, Classifier
from dsindex.model import ACCESS, Facts, File, Kind, Lack, Link, State, Trait
from dsindex.names import is_within

from . import links
from .disk import INT64, NEVER_OPENED, Disk, Signature, is_link
from .failures import is_shortage, is_verdict
from .file_systems import FileSystem
from .known_file import KnownFile
from .mounts import Mount, MountTable
from .name_cache import must_force
from .threads import note_progress

# Plain ints, which are quicker than enum members.
_OTHER, _FOLDER, _IGNORED = int(Kind.OTHER), int(Kind.FOLDER), int(Kind.IGNORED)
_READ, _UNREAD, _PUT_OFF = int(State.READ), int(State.UNREAD), int(State.PUT_OFF)
SETTLED = {_READ, int(State.BAD), int(State.OVERSIZE), _PUT_OFF}
_PLAIN, _SYMBOLIC, _HARD = int(Link.NONE), int(Link.SYMBOLIC), int(Link.HARD)
_PNG_END, _OF_ENDS = int(Lack.PNG_END), int(Lack.END | Lack.PNG_END)
_EVENT_DELAY_NS = 3_000_000_000  # An event this soon after a file's mtime is that write's own.


class Verdict(Enum):
    SAME = "same"
    GONE = "gone"


class Elsewhere(NamedTuple):
    """A link that leads to another drive, and must be inspected on that one's threads."""

    mount: Mount


class Away(NamedTuple):
    """A link whose drive can't be reached. `kind` is its name's."""

    kind: int
    cause: str


# The new row, if it differs. An error comes back as a value when it is about the name, or is a shortage of ours.
Outcome = File | Verdict | Elsewhere | Away | OSError


@dataclass(frozen=True)
class Inspector:
    """`prefix` is the folder's path with its trailing separator. `other_mount` is set for links that lead Elsewhere.

    `read_whole` holds what the slow lane has found of files that were put off. It counts if they are still the same.
    `events_ns` holds when an event pointed at each name. Where there is no ctime, nothing else dates a `mv`.
    A file whose row lacks any of `wants` is read again. With `reads_ends`, any that is opened is read to its end.
    """

    disk: Disk
    prefix: str
    real_folder: str
    classifier: Classifier
    mounts: MountTable
    file_system: FileSystem
    fresh: bool
    fresh_targets: bool
    other_mount: Mount | None = None
    read_whole: Mapping[str, Facts | Exception] = field(default_factory=dict)
    events_ns: Mapping[str, int] = field(default_factory=dict)
    wants: int = 0
    reads_ends: bool = False
    _refreshed: set[str] = field(default_factory=set)

    def __call__(self, old: File) -> Outcome:
        name, kind = old.name, old.kind
        path = self.prefix + name
        try:
            is_forced = self.fresh and bool(must_force(self.file_system, self.prefix, [name]))
            info = self.disk.stat(path, follow=False, fresh=is_forced)
        except (FileNotFoundError, NotADirectoryError):
            return Verdict.GONE
        except OSError as error:
            return error
        link = _SYMBOLIC if is_link(info) else _PLAIN
        if link and kind == _FOLDER and old.link:
            return Verdict.SAME  # the folder looks after itself, on the drive that it lies on
        if kind not in KINDS:
            kind = self.classifier.kind(self.prefix, name, is_link=bool(link))
        if link and kind != _IGNORED:
            destination = links.destination(self.disk, self.mounts, self.real_folder, name)
            if not self.other_mount and (mount := self.mounts.of(destination)) != self.mounts.of(self.real_folder):
                return Elsewhere(mount)
            try:
                if self.fresh_targets and not self.file_system.is_local:
                    links.refresh_path(self.disk, self.mounts, self.real_folder, name, self._refreshed)
                info = self.disk.stat(path, follow=True, fresh=self.fresh_targets)
            except OSError as error:
                if cause := self._why_away(old, destination, error):
                    return Away(kind, cause)
                return _failed(old, File(name, kind, link=link), "its target can't be reached", error)
        if S_ISDIR(info.st_mode):
            kind = self.classifier.kind(self.prefix, name, is_dir=True)
        elif kind == _OTHER and not S_ISREG(info.st_mode):
            kind = _IGNORED
        if kind in NEVER_OPENED:
            traits = Trait.FOLDER * S_ISDIR(info.st_mode) if kind == _IGNORED else None
            if not link and S_ISREG(info.st_mode) and info.st_nlink > 1:
                # It may be an image's second name.
                inode = info.st_ino & INT64
                return _news(old, File(name, kind, _READ, _HARD, inode, ctime_ns=info.st_ctime_ns, traits=traits))
            if (kind, link, _READ, traits) == (old.kind, old.link, old.state, old.traits):
                return Verdict.SAME
            target = self.disk.realpath(path) if link and kind == _FOLDER else None
            return File(name, kind, _READ, link, traits=traits, target=target)
        return self._compare(old, path, kind, link or (_HARD if info.st_nlink > 1 else _PLAIN), info)

    def _why_away(self, old: File, destination: str, error: OSError) -> str | None:
        """A missing target was deleted only if its drive is still there."""
        if self.other_mount and not (is_verdict(error) or is_shortage(error)):
            return error.strerror
        if not (old.target_mount and error.errno == errno.ENOENT):
            return None
        if not is_within(destination, old.target_mount):
            return None  # it has been pointed elsewhere
        if old.target_mount not in self.mounts:
            return f"Nothing is mounted at {old.target_mount}"
        return f"The drive at {old.target_mount} is empty" if self.disk.is_empty(old.target_mount) else None

    def _compare(self, old: File, path: str, kind: int, link: int, info: os.stat_result) -> Outcome:
        name, signature, file_system = old.name, Signature.of(info), self.file_system
        is_same = old.size_bytes is not None and (old.kind, old.link) == (kind, link)
        found = None
        if is_same and Signature.stored(old).as_seen_on(file_system) == signature.as_seen_on(file_system):
            found = self.read_whole.get(name)
            is_settled = old.state in SETTLED and not old.lacks & self.wants
            if is_settled and not found and (not self.other_mount or old.target_mount == self.other_mount.point):
                return Verdict.SAME
            if old.state == _UNREAD and link != _SYMBOLIC:
                return old._replace(state=_READ)  # facts copied from the folder's former path
        note_progress()
        self.disk.outwait_tick(info, file_system)
        where = (
            self.disk.realpath(path) if link == _SYMBOLIC else None,
            self.other_mount.point if self.other_mount else None,
        )
        try:
            if isinstance(found, Exception):
                raise found
            facts = found or self._read(old, kind, info, follow=link == _SYMBOLIC)
        except (OSError, BadFile, MemoryError, ImportError, PutOff) as error:
            row = File(name, kind, _PUT_OFF, link, *signature, target=where[0], target_mount=where[1])
            if isinstance(error, PutOff):
                return _news(old, row)
            if not isinstance(error, BadFile):
                return _failed(old, row, "it can't be read", error)
            state = State.OVERSIZE if isinstance(error, TooLarge) else State.BAD
            return _news(old, row._replace(state=int(state), traits=0, error=str(error)))
        event_ns = self.events_ns.get(name, 0)
        arrived_ns = event_ns if event_ns > max(0, info.st_mtime_ns + _EVENT_DELAY_NS) else None
        return File._make((name, kind, _READ, link, *signature, *facts, _access(info), arrived_ns, *where, None, 0))

    def _read(self, old: File, kind: int, info: os.stat_result, *, follow: bool) -> Facts:
        if not S_ISREG(info.st_mode):
            raise BadFile("it is not a regular file")
        if kind not in KINDS or not (read := KINDS[kind].read):
            return Facts()
        if self._needs_end(old, info):
            read = KINDS[kind].read_to_end or read
        with KnownFile(self.disk, self.prefix + old.name, info.st_size, self.file_system, follow=follow) as file:
            return read(old.name, file, info.st_size)

    def _needs_end(self, old: File, info: os.stat_result) -> bool:
        if self.reads_ends or old.lacks & self.wants & _OF_ENDS:
            return True
        may_be_only_touched = old.checksum is not None and old.size_bytes == info.st_size
        return may_be_only_touched or bool(self.wants & _PNG_END and old.name.lower().endswith(".png"))


def _failed(old: File, row: File, what: str, error: OSError | MemoryError | ImportError) -> Outcome:
    if not isinstance(error, OSError):
        return _news(old, row._replace(state=int(State.FAILED), error=f"{what} ({str(error) or 'Out of memory'})"))
    if is_shortage(error):
        return error
    # A file that was there a moment ago has been replaced or removed, and the next look will tell which.
    is_final = is_verdict(error) and (row.link == _SYMBOLIC or error.errno != errno.ENOENT)
    state = State.DENIED if is_final else State.FAILED
    return _news(old, row._replace(state=int(state), error=f"{what} ({error.strerror})"))


def _access(info: os.stat_result) -> bytes:
    """Empty where SQLite's integers can't hold the stat as it is."""
    numbers = info.st_ino, info.st_atime_ns, info.st_mtime_ns, info.st_ctime_ns
    if min(numbers) < 0 or max(numbers) > INT64:
        return b""
    blocks = getattr(info, "st_blocks", 0)  # Windows has none
    return ACCESS.pack(info.st_mode, info.st_nlink, info.st_uid, info.st_gid, blocks, info.st_atime_ns)


def _news(old: File, new: File) -> File | Verdict:
    return Verdict.SAME if new == old else new
