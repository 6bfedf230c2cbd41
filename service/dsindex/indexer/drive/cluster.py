"""Read headers on a Dask cluster that mounts the same paths. The index stays here.

The cluster is only ever a faster way. Whatever it fails to deliver, local threads read instead.
"""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from dsindex.errors import StartupError
from dsindex.model import File, State

from .inspector import Inspector, Outcome

log = logging.getLogger(__name__)
_FILES_PER_TASK, _THREADS_PER_TASK, _TASKS_PER_PAGE = 256, 16, 8
_MIN_FILES = 32  # fewer are read sooner than a task is scheduled
_CONNECT_S, _PAGE_S = 3.0, 60.0


def _inspect_all(inspector: Inspector, rows: list[File]) -> list[Outcome]:
    """Runs on a worker."""
    with ThreadPoolExecutor(_THREADS_PER_TASK) as threads:
        return list(threads.map(inspector, rows))


class Cluster:
    page_size = _FILES_PER_TASK * _TASKS_PER_PAGE

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise StartupError("--dask needs the `cluster` extra. Install dsindex again with [cluster].") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._distributed, self._address = distributed, address
        self._client: Any = None
        self._lost = asyncio.Event()
        self.problem: str | None = None
        self.files_read = 0

    @property
    def is_up(self) -> bool:
        return self._client is not None

    async def tend(self) -> None:
        """Connect, or make sure that the scheduler still answers and has workers."""
        client = self._client
        try:
            async with asyncio.timeout(2 * _CONNECT_S):
                client = client or self._distributed.Client(
                    self._address, asynchronous=True, timeout=_CONNECT_S, set_as_default=False
                )
                await client
                if not await client.nthreads():
                    raise OSError("it has no workers")
        except Exception as error:
            await self._give_up(client, error)
        else:
            if not self._client:
                log.info("Reading headers on the Dask cluster at %s.", self._address)
                self._client, self._lost, self.problem = client, asyncio.Event(), None

    async def map(self, inspector: Inspector, rows: list[File]) -> list[Outcome] | None:
        """A result for each row, or None if the caller should read them itself."""
        client = self._client
        if client is None or len(rows) < _MIN_FILES:
            return None
        lost = asyncio.ensure_future(self._lost.wait())
        gathering = asyncio.ensure_future(self._gather(client, inspector, rows))
        try:
            await asyncio.wait([lost, gathering], timeout=_PAGE_S, return_when=asyncio.FIRST_COMPLETED)
            if not gathering.done() or gathering.cancelled():
                raise TimeoutError("no result came")
            results = gathering.result()
        except Exception as error:
            if client is self._client:
                await self._give_up(client, error)
            return None
        finally:
            lost.cancel()
            gathering.cancel()
        # A worker that lacks the mount, the rights or a codec sees files as gone or bad. Only this host may say so.
        if not all(isinstance(result, File) and result.state == State.READ for result in results):
            return None
        self.files_read += len(rows)
        return results

    async def close(self) -> None:
        await self._close(self._client)

    @staticmethod
    async def _gather(client: Any, inspector: Inspector, rows: list[File]) -> list[Outcome]:
        tasks = [
            client.submit(partial(_inspect_all, inspector, rows[start : start + _FILES_PER_TASK]), pure=False)
            for start in range(0, len(rows), _FILES_PER_TASK)
        ]
        # One by one: a cancelled `gather` leaves waits behind, and each logs a traceback.
        return [result for task in tasks for result in await task]

    async def _give_up(self, client: Any, error: Exception) -> None:
        problem = (
            f"The Dask cluster at {self._address} is out of use ({error or 'no answer'}). Local threads read instead."
        )
        if not self.problem:
            log.warning(problem)
        self._client, self.problem = None, problem
        self._lost.set()
        await self._close(client)

    @staticmethod
    async def _close(client: Any) -> None:
        if client:
            with suppress(Exception):
                await asyncio.wait_for(client.close(), 1)
