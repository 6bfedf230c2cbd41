"""The trash. A file goes there by a new name in its own folder: `a.npz` becomes `.dsindex-BATCH-a.npz.bak`.

A rename takes no room, and happens whole or not at all. The name says all that it takes to put the file back. It is
hidden, and ends as no trainer's files do. A folder for such files would be a class to ImageFolder.
The records in the state folder only say where to look.
"""

import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from dsindex import limits
from dsindex.errors import TooLarge
from dsindex.formats.capped import read_all
from dsindex_client import own

from . import JobError
from .atomic import atomic_file, rename_to_free_name

_TIME = "%Y%m%d-%H%M%S"  # A batch is named for when it was begun, in UTC.
# A name that is too long for that is replaced by a hash, after a `+`. It is then kept in a note beside the file.
_TRASHED = re.compile(r"\.dsindex-([0-9]{8}-[0-9]{6})([-+])(.+)\.bak", re.DOTALL)
_NOTE = ".dsindex-name-{}.bak"
_MAX_NAME_BYTES, _MAX_NOTE_BYTES = 255, 4096
_IN_USE = "in-use"
_FOLDERS_SEARCHED_UNASKED = 2000


class Trashed(NamedTuple):
    path: Path
    note: Path | None

    @property
    def original(self) -> Path:
        if not self.note:
            return self.path.with_name(_TRASHED.fullmatch(self.path.name)[3])  # type: ignore[index]
        with self.note.open("rb") as file:
            return self.path.parent / os.path.basename(os.fsdecode(file.read(_MAX_NOTE_BYTES)))

    def restore(self) -> Path:
        """Raises FileExistsError if another file has taken its name."""
        try:
            rename_to_free_name(self.path, original := self.original)
        except FileExistsError:
            info = self.path.lstat()
            if info.st_nlink == 1 or not os.path.samestat(info, original.lstat()):
                raise
            self.path.unlink()  # An earlier undo was cut off just here.
        self._drop_note()
        return original

    def delete(self) -> None:
        (shutil.rmtree if _is_folder(self.path) else os.unlink)(self.path)
        self._drop_note()

    def _drop_note(self) -> None:
        if self.note:
            self.note.unlink(missing_ok=True)


@dataclass
class TrashBatch:
    """`folders` gives the mount point of each. `away` are those whose drive can't be reached, and `lost` are gone."""

    name: str
    folders: dict[str, str] = field(default_factory=dict)
    items: list[Trashed] = field(default_factory=list)
    away: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)

    @property
    def time(self) -> datetime:
        return datetime.strptime(self.name, _TIME).replace(tzinfo=UTC)

    @property
    def size_bytes(self) -> int:
        return sum(size_of(item.path) for item in self.items)

    def take(self, path: str) -> None:
        """Its folder must be one of those that the batch was begun for."""
        file, note = Path(path), None
        name = f".dsindex-{self.name}-{file.name}.bak"
        if len(os.fsencode(name)) > _MAX_NAME_BYTES:
            key = hashlib.sha256(os.fsencode(name)).hexdigest()[:32]
            name, note = f".dsindex-{self.name}+{key}.bak", file.with_name(_NOTE.format(key))
            with atomic_file(note, force=True) as noted:
                noted.write(os.fsencode(file.name))
        if os.path.lexists(file.with_name(name)):  # another user's, of the same second
            raise FileExistsError(0, "its name in the trash is taken")
        self.items.append(Trashed(file.rename(file.with_name(name)), note))

    def look(self) -> None:
        """Fill in what the drives hold of it now."""
        self.items, self.away, self.lost = [], [], []
        for folder, mount_point in self.folders.items():
            held: list[Trashed] = []
            try:
                held = [item for name, item in _items_in(folder, os.listdir(folder)) if name == self.name]
                cause = None
            except OSError as error:
                cause = error
            self.items += held
            if not held and not (os.path.ismount(mount_point) and os.path.isdir(mount_point)):
                self.away.append(folder)
            elif cause:
                (self.lost if isinstance(cause, FileNotFoundError) else self.away).append(folder)


