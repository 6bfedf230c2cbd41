"""Every call on a dataset drive. The rest of the indexer runs on the event loop, and only asks for these."""

import asyncio
import io
import os
from collections.abc import Callable
from contextlib import nullcontext
from enum import Enum, auto
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from dsindex.model import File

from ..tasks import Clock
from . import comparing
from .cluster import Cluster
from .comparing import Known
from .disk import Disk
from .file_systems import FileSystem
from .handles import Handles
from .inspector import Inspector, Outcome
from .mounts import Mount, Mounts
from .threads import Threads

_BUFFER_BYTES = 32 << 10
_MOST_IN_A_ROW = 16  # stats on one thread of a share


class Host(NamedTuple):
    """The machine, as far as the indexer depends on it. Tests give their own disk and clock."""

    disk: Disk
    clock: Clock
    mounts: Mounts
    cluster: Cluster | None


class Work(Enum):
    """Each sort goes at a rate of its own, so each learns its own page size."""

    NEW_FILES = auto()
    NAMED_FILES = auto()
    KNOWN_FILES = auto()
    COMPARED = auto()


class Drive:
    """The way to one mount, which its roots share. Long reads keep to the `slow_lane`, and never delay the rest."""

    def __init__(self, host: Host, mount: Mount, threads: int) -> None:
        self.roots = self.queries = 0  # that use it, and that wait for any of those
        self._disk, self._cluster = host.disk, host.cluster
        # None until a listing has shown it.
        self.ignores_case = os.name == "nt" or (None if mount.file_system.may_ignore_case else False)
        self.handles = Handles(mount.file_system.handles_linger_s, host.clock)
        self.threads = Threads(threads, host.clock, lambda: self.queries > 0)
        self.slow_lane = Threads(1, host.clock, lambda: False)
        self._comparing = asyncio.Lock()  # For stats that hardly wait, two threads only fight over the interpreter.

    def close(self) -> None:
        for threads in self.threads, self.slow_lane:
            threads.close()

    def page_size(self, work: Work) -> int:
        if work is Work.NEW_FILES and self._cluster and self._cluster.is_up:
            return self._cluster.page_size
        return self.threads.page_size(work)

    async def inspect(
        self, inspector: Inspector, rows: list[File], is_urgent: Callable[[], bool], work: Work, *, yields: bool = False
    ) -> list[Outcome]:
        """See `Threads.map`."""
        if work is Work.NEW_FILES and self._cluster and (outcomes := await self._cluster.map(inspector, rows)):
            return outcomes
        return await self.threads.map(inspector, rows, is_urgent, work, yields=yields)

    async def differing(
        self, dir: str, file_system: FileSystem, known: Known, is_urgent: Callable[[], bool], *, fresh: bool
    ) -> list[str]:
        compare = partial(comparing.differing, self._disk, dir, file_system, fresh and not file_system.is_local)
        each = len(known.names)
        if not file_system.is_local:
            each = min(-(-each // self.threads.count), _MOST_IN_A_ROW)
        async with self._comparing if file_system.is_local else nullcontext():
            found = await self.threads.map(compare, known.in_parts(each), is_urgent, Work.COMPARED, files_each=each)
        return list(chain.from_iterable(found))

    def open_for_long(self, path: str) -> BinaryIO:
        """Call in the slow lane."""
        raw = _Beating(path, opener=lambda name, _: self._disk.open(name, follow=True))
        raw.beat = self.slow_lane.beat
        return io.BufferedReader(raw, _BUFFER_BYTES)


class _Beating(io.FileIO):
    """Shows that the drive still answers, however long one record takes."""

    beat: Callable[[], None]

    def readinto(self, buffer: Any) -> int:
        self.beat()
        return super().readinto(buffer)
