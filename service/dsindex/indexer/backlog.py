"""Work off the folders that are new or need a rescan: names everywhere first, then each kind by priority."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable

from dsindex.kinds import KINDS

from .goal import AsOf, Goal
from .need import EVERYTHING, NAMES, SHORT_LACKS, Need
from .node import Node
from .reconcile import Reconciler
from .root import Root
from .tasks import Tasks

_PRIORITIES = sorted({kind.priority for kind in KINDS.values()})
_KINDS_SO_FAR = [
    frozenset(number for number, kind in KINDS.items() if kind.priority <= priority) for priority in _PRIORITIES
]
_STAGES = (
    Goal(NAMES, AsOf(folders=0.0, listing=0.0), background=True),
    *(Goal(Need(kinds), AsOf(folders=0.0, files=0.0), background=True) for kinds in _KINDS_SO_FAR),
    Goal(Need(wants=SHORT_LACKS), background=True),
    Goal(Need(slow=EVERYTHING.slow, wants=EVERYTHING.wants), background=True),
)
_LAST = len(_STAGES) - 1


class Backlog:
    def __init__(self, root: Root, reconciler: Reconciler, tasks: Tasks, on_empty: Callable[[], None]) -> None:
        self._root, self._reconciler, self._tasks, self._on_empty = root, reconciler, tasks, on_empty
        self._queues: list[OrderedDict[Node, None]] = [OrderedDict() for _ in _STAGES]
        self._active: list[set[Node]] = [set() for _ in _STAGES]

    def __len__(self) -> int:
        return sum(map(len, self._queues)) + sum(map(len, self._active))

    def add(self, node: Node) -> None:
        if node not in self._queues[0]:
            self._queues[0][node] = None
            # Depth first keeps the queue short. Links wait, so that it is the longest paths that the link limit cuts.
            self._queues[0].move_to_end(node, last=node.is_link)
            asyncio.get_running_loop().call_soon(self.dispatch)

    def dispatch(self) -> None:
        if self._root.idleness.is_idle:
            return  # A share that is unmounted when unused asks for a rescan, which would mount it again.
        for stage, queue in enumerate(self._queues):
            # Long reads have a worker of their own, since one can take hours.
            while queue and (not self._active[stage] if stage == _LAST else self._has_room(stage)):
                # One worker a folder: a second would only wait for the first one's lock.
                node = next((node for node in queue if node not in self._active[stage]), None)
                if node is None:
                    break
                del queue[node]
                self._active[stage].add(node)
                self._tasks.spawn(self._work(node, stage))

    def _has_room(self, stage: int) -> bool:
        # On a single disk arm, each header read in flight would delay the listings.
        names_first = stage > 0 and bool(self._active[0])
        # A query that found our workers in each of its folders would wait for them, and then have to look again.
        workers = 1 if self._root.queries else self._root.workers
        return not names_first and sum(map(len, self._active[:_LAST])) < workers

    async def _work(self, node: Node, stage: int) -> None:
        goal, next_stage = _STAGES[stage], stage
        try:
            async with self._tasks.surviving():
                if goal.need.lacks_long_reads(node):
                    await self._reconciler.reach(node, goal)
                while await self._reconciler.step(node, goal):
                    if stage and self._queues[0] and not self._active[0]:
                        return  # a new folder's names go before this one's headers
                next_stage += 1
                if stage == 0 and node.served and not node.why_offline:
                    # Children follow their parent, which has by now made sure of the drive that they lie on.
                    node.freshness.queued_rescan = node.freshness.rescan_since
                    for child in node.children.values():
                        if child.freshness.queued_rescan < child.freshness.rescan_since:
                            self._queues[0][child] = None
        finally:
            while stage < next_stage <= _LAST and not self._has_work(node, _STAGES[next_stage]):
                next_stage += 1
            if next_stage <= _LAST:
                self._queues[next_stage][node] = None
                self._queues[next_stage].move_to_end(node, last=next_stage > stage)
            self._active[stage].remove(node)
            self.dispatch()
            if not len(self):
                self._on_empty()

    @staticmethod
    def _has_work(node: Node, goal: Goal) -> bool:
        return node.served and not node.why_offline and bool(goal.next_step(node) or goal.need.lacks_long_reads(node))
