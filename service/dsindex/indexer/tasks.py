"""Background tasks that outlive errors and end together, and the clock that they go by."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, TypeVar

from dsindex.errors import Unavailable

log = logging.getLogger(__name__)
_RETRY_S = 1.0
_T = TypeVar("_T")


class Clock(NamedTuple):
    now: Callable[[], float] = time.monotonic
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep


def ordered(clock: Clock) -> Callable[[], float]:
    """Readings with a counter behind their last digit, so that no two are equal. For the event loop alone.

    Freshness is decided by which of two readings came first, and on Windows the clock ticks only every 16 ms.
    """
    latest = -math.inf

    def now() -> float:
        nonlocal latest
        latest = max(clock.now(), math.nextafter(latest, math.inf))
        return latest

    return now


class Tasks:
    def __init__(self, clock: Clock) -> None:
        self._sleep = clock.sleep
        self._running: set[asyncio.Task[None]] = set()
        self._closed = False

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        if self._closed:
            task.cancel()
        return task

    def repeat(self, work: Callable[[], Awaitable[object]], pause_s: float = 0.0) -> None:
        async def loop() -> None:
            while True:
                async with self.surviving():
                    await work()
                await self._sleep(pause_s)

        self.spawn(loop())

    @asynccontextmanager
    async def surviving(self) -> AsyncIterator[None]:
        """Swallow an error and pause, so that the caller can try again without spinning."""
        try:
            yield
        except Unavailable:
            await self._sleep(_RETRY_S)  # the store has said why
        except Exception:
            log.exception("Indexing hit an unexpected error, and will try again.")
            await self._sleep(10 * _RETRY_S)

    async def close(self) -> None:
        self._closed = True
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
            await asyncio.sleep(0)


async def fan_out(
    items: Iterable[_T], visit: Callable[[_T], Awaitable[Iterable[_T]]], width: Callable[[], int]
) -> None:
    """Visit the items, and the items that visits return, up to `width()` at a time."""
    waiting = deque(items)
    workers: set[asyncio.Task[None]] = set()

    async def work(group: asyncio.TaskGroup) -> None:
        while waiting:
            waiting.extend(await visit(waiting.popleft()))
            hire(group)
        workers.discard(asyncio.current_task())

    def hire(group: asyncio.TaskGroup) -> None:
        for _ in range(min(len(waiting), width() - len(workers))):
            workers.add(group.create_task(work(group)))

    try:
        async with asyncio.TaskGroup() as group:
            hire(group)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
