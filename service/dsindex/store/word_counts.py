"""Count more distinct words than fit in memory. Past a limit they go to a temporary file, which SQLite sorts."""

import asyncio
import heapq
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

MOST_IN_MEMORY = 200_000


class WordCounts:
    def __init__(self) -> None:
        self._file: sqlite3.Connection | None = None
        self._start()

    def _start(self) -> None:
        self._places, self._totals = defaultdict[str, int](count().__next__), np.zeros(0, np.int64)

    @property
    def _held(self) -> Iterable[tuple[str, int]]:
        return zip(self._places, self._totals.tolist(), strict=True)

    async def add(self, words: Sequence[str], counts: NDArray[np.intp]) -> None:
        """No word comes twice in one call."""
        places = np.fromiter(map(self._places.__getitem__, words), np.intp, len(words))
        self._totals = np.pad(self._totals, (0, len(self._places) - len(self._totals)))
        self._totals[places] += counts
        if len(self._places) > MOST_IN_MEMORY:
            await asyncio.to_thread(self._spill)

    async def commonest(self, limit: int) -> tuple[list[tuple[str, int]], int]:
        """With the number of distinct words. Ties go by code point."""
        if self._file:
            return await asyncio.to_thread(self._commonest_in_file, limit)
        return heapq.nsmallest(limit, self._held, lambda item: (-item[1], item[0])), len(self._places)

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
