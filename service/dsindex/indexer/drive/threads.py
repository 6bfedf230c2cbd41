"""The threads that reach one mount.

Each mount has its own, so a hung drive holds up nobody else. They are daemon threads, and whoever
waits on them is released with an error once the drive stops answering.
"""

import asyncio
import errno
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ..tasks import Clock
from .pace import Pace

HUNG_AFTER_S = 10.0
# Some drives say nothing until they have the whole of a listing.
_LISTING_HUNG_AFTER_S = 60.0
# A drive that was given up on, and then did answer, gets twice the time. It keeps that while it needs it.
_MAX_TIME_FACTOR, _TIME_FACTOR_KEPT_S = 64, 3600.0
# A page of work should take about this long, since one query waits for another's page in its folder.
_PAGE_S = 0.25
_MIN_PAGE, _MAX_PAGE = 32, 1000
# While a query waits, background work gets one operation this often, so that it still ends some day.
_TRICKLE_S = 0.1
_T = TypeVar("_T")
_R = TypeVar("_R")


_here = threading.local()


def note_progress() -> None:
    """Call between the drive calls of one item. When all threads share a slow drive, an item can take very long."""
    if threads := getattr(_here, "threads", None):
        threads.beat()


class _Batch:
    def __init__(
        self,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        is_urgent: Callable[[], bool],
        purpose: object,
        yields: bool,
    ) -> None:
        self.yields = yields
        self.function, self.items, self.is_urgent, self.purpose = function, items, is_urgent, purpose
        self.results: list[Any] = [None] * len(items)
        self.taken = self.finished = 0
        self.started_at = 0.0
        self.urgent = False
        self.error: BaseException | None = None
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def untaken(self) -> int:
        return len(self.items) - self.taken

    def wake(self) -> None:
        if not self.done.done():
            self.done.set_result(None)


