"""Leave the stats of a listing's entries to the kernel, for as long as it answers them from memory.

It often can: a local disk may have been read before, and on NFS and SMB a listing brings its files' attributes along.
The kernel then answers ten times sooner than the layer, and spares a share the daemon's stat of each file.
"""

import os
import time
from collections.abc import Callable

from ..layer import Layer

_MAX_REMEMBERED = 50_000
_SLOW_S = 0.0002  # About what the daemon takes for each file of a polled folder.
_TIMED_EVERY = 8
# A call may also be slow because the process had to wait for its turn.
_SLOW_IN_A_ROW, _FAILURES_IN_A_ROW = 2, 3


class Trial:
    """Of one listing. It fails at slow stats. `entries` counts those that the program has taken."""

    def __init__(self, lstat: Callable[[str], os.stat_result], on_slow: Callable[[], None], failures: int) -> None:
        self._lstat, self._on_slow = lstat, on_slow
        self.failures, self._is_on = failures, failures < _FAILURES_IN_A_ROW
        self.entries = self._stats = self._slow = 0

    @property
    def has_found_all(self) -> bool:
        return self._is_on and not self._slow and self._stats >= self.entries > 0

    def stat(self, path: str) -> os.stat_result | None:
        if not self._is_on:
            return None
        self._stats += 1
        if self._stats % _TIMED_EVERY != 1 and not self._slow:
            return self._lstat(path)
        began = time.perf_counter()
        stat = self._lstat(path)
        self._slow = self._slow + 1 if time.perf_counter() - began > _SLOW_S else 0
        if self._slow:
            self._on_slow()
        if self._slow == _SLOW_IN_A_ROW:
            self._is_on = False
            self.failures += 1
        return stat


class WarmFolders:
    def __init__(self, layer: Layer) -> None:
        """Make it before the stand-ins are installed."""
        self._layer, self._lstat = layer, os.lstat
        self._latest: dict[str, Trial] = {}

    def is_known(self, dir: str) -> bool:
        """Whether it needs no more trials. A share always does, since the kernel's copy of it expires."""
        latest = self._latest.get(dir)
        return bool(latest and latest.has_found_all) and not self._layer.roots.is_on_share(dir)

    def trial(self, dir: str) -> Trial:
        if len(self._latest) > _MAX_REMEMBERED:
            self._latest = {}
        if self._layer.run.is_eager:
            return Trial(self._lstat, self._count_slow_stat, _FAILURES_IN_A_ROW)
        latest = self._latest.get(dir)
        failures = latest.failures if latest and not latest.has_found_all else 0
        trial = self._latest[dir] = Trial(self._lstat, self._count_slow_stat, failures)
        return trial

    def _count_slow_stat(self) -> None:
        self._layer.tally.add("drive", "stat")