class Trash:
    def __init__(self, records: Path) -> None:
        self._records = records
        self._batches = {batch.name: batch for batch in filter(None, map(_load, sorted(records.glob("*.json"))))}

    def batches(self) -> list[TrashBatch]:
        """The oldest first. Those that hold nothing any more are forgotten."""
        for batch in list(self._batches.values()):
            batch.look()
            if not (batch.items or batch.away or batch.lost):
                self.forget(batch)
        return [self._batches[name] for name in sorted(self._batches)]

    def begin(self, folders: Collection[str]) -> TrashBatch:
        """It is on record before its first file moves."""
        self.recover(folders)
        now = max([datetime.now(UTC), *(batch.time + timedelta(seconds=1) for batch in self._batches.values())])
        batch = self._record(now.strftime(_TIME), folders)
        with suppress(OSError):
            (self._records / _IN_USE).touch()
        return batch

    def search(self, tops: Iterable[str], most_folders: int | None = None) -> None:
        """Put on record what lies in or below these folders, since the records may be lost, or a folder moved."""
        found: dict[str, set[str]] = {}
        for folder, names in islice(chain.from_iterable(map(_walk, tops)), most_folders):
            for name, _ in _items_in(folder, names):
                found.setdefault(name, set()).add(folder)
        for name, folders in found.items():
            self._record(name, folders)

    def recover(self, tops: Iterable[str]) -> None:
        """If the state folder knows of no batch ever, it may have been lost. Then search a little, unasked."""
        if not (self._records / _IN_USE).exists():
            self.search(tops, _FOLDERS_SEARCHED_UNASKED)

    def forget(self, batch: TrashBatch) -> None:
        del self._batches[batch.name]
        (self._records / f"{batch.name}.json").unlink(missing_ok=True)

    def _record(self, name: str, folders: Iterable[str]) -> TrashBatch:
        batch = self._batches.setdefault(name, TrashBatch(name))
        if new := set(map(os.path.realpath, folders)) - batch.folders.keys():
            batch.folders |= {folder: _mount_point(folder) for folder in sorted(new)}
            with atomic_file(self._records / f"{name}.json", force=True) as file:
                file.write(json.dumps(batch.folders).encode())
        return batch


@contextmanager
def opened() -> Iterator[Trash]:
    """One command at a time has it."""
    records = own.state_folder() / "trash"
    lock = FileLock(records / "lock")
    try:
        own.state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        records.mkdir(mode=0o700, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise JobError(
            f"The trash can't keep its records in {records}: {error.strerror}. No file was moved. "
            "Free some space, or set XDG_STATE_HOME to another folder."
        ) from error
    try:
        yield Trash(records)
    finally:
        lock.release()


def holds(folder: str, names: Iterable[str]) -> set[str]:
    """The former names of those that are in the trash."""
    return {item.original.name for _, item in _items_in(folder, names)}


def size_of(path: Path) -> int:
    """In bytes. Some trainers' caches are folders."""
    return sum(map(size_of, path.iterdir())) if _is_folder(path) else path.lstat().st_size


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(path.lstat().st_mode)


def _walk(top: str) -> Iterator[tuple[str, list[str]]]:
    """Through links too, but each folder once."""
    seen = set()
    for folder, below, names in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            below.clear()
        else:
            seen.add(real)
            yield real, [*names, *below]


def _items_in(folder: str, names: Iterable[str]) -> Iterator[tuple[str, Trashed]]:
    """With the name of each one's batch."""
    for match in filter(None, map(_TRASHED.fullmatch, sorted(name for name in names if name.startswith(".")))):
        note = Path(folder, _NOTE.format(match[3])) if match[2] == "+" else None
        with suppress(ValueError):
            datetime.strptime(match[1], _TIME)
            yield match[1], Trashed(Path(folder, match[0]), note)


def _load(record: Path) -> TrashBatch | None:
    """A damaged record is as good as a lost one."""
    with suppress(OSError, ValueError, TypeError, TooLarge), record.open("rb") as file:
        datetime.strptime(record.stem, _TIME)
        return TrashBatch(record.stem, dict(json.loads(read_all(file, limits.TRASH_RECORD_BYTES))))
    return None


def _mount_point(folder: str) -> str:
    return str(next(each for each in (Path(folder), *Path(folder).parents) if os.path.ismount(each)))
