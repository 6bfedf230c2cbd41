"""Work out the results of folders that have settled, so that the first question finds them."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Protocol

from dsindex.model import Folder, Scope

_WHILE_INDEXING_S, _HELD_S = 0.3, 1.0


class Maker(Protocol):
    """Of one topic in `store/folder_results.py`."""

    def is_due(self, folder: Folder) -> bool: ...
    async def make(self, folder: Folder, everything: Scope) -> None: ...
    async def save(self) -> None: ...


class WorkAhead:
    def __init__(self, *makers: Maker) -> None:
        self._makers = makers
        self._versions_seen: dict[int, int] = {}
        self._holders = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        """For an answer of many small steps, each of which would wait for one of ours."""
        self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1

    async def __call__(self, everything: Scope) -> None:
        """Every few seconds. A folder that is still changing is left, and indexing comes first."""
        due = [folder for folder in everything.folders if any(maker.is_due(folder) for maker in self._makers)]
        before, self._versions_seen = self._versions_seen, {folder.id: folder.version for folder in due}
        deadline = math.inf if all(folder.is_read for folder in due) else time.monotonic() + _WHILE_INDEXING_S
        for maker in self._makers:
            for folder in takewhile(lambda _: time.monotonic() < deadline, due):
                held_until = time.monotonic() + _HELD_S
                while self._holders and time.monotonic() < held_until:
                    await asyncio.sleep(0.05)
                if before.get(folder.id) == folder.version and folder.is_read and maker.is_due(folder):
                    await maker.make(folder, everything)
            await maker.save()
