"""Computations that would hold up the event loop. They run beside it, a few at a time, which bounds their memory.

Callers who ask the same share one run, and a run ends when its last caller has left.
"""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from dsindex.buckets import ABANDONED

_T = TypeVar("_T")


@dataclass
class _Run:
    future: asyncio.Future[Any]
    abandoned: threading.Event
    callers: int = 0


class Lane:
    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, "heavy")
        self._runs: dict[Hashable, _Run] = {}

    async def run(self, work: Callable[[], _T], key: Hashable = None) -> _T:
        """Equal keys stand for equal work."""
        key = object() if key is None else key
        run = self._runs.get(key) or self._runs.setdefault(key, self._start(work))
        run.callers += 1
        try:
            result: _T = await asyncio.shield(run.future)
            return result
        finally:
            run.callers -= 1
            if not run.callers:
                del self._runs[key]
                run.abandoned.set()
                run.future.cancel()

    def _start(self, work: Callable[[], _T]) -> _Run:
        abandoned = threading.Event()

        def run() -> _T:
            ABANDONED.set(abandoned.is_set)
            return work()

        return _Run(asyncio.wrap_future(self._threads.submit(run)), abandoned)


# Choosing buckets to fit a dataset can take seconds, and must not hold up what takes milliseconds.
FITTING, PLACING = Lane(1), Lane(2)