class Threads:
    """`is_pressed` says whether a query is waiting for this mount."""

    def __init__(self, count: int, clock: Clock, is_pressed: Callable[[], bool]) -> None:
        self.count, self._now, self._is_pressed = count, clock.now, is_pressed
        self._loop = asyncio.get_running_loop()
        self._work = threading.Condition(threading.Lock())
        self._queue: list[_Batch] = []
        self._waited_for: set[_Batch] = set()
        self._started = self._busy = self._listings = 0
        self._time_factor, self._slow_at, self._has_given_up = 1, 0.0, False
        self._progress_at = self._trickled_at = 0.0
        self._page_sizes: dict[object, int] = {}
        self._pace, self._closed = Pace(count), False

    @property
    def is_hung(self) -> bool:
        return self._busy > 0 and self._now() - self._progress_at > self._limit_s

    @property
    def is_busy(self) -> bool:
        return self._busy > 0

    @property
    def is_waited_for(self) -> bool:
        """By a query."""
        return any(job.is_urgent() for job in self._waited_for.copy())

    @property
    def _limit_s(self) -> float:
        return (_LISTING_HUNG_AFTER_S if self._listings else HUNG_AFTER_S) * self._time_factor

    def beat(self, *, may_be_slow: bool = True) -> None:
        """The drive has answered. If that was to a call that no drive is slow at, any silence before was a hang."""
        now = self._now()
        if may_be_slow and now - self._progress_at > HUNG_AFTER_S:
            self._slow_at = now
            if self._has_given_up:
                self._time_factor = min(_MAX_TIME_FACTOR, 2 * self._time_factor)
        elif now - self._slow_at > _TIME_FACTOR_KEPT_S:
            self._time_factor = 1
        self._progress_at, self._has_given_up = now, False

    def page_size(self, purpose: object) -> int:
        return self._page_sizes.get(purpose, 4 * _MIN_PAGE)

    async def run(self, function: Callable[[], _R], is_urgent: Callable[[], bool], operation: str = "open") -> _R:
        """`operation` is `stat`, `list` or `open`."""
        return (await self.map(lambda _: function(), [None], is_urgent, operation))[0]

    async def map(
        self,
        function: Callable[[_T], _R],
        items: Sequence[_T],
        is_urgent: Callable[[], bool],
        purpose: object = None,
        *,
        yields: bool = False,
        files_each: int = 1,
    ) -> list[_R]:
        """Begin the items in order, on all threads. Raises TimeoutError if the drive hangs.

        A job that `yields` is background work, and keeps to the pace. It only stands in the way of whoever makes it
        urgent, and so it then ends early, with fewer results.
        """
        if self.is_hung or self._closed:
            raise self._hung()
        if not items:
            return []
        job = _Batch(function, items, is_urgent, purpose, yields)
        self._waited_for.add(job)
        with self._work:
            self._queue.append(job)
            wanted = min(self.count, self._busy + sum(queued.untaken for queued in self._queue))
        with suppress(RuntimeError):  # No more threads are to be had. Those that run will do the work.
            while self._started < wanted:
                threading.Thread(target=self._serve, name="drive", daemon=True).start()
                self._started += 1
        self.reorder()
        try:
            if not self._started:
                self.release_waiters()
                raise OSError(errno.ENOMEM, "No thread can be started")
            await job.done
        finally:
            self._waited_for.discard(job)
        if job.error:
            raise job.error
        if (files := len(job.items) * files_each) >= _MIN_PAGE:
            fitting = int(files * _PAGE_S / max(self._now() - job.started_at, 1e-6))
            self._page_sizes[purpose] = max(_MIN_PAGE, min(fitting, _MAX_PAGE))
        return job.results[: len(job.items)]

    def reorder(self) -> None:
        """Put what a query waits for first, and short jobs before long ones."""
        with self._work:
            for job in self._queue:
                job.urgent = job.is_urgent()
                if job.urgent and job.yields:
                    job.items = job.items[: job.taken + 1]
            self._queue.sort(key=lambda job: (not job.urgent, job.untaken))
            self._work.notify(sum(job.untaken for job in self._queue))

    def release_waiters(self) -> None:
        with self._work:
            self._queue.clear()
            self._has_given_up = True
            self._work.notify_all()
        for job in self._waited_for:
            job.error = self._hung()
            job.wake()

    def close(self) -> None:
        self._closed = True
        self.release_waiters()

    def _serve(self) -> None:
        job, began_at, _here.threads = None, 0.0, self
        while True:
            with self._work:
                if job:
                    self._finish_one(job, began_at)
                if not (job := self._next_job()):
                    return
                index = job.taken
                job.taken += 1
                if job.taken == len(job.items):
                    del self._queue[0]
                began_at = self._now()
                if not index:
                    job.started_at = began_at
                if not self._busy:
                    self.beat(may_be_slow=False)
                self._busy += 1
                self._listings += job.purpose == "list"
            try:
                job.results[index] = job.function(job.items[index])
            except Exception as error:
                job.error = error

    def _finish_one(self, job: _Batch, began_at: float) -> None:
        if job.yields and self.count > 2 and self._busy == min(limit := self._pace.limit, self.count):
            self._pace.note(self._now() - began_at)
            self._work.notify(max(0, self._pace.limit - limit))
        self._busy -= 1
        self._listings -= job.purpose == "list"
        self.beat(may_be_slow=job.purpose != "stat")
        job.finished += 1
        if job.finished == len(job.items):
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(job.wake)

    def _hung(self) -> OSError:
        return OSError(errno.ETIMEDOUT, f"No answer for {self._limit_s:.0f} seconds")

    def _next_job(self) -> _Batch | None:
        while not self._closed:
            job = self._queue[0] if self._queue else None
            if job and (job.urgent or not job.yields or self._busy < self._pace.limit):
                if job.urgent or not self._is_pressed():
                    return job
                if self._now() - self._trickled_at > _TRICKLE_S:
                    self._trickled_at = self._now()
                    return job
            self._work.wait(_TRICKLE_S if self._queue else None)
        return None
