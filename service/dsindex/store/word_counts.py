"""Count more distinct words than fit in memory. Past a limit they go to a temporary file, which SQLite sorts."""

import asyncio
import heapq
import sqlite3
from collections import defaultdict
from collections.abc import Iterable

MOST_IN_MEMORY = 200_000


class WordCounts:
    def __init__(self) -> None:
        self._counts: dict[str, int] = defaultdict(int)
        self._file: sqlite3.Connection | None = None

    async def add(self, counts: Iterable[tuple[str, int]]) -> None:
        held = self._counts
        for word, count in counts:
            held[word] += count
        if len(held) > MOST_IN_MEMORY:
            await asyncio.to_thread(self._spill)

    async def commonest(self, limit: int) -> tuple[list[tuple[str, int]], int]:
        """With the number of distinct words. Ties go by code point."""
        if self._file:
            return await asyncio.to_thread(self._commonest_in_file, limit)
        return heapq.nsmallest(limit, self._counts.items(), lambda item: (-item[1], item[0])), len(self._counts)

    def _spill(self) -> sqlite3.Connection:
        if not self._file:
            self._file = sqlite3.connect("", check_same_thread=False)  # It is deleted when it is closed.
            self._file.execute("CREATE TABLE counts (word TEXT, n INTEGER)")
        self._file.executemany("INSERT INTO counts VALUES (?, ?)", self._counts.items())
        self._counts.clear()
        return self._file

    def _commonest_in_file(self, limit: int) -> tuple[list[tuple[str, int]], int]:
        file = self._spill()
        file.execute("CREATE TABLE sums AS SELECT word, sum(n) AS n FROM counts GROUP BY word")
        ((distinct,),) = file.execute("SELECT count(*) FROM sums")
        commonest = file.execute("SELECT word, n FROM sums ORDER BY n DESC, word LIMIT ?", (limit,)).fetchall()
        file.close()
        return commonest, distinct
