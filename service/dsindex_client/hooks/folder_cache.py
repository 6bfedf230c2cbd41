"""Where a folder's snapshot is kept, with the count of questions that decides whether to fetch it again."""

import threading
import time

from .snapshot import LIFE_S, Snapshot

# On a polled root, a renewal costs a stat of each file. It pays if at least this share of them is then asked about.
_BUSY_SHARE = 1 / 4


class FolderCache:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.snapshot: Snapshot | None = None
        self.names: int | None = None
        self.fetches = self.first_questions = 0
        self.is_opened_anyway = self.has_failed = False
        self._life_s = LIFE_S
        self._asked = self._asked_before = 0
        self._period_ends = 0.0

    def live_snapshot(self) -> Snapshot | None:
        snapshot = self.snapshot
        if snapshot and not snapshot.is_alive():
            snapshot = self.snapshot = None
        return snapshot

    def drop_if_expired(self) -> None:
        snapshot = self.snapshot
        if snapshot and time.monotonic() > snapshot.expires_at:
            self.snapshot = None

    def keep(self, snapshot: Snapshot | None) -> None:
        """None stands for a fetch that failed."""
        self.snapshot, self.has_failed = snapshot, snapshot is None
        self.fetches += 1
        if snapshot:
            self.names, self._life_s = snapshot.length, snapshot.life_s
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
