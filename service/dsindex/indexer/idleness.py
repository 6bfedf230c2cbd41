"""When a root is left alone, so that its drive can sleep.

Only background work waits for this. A query reads the drive for itself, so an exact answer is as exact as ever.
"""

import asyncio
from collections.abc import Callable

from .node import NEVER


class Idleness:
    """With no `after_s`, the root is never idle."""

    def __init__(self, after_s: float | None, now: Callable[[], float]) -> None:
        self._after_s, self._now = after_s, now
        self._asked_at = now()
        self.awake = asyncio.Event()
        self.awake.set()
        self.woke_at = NEVER  # set from a waking until every folder has been checked

    @property
    def is_idle(self) -> bool:
        return not self.awake.is_set()

    @property
    def is_catching_up(self) -> bool:
        return self.woke_at > NEVER

    def note_question(self) -> None:
        self._asked_at = self._now()
        if self.is_idle:
            self.woke_at = self._asked_at
            self.awake.set()

    def begin_if_due(self) -> None:
        if self._after_s and not self.is_catching_up and self._now() > self._asked_at + self._after_s:
            self.awake.clear()
