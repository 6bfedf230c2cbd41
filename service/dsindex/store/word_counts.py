"""Count more distinct words than fit in memory. Past a limit they go to a temporary file, which SQLite sorts."""

import asyncio
import heapq
import sqlite3
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

MOST_IN_MEMORY = 200_000


class WordCounts:
    def __init__(self) -> None:
        self._file: sqlite3.Connection | None = None
        self._start()

    def _start(self) -> None:
        self._keys, self._totals, self._words = np.zeros(0, np.uint64), np.zeros(0, np.int64), dict[int, str]()

    @property
    def _held(self) -> Iterable[tuple[str, int]]:
        return zip(map(self._words.__getitem__, self._keys.tolist()), self._totals.tolist(), strict=True)

    async def add(self, keys: NDArray[np.uint64], counts: NDArray[np.intp], words: Callable[[], list[str]]) -> None:
        """`keys` are the words' hashes, sorted. The words themselves are asked for only if one is new."""
        numbers = np.flatnonzero(counts)
        keys = keys[numbers].astype(np.uint64)
        places = np.searchsorted(self._keys, keys)
        is_new = places == len(self._keys)
        is_new[~is_new] = self._keys[places[~is_new]] != keys[~is_new]
        if is_new.any():
            self._words |= zip(keys[is_new].tolist(), map(words().__getitem__, numbers[is_new].tolist()), strict=True)
            self._keys = np.insert(self._keys, places[is_new], keys[is_new])
            self._totals = np.insert(self._totals, places[is_new], 0)
            places = np.searchsorted(self._keys, keys)
        self._totals[places] += counts[numbers]
        if len(self._keys) > MOST_IN_MEMORY:
            await asyncio.to_thread(self._spill)

    async def commonest(self, limit: int) -> tuple[list[tuple[str, int]], int]:
        """With the number of distinct words. Ties go by code point."""
        if self._file:
            return await asyncio.to_thread(self._commonest_in_file, limit)
        return heapq.nsmallest(limit, self._held, lambda item: (-item[1], item[0])), len(self._keys)

    def _spill(self) -> sqlite3.Connection:
        if not self._file:
            self._file = sqlite3.connect("", check_same_thread=False)  # It is deleted when it is closed.
            self._file.execute("CREATE TABLE counts (word TEXT, n INTEGER)")
        self._file.executemany("INSERT INTO counts VALUES (?, ?)", self._held)
        self._start()
        return self._file

    def _commonest_in_file(self, limit: int) -> tuple[list[tuple[str, int]], int]:
        file = self._spill()
        file.execute("CREATE TABLE sums AS SELECT word, sum(n) AS n FROM counts GROUP BY word")
        ((distinct,),) = file.execute("SELECT count(*) FROM sums")
        commonest = file.execute("SELECT word, n FROM sums ORDER BY n DESC, word LIMIT ?", (limit,)).fetchall()
        file.close()
        return commonest, distinct
