"""A real indexer inside the test's own process, with a disk that records and holds, and a clock that is stepped."""

import asyncio
import functools
import inspect
import itertools
import os
import threading
import time
from contextlib import asynccontextmanager, contextmanager

from dsindex.indexer.drive import Host
from dsindex.indexer.drive.disk import Disk
from dsindex.indexer.drive.mounts import Mounts
from dsindex.indexer.indexer import Indexer, Want
from dsindex.indexer.need import HEADERS
from dsindex.indexer.passes import WaitOptions
from dsindex.settings import RootSettings
from dsindex.store import files, index_file
from dsindex.store.database import Database


def in_loop(test):
    """Run an async test."""

    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    run.__signature__ = inspect.signature(test)
    return run


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, condition
        await asyncio.sleep(0.002)


class SteppedClock:
    """Stands still but for `advance`, and a nanosecond a reading, so that readings keep their order."""

    def __init__(self):
        self._time, self._readings, self._alarms = 100_000.0, itertools.count(), {}

    def now(self):
        return self._time + 1e-9 * next(self._readings)

    async def sleep(self, seconds):
        if seconds <= 0:
            await asyncio.sleep(0)
            return
        rung = asyncio.Event()
        self._alarms[asyncio.current_task()] = self._time + seconds, rung
        await rung.wait()

    async def advance(self, seconds, *, wait=True):
        """With `wait`, return once all that this woke is asleep again, or done."""
        await asyncio.sleep(0)  # new tasks set their first alarms
        self._time += seconds
        woken = [task for task, (due, _) in self._alarms.items() if due <= self._time]
        for task in woken:
            self._alarms.pop(task)[1].set()
        await until(lambda: not wait or all(task in self._alarms or task.done() for task in woken))


class RecordingDisk(Disk):
    """Real files. `calls` holds (operation, name). A call that is `held` waits until it is released."""

    def __init__(self):
        self.calls, self._gates = [], {}

    def hold(self, operation, name):
        self._gates[operation, name] = threading.Event()

    def release(self, only=None):
        for (operation, _), gate in self._gates.items():
            if only in (None, operation):
                gate.set()

    def names(self, operation):
        return [name for each, name in self.calls if each == operation]

    def _record(self, operation, path):
        self.calls.append(call := (operation, os.path.basename(path)))
        if call in self._gates:
            self._gates[call].wait()

    def stat(self, path, **options):
        self._record("stat", path)
        return super().stat(path, **options)

    @contextmanager
    def stats_in(self, dir, forced):
        yield lambda name: self.stat(os.path.join(dir, name), follow=False, fresh=name in forced)

    def open(self, path, **options):
        self._record("open", path)
        return super().open(path, **options)

    def list_folder(self, path, *rest):
        self._record("list", path)
        return super().list_folder(path, *rest)


class Rig:
    def __init__(self, db, disk):
        self.db, self.disk, self.clock = db, disk, SteppedClock()
        self.indexer = Indexer(db, Host(disk, self.clock, Mounts(), None))

    async def serve(self, path, *, ready=True, **options):
        await self.indexer.start_root(RootSettings(path=str(path), **options))
        await until(lambda: not ready or self.root(-1).state == "ready")

    def root(self, index=0):
        return self.indexer.status().roots[index]

    async def scope(self, path, sync="none", need=HEADERS, timeout_s=60):
        return (await self.indexer.scopes([Want(str(path), need, recursive=True)], WaitOptions(sync, timeout_s)))[0]

    async def sizes(self, path, sync="none"):
        """Path relative to `path` -> size."""
        return {
            os.path.relpath(os.path.join(folder.path, file.name), path): file.pixel_size
            for folder in (await self.scope(path, sync)).folders
            for file in await files.page(self.db, folder.id)
            if file.pixel_size
        }


@asynccontextmanager
async def rigged(home, disk=None):
    index_file.prepare(home / "index.db")
    async with Database(home / "index.db") as db:
        rig = Rig(db, disk or RecordingDisk())
        await rig.indexer.start()
        try:
            yield rig
        finally:
            rig.disk.release()
            await rig.indexer.close()
