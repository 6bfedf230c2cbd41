"""Where a folder's table is kept, together with the evidence for fetching it again."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from .table import LIFE_S, Table

SLOW_CALL_S = 0.0005
# On a polled root, a renewal costs a stat of each file. It pays if at least this share of them is then asked about.
_BUSY_SHARE = 1 / 4
_T = TypeVar("_T")


class Shelf:
    """`waited_s` is the time spent in slow drive calls since the last fetch. The first is due at `unpaid_s`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.table: Table | None = None
        self.names: int | None = None
        self.fetches = 0
        self.waited_s = self.unpaid_s = 0.0
        self.is_opened_anyway = self.has_failed = False
        self._life_s = LIFE_S
        self._asked = self._asked_before = 0
        self._period_ends = 0.0

    def live_table(self) -> Table | None:
        table = self.table
        if table and not table.is_alive():
            table = self.table = None
        return table

    def drop_if_expired(self) -> None:
        table = self.table
        if table and time.monotonic() > table.expires_at:
            self.table = None

    def stock(self, table: Table | None) -> None:
        """None stands for a fetch that failed."""
        self.table, self.has_failed, self.waited_s = table, table is None, 0.0
        self.fetches += 1
        if table:
            self.names, self._life_s = table.length, table.life_s
        self._asked = self._asked_before = 0
        self._period_ends = time.monotonic() + self._life_s

    def count_question(self) -> None:
        if (now := time.monotonic()) > self._period_ends:
            self._asked_before, self._asked, self._period_ends = self._asked, 0, now + self._life_s
        self._asked += 1

    @property
    def is_busy(self) -> bool:
        """Whether questions have been coming as in a set-up, and not one by one as in training."""
        return max(self._asked, self._asked_before) > _BUSY_SHARE * (self.names or 0)

    def ask_drive(self, call: Callable[[], _T]) -> _T:
        began = time.perf_counter()
        answer = call()
        if answer is not False and not self.table:  # No table would have helped with a file that isn't there.
            took_s = time.perf_counter() - began
            self.waited_s += took_s if took_s > SLOW_CALL_S else 0
            self.count_question()
        return answer
