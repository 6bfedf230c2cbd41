"""Long reads, of shards and of videos with no index. Each drive has a thread for them, so that they never delay images.

They hold no folder's lock, and rest while there is shorter work, since all need the same disk arm and interpreter.
"""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from .drive import Drive
from .node import Node

WORK_S, _MOST_REST_S = 0.05, 2.0  # between two rests, and of one
_LOCKS: WeakValueDictionary[tuple[Node, str], asyncio.Lock] = WeakValueDictionary()
_R = TypeVar("_R")


def lock(node: Node, name: str = "") -> asyncio.Lock:
    """Whoever holds it does that long read for all who want it."""
    return _LOCKS.setdefault((node, name), asyncio.Lock())


async def run(node: Node, drive: Drive, work: Callable[[Callable[[], None]], _R]) -> _R:
    """`work` gets a function to call before each read. That rests, and raises InterruptedError if the folder goes."""
    rested_at = -WORK_S

    def give_way() -> None:
        nonlocal rested_at
        if (now := time.monotonic()) > rested_at + WORK_S:
            while (
                node.root.has_short_work and not drive.slow_lane.is_waited_for and time.monotonic() < now + _MOST_REST_S
            ):
                time.sleep(WORK_S)
            rested_at = time.monotonic()
        if not node.served:
            raise InterruptedError
        drive.slow_lane.beat()

    try:
        return await drive.slow_lane.run(lambda: work(give_way), node.is_urgent)
    finally:
        drive.handles.note_closed()
