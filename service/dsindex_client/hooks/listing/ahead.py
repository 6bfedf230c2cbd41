"""List the folders of a tree in parallel, just before a program that walks it asks for them.

Each is a real listing, at most a second old, and is thrown away if this host has changed the folder since.
"""

import _thread
import heapq
import os
import queue
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import filterfalse, islice
from stat import S_ISDIR

from ..layer import Layer, as_text, from_top
from ..watches import Watch

LIFE_S = 1.0
_IDLE_S = 0.05
_FIRST_WINDOW, _WIDENING, _MAX_WINDOW, _MAX_THREADS = 4, 4, 128, 24
_MAX_ENTRIES = 2000  # A longer listing is left to the program, which may not hold it all at once.
# A guess by name costs no drive operation, and a wrong one costs little.
_LIKE_A_FILE = re.compile(r"\.([A-Za-z][A-Za-z0-9]{0,3}|caption|safetensors)$").search
# The orders in which programs go through the sub-folders that a listing gave.
_ORDERS: tuple[Callable[[list[str]], list[str]], ...] = (sorted, list, lambda names: names[::-1])

Position = tuple[int, ...]  # in the walk that we expect


class _Job:
    def __init__(self, dir: str, position: Position) -> None:
        self.dir, self.position = dir, position
        self.done = threading.Event()
        self.entries: list[os.DirEntry[str]] | None = None
        self.stat: os.stat_result | None = None
        self.watch: Watch | None = None
        self.expires_at = float("inf")

    def serves_again(self, dir: str) -> bool:
        """A link's entry remembers the stat of its target, which may have changed."""
        return dir == self.dir and not any(entry.is_symlink() for entry in self.entries or ())

    def is_good(self) -> bool:
        """Waits for it."""
        self.done.wait()
        is_unchanged = bool(self.watch and self.watch.is_valid() and not self.watch.has_other_names)
        return is_unchanged and time.monotonic() < self.expires_at


