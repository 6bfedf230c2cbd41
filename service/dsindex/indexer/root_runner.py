"""Start and stop one root, and keep it current while nobody asks: events, polls, sweeps and health checks."""

import asyncio
import math
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, get_args

from dsindex.formats import video
from dsindex.kinds import KINDS
from dsindex.status import RootStatus
from dsindex_client.drives import Drive

from .backlog import Backlog
from .drive import speed
from .drive.threads import Threads
from .folder_tree import FolderTree
from .goal import AsOf, Goal, Step
from .need import NAMES, Need
from .node import NEVER, Node
from .reconcile import Reconciler
from .root import Root
from .tasks import Tasks, fan_out
from .watch import open_watch

# A file that is still open for writing is looked at this often.
_UNSETTLED_S = 0.25
# Polls and sweeps rest nine times as long as they work, which leaves the drive to the trainer.
_REST_PER_WORK, _LEAST_WORK_S = 9, 0.05
# Watched folders are swept too, for what no event reports, but this many times more rarely.
_WATCHED_SWEEP_FACTOR = 72


class RootRunner:
    def __init__(self, root: Root, tree: FolderTree, reconciler: Reconciler) -> None:
        self.root, self._tree, self._reconciler = root, tree, reconciler
        self._tasks, self._sleep = Tasks(root.host.clock), root.host.clock.sleep
        self._backlog = Backlog(root, reconciler, self._tasks, self._note_first_readiness)
        cookies = tree.db.path.with_name(f".{tree.db.path.name}-barriers")
        root.watch, root.fell_behind = open_watch(root, cookies), self._backlog.add
        self._started_at = root.now()
        self._checked_at: float | None = None
        self._swept_at: float | None = None
        self._files_read_at: deque[tuple[float, int]] = deque([(self._started_at, 0)], maxlen=10)
        self._probing: set[Node] = set()
        self._is_polling = False

    async def start(self) -> None:
        await self._tree.open_root(self.root)
        for work in (self._follow_events, self._poll, self._sweep):
            self._tasks.repeat(work)
        self._tasks.repeat(self._tick, 1.0)

    async def stop(self) -> None:
        """Its rows stay in the index. Never waits for a drive."""
        async with self._tree.lock:  # so that no write is cut off between the store and the tree
            await self._tasks.close()
            self._tree.close_root(self.root)
        self.root.is_stopped = True
        self.root.watch.close()
        for mount in self.root.drives:
            self.root.leave_drive(mount)

    def wake(self) -> None:
        """Call for each question about the root."""
        was_idle = self.root.idleness.is_idle
        self.root.idleness.note_question()
        if was_idle:
            self._backlog.dispatch()
            self._tasks.spawn(self._catch_up())

    async def _catch_up(self) -> None:
        async with self._tasks.surviving():
            await self._check_folders()
        self.root.idleness.woke_at = NEVER

    def _all_threads(self) -> list[Threads]:
        return [threads for drive in self.root.drives.values() for threads in (drive.threads, drive.slow_lane)]

    async def _tick(self) -> None:
        root = self.root
        self._files_read_at.append((root.now(), root.files_read))
        root.watch.tend()
        for threads in self._all_threads():
            if threads.is_hung:
                threads.release_waiters()
        if root.queries:
            self.wake()
        elif not (len(self._backlog) or self._is_polling):
            root.idleness.begin_if_due()
        if root.idleness.is_idle:
            return
        # No event says that a root's parent was renamed. On a local disk, asking costs nothing.
        free = [root.top] if root.top.freshness.watched and root.top.file_system.is_local else []
        for boundary in {*root.outages, *free} - self._probing:
            self._tasks.spawn(self._probe(boundary))
        self._note_first_readiness()

    @property
    def state(self) -> Literal["indexing", "ready", "offline"]:
        root = self.root
        if root.top.outage:
            return "offline"
        if root.idleness.is_idle:
            return "ready"
        if root.idleness.is_catching_up:
            return "indexing"
        # Files left unread on an inner drive that is away can't be waited for.
        if len(self._backlog) or root.dirty or (root.totals["pending"] and not root.outages):
            return "indexing"
        return "ready"

    def _note_first_readiness(self) -> None:
        if not self.root.was_ready and self.state == "ready":
            self.root.was_ready = True
            self._checked_at = self._swept_at = self._started_at

    def status(self) -> RootStatus:
        root, now = self.root, self.root.now()
        pending = root.totals["pending"] + sum(len(marks.names) for marks in root.dirty.values()) + len(self._backlog)
        pending += root.totals["lacking"] + (root.totals["put_off"] if video.HAS_READER else 0)
        then, read_then = self._files_read_at[0]
        rate = (root.files_read - read_then) / max(now - then, 0.1)
        return RootStatus(
            path=root.path,
            state=self.state,
            idle=root.idleness.is_idle,
            real_path=root.top.real,
            extensions=root.classifier.extensions,
            watch="events" if root.wants_events(root.top.mounted_on) and not root.watch.problem else "poll",
            local=root.top.file_system.is_local,
            drive=min(map(speed.kind_of, [root.top.mounted_on, *root.drives]), key=get_args(Drive).index),
            lists_stats=root.top.file_system.lists_stats,
            limits=list(dict.fromkeys(limit for mount in root.drives for limit in mount.file_system.limits)),
            file_system=root.top.mounted_on.fstype,
            folders=root.totals["folders"],
            **{f"{kind.name}s": root.totals[kind.name] for kind in KINDS.values()},
            unreadable=root.totals["unreadable"],
            pending=pending,
            files_read=root.files_read,
            files_per_s=round(rate, 1),
            time_left_s=0.0 if not pending else round(pending / rate, 1) if rate else None,
            last_check_age_s=self._checked_at and round(now - self._checked_at, 3),
            last_sweep_age_s=self._swept_at and round(now - self._swept_at, 3),
            events_lost=root.events_lost,
            offline_folders=sorted(node.path for node in root.outages),
            last_error=next((node.outage for node in root.outages), None) or root.last_error,
            drive_operations={name: root.operations[name] for name in ("stat", "list", "open")},
        )

    async def _probe(self, boundary: Node) -> None:
        self._probing.add(boundary)
        async with self._tasks.surviving():
            await self._reconciler.step(boundary, Goal(NAMES, AsOf(folders=self.root.now()), background=True))
        self._probing.remove(boundary)

    async def _follow_events(self) -> None:
        root = self.root
        if not root.dirty:
            await root.has_events.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(root.settled.wait(), _UNSETTLED_S)
        await root.idleness.awake.wait()
        root.has_events.clear()
        root.settled.clear()
        goal = Goal(NAMES, AsOf(events=self.root.now()))

        async def clean(node: Node) -> Iterable[Node]:
            await self._reconciler.reach(node, goal)
            if not node.served or node.why_offline:
                root.dirty[node].names.clear()  # all of it is rescanned when the drive returns
            # Names that a query is looking at come back if it can't store what it finds.
            if root.dirty[node].oldest == math.inf:
                del root.dirty[node]
            return ()

        await fan_out(list(root.dirty), clean, lambda: root.workers)
        self._note_first_readiness()

    async def _poll(self) -> None:
        root = self.root
        await self._sleep(root.settings.poll_interval)
        if root.idleness.is_idle or root.idleness.is_catching_up:
            return
        started, was_ready = root.now(), self.state == "ready"
        self._is_polling = True
        try:
            await self._check_folders()
        finally:
            self._is_polling = False
        if was_ready and not root.outages:  # or the time was spent waiting, not working
            await self._sleep(_REST_PER_WORK * (root.now() - started) - root.settings.poll_interval)

    async def _check_folders(self) -> None:
        """Stat the folders that aren't watched, in parallel, and list those that changed."""
        started = self.root.now()
        goal = Goal(NAMES, AsOf(folders=started, watched=self._watched_since(started)), background=True)

        async def check(node: Node) -> Iterable[Node]:
            # A folder that the backlog has yet to reach is left to it.
            if node.freshness.checked_at > NEVER or node.outage:
                await self._reconciler.reach(node, goal)
            return node.children.values()

        await fan_out([self.root.top], check, lambda: self.root.workers)
        if not self.root.top.outage:
            self._checked_at = started

    async def _sweep(self) -> None:
        """Slowly list and stat what hasn't been for a while, since many a change leaves its folder's times alone."""
        root = self.root
        await self._sleep(min(root.settings.poll_interval, root.settings.sweep_interval_s))
        await root.idleness.awake.wait()
        started = self.root.now()
        if not root.was_ready:
            return
        since = started - root.settings.sweep_interval_s
        as_of = AsOf(listing=since, files=since, watched=self._watched_since(started), relists=True, changed_files=True)
        goal = Goal(Need(frozenset(KINDS)), as_of, background=True)
        oldest, worked_s = started, 0.0
        for count, node in enumerate(list(root.top.subtree())):
            while (step := goal.next_step(node)) in (Step.CHECK, Step.SWEEP):
                await root.idleness.awake.wait()
                began = self.root.now()
                await self._reconciler.step(node, goal)
                worked_s += self.root.now() - began
                if step is Step.SWEEP or worked_s > _LEAST_WORK_S:
                    await self._sleep(min(_REST_PER_WORK * worked_s, 10))
                    worked_s = 0.0
            if not node.freshness.watched and node.freshness.all_swept_at > NEVER:
                oldest = min(oldest, node.freshness.all_swept_at)
            if count % 500 == 499:
                await self._sleep(0.01)
        self._swept_at = max(oldest, self._started_at)

    def _watched_since(self, now: float) -> float:
        return now - _WATCHED_SWEEP_FACTOR * max(self.root.settings.sweep_interval_s, 300)
