"""Leave a local folder's entries alone if the program stats them, and the kernel holds them all in memory.

The kernel then answers ten times sooner than the layer, and without the drive.
"""

import os
import time
from contextlib import suppress

from ..layer import Layer
from ..shelf import SLOW_CALL_S

_MAX_REMEMBERED = 50_000
_TRIES = 3  # A call may also be slow because the process had to wait for its turn.


class WarmFolders:
    def __init__(self, layer: Layer) -> None:
        """Make it before the stand-ins are installed."""
        self._layer, self._scandir = layer, os.scandir
        self._tries_left: dict[str, int] = {}
        self._warm: set[str] = set()

    def is_known(self, dir: str) -> bool:
        return dir in self._warm

    def is_warm(self, dir: str) -> bool:
        """Call when the program stats an entry of `dir`."""
        if dir not in self._tries_left:
            if len(self._tries_left) > _MAX_REMEMBERED:
                self._tries_left, self._warm = {}, set()
            is_worth_trying = not (self._layer.run.is_eager or self._layer.roots.is_on_share(dir))
            self._tries_left[dir] = _TRIES if is_worth_trying else 0
        if dir not in self._warm and self._tries_left.get(dir):
            self._tries_left[dir] -= 1
            if self._is_all_in_memory(dir):
                self._warm.add(dir)
        return dir in self._warm

    def _is_all_in_memory(self, dir: str) -> bool:
        """Costs at most one slow stat."""
        with suppress(OSError), self._scandir(dir) as entries:
            for entry in entries:
                began = time.perf_counter()
                entry.stat(follow_symlinks=False)
                if time.perf_counter() - began > SLOW_CALL_S:
                    return False
            return True
        return False