class _Parent:
    """A folder that the program has listed. `names` are in the drive's order."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.latest: str | None = None
        self.guesses_left = 8


class Ahead:
    """The window is how many folders may be ahead. It grows while the program has to wait for them."""

    def __init__(self, layer: Layer) -> None:
        """Make it before the stand-ins are installed."""
        self._layer, self._scandir, self._lstat = layer, os.scandir, os.lstat
        self._start_afresh()
        layer.at_fork(self._start_afresh)

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._parents: dict[str, _Parent] = {}
        self._queue: list[tuple[Position, str]] = []
        self._planned: set[str] = set()
        self.jobs: dict[str, _Job] = {}
        self._to_do: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._taken: _Job | None = None
        self._window, self._threads, self._plans = _FIRST_WINDOW, 0, 0
        self._order, self._asked_at = _ORDERS[0], 0.0
        self._is_brisk = self._goes_down = False

    def enter(self, dir: str, names: list[str]) -> None:
        """The program is listing `dir`, and `names` fills as it does. Only the way down to it is remembered."""
        above = {path: parent for path, parent in self._parents.items() if dir.startswith(path + os.sep)}
        self._parents = above | {dir: _Parent(names)}

    def take(self, dir: str) -> list["os.DirEntry[str]"] | None:
        """Call for each listing that the program asks for. None if it must list the folder itself."""
        with self._lock:
            now = time.monotonic()
            self._is_brisk, self._asked_at = now < self._asked_at + LIFE_S / _FIRST_WINDOW, now
            # `Path.rglob` lists each folder twice.
            job = self._taken if self._taken and self._taken.serves_again(dir) else self.jobs.pop(dir, None)
            self._goes_down |= bool(self._taken and self._taken.dir == os.path.dirname(dir))
            self._taken = job
            self._widen(dir, job)
            self._planned.discard(dir)
            self._start_jobs()
        if job and job.is_good() and job.entries is not None:
            return job.entries
        self._plan_neighbours(dir)
        return None

    def stat(self, path: object) -> os.stat_result | None:
        """Of a folder that is being listed ahead. Programs test for it first, and a listing voids the kernel's copy."""
        if not ((text := as_text(path)) and (dir := from_top(text)) and self._layer.mode.get()):
            return None
        with self._lock:
            self._drop_expired()
            self._widen(dir, job := self.jobs.get(dir))
        return job.stat if job and job.is_good() else None

    def _plan_neighbours(self, dir: str) -> None:
        """Of a folder that the program has to list itself."""
        above, name = os.path.split(dir)
        parent = self._parents.get(above)
        if not parent:
            return
        previous, parent.latest = parent.latest, name
        if not (self._is_brisk and parent.guesses_left) or previous == name:
            return
        parent.guesses_left -= 1
        folders = list(filterfalse(_LIKE_A_FILE, parent.names))
        for order in _ORDERS if name in folders else ():
            walk = order(folders)
            at = walk.index(name)
            if previous == (walk[at - 1] if at else None):
                with self._lock:
                    self._order, self._plans = order, self._plans + 1
                    self._plan(above, (-self._plans,), walk[at + 1 :])
                    self._start_jobs()
                return

    def _widen(self, dir: str, job: _Job | None) -> None:
        if dir in self._planned or (job and not job.done.is_set()):
            self._window = min(_MAX_WINDOW, self._window + _WIDENING)

    def _plan(self, dir: str, position: Position, names: list[str]) -> None:
        for number, name in enumerate(names):
            self._planned.add(path := os.path.join(dir, name))
            heapq.heappush(self._queue, ((*position, number), path))

    def _drop_expired(self) -> None:
        while self.jobs and (oldest := next(iter(self.jobs.values()))).expires_at < time.monotonic():
            del self.jobs[oldest.dir]
            self._window = max(_FIRST_WINDOW, self._window - 1)

    def _start_jobs(self) -> None:
        self._drop_expired()
        if not self._is_brisk:
            self._queue, self._planned = [], set()
        while job := self._next_job():
            if self._threads < min(_MAX_THREADS, len(self.jobs)):
                try:
                    _thread.start_new_thread(self._work, ())
                except RuntimeError:  # No thread is to be had.
                    del self.jobs[job.dir]
                    return
                self._threads += 1
            self._to_do.put(job)

    def _next_job(self) -> _Job | None:
        while self._queue and len(self.jobs) < self._window:
            position, dir = heapq.heappop(self._queue)
            is_wanted = dir in self._planned and dir not in self.jobs
            self._planned.discard(dir)
            if is_wanted:
                return self.jobs.setdefault(dir, _Job(dir, position))
        return None

    def _work(self) -> None:
        """Ends when idle, so that no thread of ours is there when the program forks."""
        while True:
            try:
                job = self._to_do.get(timeout=_IDLE_S)
            except queue.Empty:
                with self._lock:
                    if self._to_do.empty():
                        self._threads -= 1
                        return
                continue
            below: list[str] = []
            with suppress(Exception):  # The program then lists it itself, and gets the error.
                below = self._list(job)
            job.expires_at = time.monotonic() + LIFE_S
            job.done.set()
            if below:
                with self._lock:
                    self._plan(job.dir, job.position, self._order(below))
                    self._start_jobs()

    def _list(self, job: _Job) -> list[str]:
        """Gives the sub-folders to go on with."""
        job.watch = self._layer.watch(job.dir)
        stat = self._lstat(job.dir)
        job.stat = stat if S_ISDIR(stat.st_mode) else None
        with self._scandir(job.dir) as listing:
            entries = list(islice(listing, _MAX_ENTRIES))
        if len(entries) == _MAX_ENTRIES:
            return []
        job.entries = entries
        return [entry.name for entry in entries if self._goes_down and entry.is_dir(follow_symlinks=False)]
