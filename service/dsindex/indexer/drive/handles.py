"""Wait until the files that we have read are really closed.

An SMB client keeps a closed file open for a moment. Until then it may stat and read through that handle, and so
miss what another host has written: it can even pair the new times with the old content.
"""

import math
from collections.abc import Iterable

from ..tasks import Clock


class Handles:
    """Does nothing where `linger_s` is 0."""

    def __init__(self, linger_s: float, clock: Clock) -> None:
        self._linger_s, self._clock = linger_s, clock
        self._latest = -math.inf
        self._closed_at: dict[int, float] = {}

    def note_closed(self, inodes: Iterable[int] = ()) -> None:
        if self._linger_s:
            now = self._latest = self._clock.now()
            self._closed_at = {inode: at for inode, at in self._closed_at.items() if at > now - self._linger_s}
            self._closed_at.update(dict.fromkeys(inodes, now))

    async def outwait(self, inodes: Iterable[int] | None = None) -> None:
        """Those of some files, or else all."""
        if not self._linger_s:
            return
        times = [self._latest] if inodes is None else (self._closed_at.get(inode, -math.inf) for inode in inodes)
        if (left_s := max(times, default=-math.inf) + self._linger_s - self._clock.now()) > 0:
            await self._clock.sleep(left_s)
