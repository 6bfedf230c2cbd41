"""What the index said about one folder's files, packed so that a million of them take little memory."""

import bisect
import functools
import marshal
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..records import Json
from .watches import Watch

# A snapshot is used for so long after it arrives. A large one costs more to renew, and takes longer to go through.
LIFE_S, LIFE_PER_NAME_S = 5.0, 1 / 2000
_BLOCK_NAMES = 16
_IN_MEMORY_BYTES = 1 << 20
_decode = functools.lru_cache(maxsize=1024)(marshal.loads)


class Stat(NamedTuple):
    inode: int
    size_bytes: int
    mtime_ns: int
    ctime_ns: int
    mode: int
    links: int
    owner: int
    group: int
    blocks: int
    atime_ns: int


class Facts(NamedTuple):
    """An entry of `/v1/facts`. None means that the index can't say. `stat` has the fields of a `Stat`."""

    type: str | None = None
    link: str | None = None
    stat: list[int] | None = None
    opens: bool | None = None
    size: list[int] | None = None
    orientation: int | None = None
    format: str | None = None
    extended: bool | None = None
    caption: str | None = None
    values: Json | None = None
    keys: list[str] | None = None
    watch: Watch | None = None  # of the snapshot that it is from


ABSENT = Facts("absent")
_SENT = Facts._fields[:-1]


class _Spool:
    """Bytes that move to a temporary file once they are many. The program may close that, and reuse its number."""

    _descriptor: int | None = None

    def __init__(self) -> None:
        self._bytes, self._length = bytearray(), 0

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self._descriptor is not None and self.is_ours():
            close(self._descriptor)

    def is_ours(self, fstat: Callable[[int], os.stat_result] = os.fstat) -> bool:
        try:
            return self._descriptor is None or fstat(self._descriptor)[1:3] == self._identity
        except OSError:
            return False

    def add(self, packed: bytes) -> int:
        """Gives the new length."""
        self._bytes += packed
        self._length += len(packed)
        if self._descriptor is None and self._length > _IN_MEMORY_BYTES:
            with tempfile.TemporaryFile() as file:
                self._identity: tuple[float, ...] = os.fstat(file.fileno())[1:3]
                self._descriptor = os.dup(file.fileno())
        while self._descriptor is not None and self._bytes:
            del self._bytes[: os.write(self._descriptor, self._bytes)]
        return self._length

    def read(self, start: int, end: int) -> bytes:
        if self._descriptor is None:
            return bytes(self._bytes[start:end])
        os.lseek(self._descriptor, start, os.SEEK_SET)
        return os.read(self._descriptor, end - start)


class Snapshot:
    """Built from entries in name order. `watch` and `began_ns` date from before the daemon was asked."""

    def __init__(self, entries: Iterable[Json], watch: Watch, began_ns: int) -> None:
        self.watch, self.began_ns = watch, began_ns
        self.length = 0
        self._spool = _Spool()
        self._lock = threading.RLock()
        self._first_names: list[str] = []
        self._ends = [0]
        self._latest: tuple[int, dict[str, Any]] = -1, {}
        remaining = iter(entries)
        while block := {each["name"]: tuple(map(each.get, _SENT)) for each in islice(remaining, _BLOCK_NAMES)}:
            self.length += len(block)
            self._first_names.append(next(iter(block)))
            self._ends.append(self._spool.add(marshal.dumps(block)))
        self.life_s = LIFE_S + self.length * LIFE_PER_NAME_S
        self.expires_at = time.monotonic() + self.life_s

    def is_alive(self) -> bool:
        return time.monotonic() < self.expires_at and self.watch.is_valid() and self._spool.is_ours()

    def find(self, name: str) -> Facts | None:
        """None if the name has changed since."""
        if self.watch.has_changed(name):
            return None
        number = bisect.bisect(self._first_names, name) - 1
        fields = self._block(number).get(name) if number >= 0 else None
        return Facts._make((*fields, self.watch)) if fields else ABSENT

    def names(self) -> Iterator[str]:
        for number in range(len(self._first_names)):
            yield from self._block(number)

    def _block(self, number: int) -> dict[str, Any]:
        latest = self._latest
        if latest[0] != number:
            start, end = self._ends[number : number + 2]
            with self._lock:
                packed = self._spool.read(start, end)
            latest = self._latest = number, _decode(packed)
        return latest[1]
