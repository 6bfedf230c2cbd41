"""What the index said about one folder's files, packed so that a million of them take little memory."""

import bisect
import functools
import marshal
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..records import Json
from .watches import Watch

# A table is used for so long after it arrives. A large one costs more to renew, and takes longer to go through.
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


ABSENT = Facts("absent")


class Table:
    """Built from entries in name order. `watch` and `began_ns` date from before the daemon was asked."""

    def __init__(self, entries: Iterable[Json], watch: Watch | None, began_ns: int) -> None:
        self.watch, self.began_ns = watch, began_ns
        self.length = 0
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, buffering=0)  # noqa: SIM115
        self._lock = threading.RLock()
        self._first_names: list[str] = []
        self._ends = [0]
        self._latest: tuple[int, dict[str, Any]] = -1, {}
        remaining = iter(entries)
        while block := {each["name"]: tuple(map(each.get, Facts._fields)) for each in islice(remaining, _BLOCK_NAMES)}:
            self.length += len(block)
            self._first_names.append(next(iter(block)))
            self._ends.append(self._ends[-1] + self._spool.write(marshal.dumps(block)))
        self.life_s = LIFE_S + self.length * LIFE_PER_NAME_S
        self.expires_at = time.monotonic() + self.life_s

    def __del__(self) -> None:
        self._spool.close()

    def is_alive(self) -> bool:
        return time.monotonic() < self.expires_at and (self.watch is None or self.watch.is_sound())

    def find(self, name: str) -> Facts | None:
        """None if the name has changed since."""
        if self.watch and self.watch.has_changed(name):
            return None
        number = bisect.bisect(self._first_names, name) - 1
        fields = self._block(number).get(name) if number >= 0 else None
        return Facts._make(fields) if fields else ABSENT

    def names(self) -> Iterator[str]:
        for number in range(len(self._first_names)):
            yield from self._block(number)

    def _block(self, number: int) -> dict[str, Any]:
        latest = self._latest
        if latest[0] != number:
            start, end = self._ends[number : number + 2]
            with self._lock:
                self._spool.seek(start)
                packed = self._spool.read(end - start)
            latest = self._latest = number, _decode(packed)
        return latest[1]
