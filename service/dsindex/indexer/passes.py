"""Make a query wait until its answer can be trusted, doing the missing work ahead of everything else.

A pass is a task of its own. It goes on when its caller's time runs out, and a retry with the same
`sync_id` waits for that pass instead of beginning another.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dsindex.model import Sync, Unavailable, Unknown

from . import locate
from .goal import NAMES, Goal
from .node import Node
from .reconcile import Reconciler
from .root import Root
from .tasks import Tasks, fan_out

_KEPT_S = 60.0
_MAX_PASSES = 2000


class Trail(NamedTuple):
    """The known folders above a target, and those in it: none if it doesn't exist."""

    way: list[Node]
    folders: list[Node]


class Target(NamedTuple):
    """A folder, by its names below the root, and what is needed of it. With `images`, only those files matter."""

    root: Root
    names: tuple[str, ...]
    need: Goal
    recursive: bool = False
    images: tuple[str, ...] | None = None

    def trail(self) -> Trail:
        way = [self.root.top]
        for name in self.names:
            if not (found := locate.child(way[-1], name)):
                return Trail(way, [])
            way.append(found)
        last = way.pop()
        return Trail(way, list(last.subtree()) if self.recursive else [last])


@dataclass(frozen=True)
class Patience:
    sync: Sync = "none"
    timeout_s: float = 30.0
    sync_id: str | None = None


class Passes:
    def __init__(self, reconciler: Reconciler, tasks: Tasks, notice_mounts: Callable[[], None]) -> None:
        self._reconciler, self._tasks, self._notice_mounts = reconciler, tasks, notice_mounts
        self._left_running: dict[str, tuple[int, asyncio.Task[None]]] = {}

    async def settle(self, targets: Sequence[Target], patience: Patience) -> None:
        """On return, and until the next await, the store holds all that the targets need."""
        sync, deadline = patience.sync, time.monotonic() + patience.timeout_s
        if sync == "none" and not any(_lacking(target, whole_folders=True) for target in targets):
            return
        key = hash((tuple(targets), sync))
        sync_id = patience.sync_id or ""
        known_key, task = self._left_running.get(sync_id, (None, None))
        if task is None or known_key != key:
            sync_id, task = secrets.token_urlsafe(9), self._start(targets, sync)
        while True:
            await asyncio.wait([task], timeout=max(0.0, deadline - time.monotonic()))
            if not task.done() or task.cancelled():
                self._keep(sync_id, key, task)
                raise Unavailable("not_ready", _still_working(targets), sync_id)
            task.result()
            if stopped := next((target.root for target in targets if target.root.is_stopped), None):
                raise Unknown(f"{stopped.path} is no longer served.")
            lacking = [node for target in targets for node in _lacking(target, whole_folders=False)]
            _require_online(lacking)
            if not lacking:
                return
            task = self._start(targets, "none")  # a folder turned up meanwhile

    def _start(self, targets: Sequence[Target], sync: Sync) -> asyncio.Task[None]:
        task = self._tasks.spawn(self._run(targets, sync))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # its caller may have left
        return task

    def _keep(self, sync_id: str, key: int, task: asyncio.Task[None]) -> None:
        if self._left_running.get(sync_id) == (key, task):
            return
        if len(self._left_running) >= _MAX_PASSES:
            del self._left_running[next(iter(self._left_running))]
        self._left_running[sync_id] = key, task

        def expire() -> None:
            if self._left_running.get(sync_id) == (key, task):
                del self._left_running[sync_id]

        task.add_done_callback(lambda _: asyncio.get_running_loop().call_later(_KEPT_S, expire))

    async def _run(self, targets: Sequence[Target], sync: Sync) -> None:
        await (self._walk(targets) if sync == "none" else self._sync(targets, sync))
        for target in targets:
            way, folders = target.trail()
            if sync != "none":
                _require_online([*way, *folders])
            elif target.images and folders and folders[0].why_offline:
                # Only the files asked for have to be known, not the whole folder.
                is_lacking = await self._reconciler.unread(folders[0], target.need, target.images)
                _require_online(folders if is_lacking else ())

    async def _sync(self, targets: Sequence[Target], sync: Sync) -> None:
        self._notice_mounts()
        for root in {target.root for target in targets}:
            await root.watch.barrier()
        now, walked_for = targets[0].root.now(), None
        # A hard link found on the way means that events may have missed its other names, so walk once more.
        while (linked_at := min(now, self._reconciler.hard_linked_at)) != walked_for:
            walked_for = linked_at
            await self._walk([each._replace(need=_as_of(now, each.need, sync, linked_at)) for each in targets])

    async def _walk(self, targets: Sequence[Target]) -> None:
        async def visit(item: Target | _Visit) -> Iterable[Target | _Visit]:
            if isinstance(item, _Visit):
                await self._reconciler.reach(item.node, item.need)
                return [_Visit(child, item.need) for child in item.node.children.values()]
            node, passing = item.root.top, replace(item.need, kinds=frozenset(), shards=False)
            for name in item.names:
                await self._reconciler.reach(node, passing)
                if not (found := locate.child(node, name)):
                    return ()
                node = found
            if item.recursive:
                return [_Visit(node, item.need)]
            await self._reconciler.reach(node, item.need if item.images is None else passing, item.images or ())
            return ()

        roots = {target.root for target in targets}
        for root in roots:
            root.queries += 1
        try:
            starts: Sequence[Target | _Visit] = targets
            await fan_out(starts, visit, lambda: max(root.workers for root in roots))
        finally:
            for root in roots:
                root.queries -= 1
                for drive in root.drives.values():
                    drive.threads.reorder()


class _Visit(NamedTuple):
    node: Node
    need: Goal


def _as_of(now: float, need: Goal, sync: Sync, hard_linked_at: float) -> Goal:
    goal = replace(need, events_before=now, folders_since=now, changed_files=True)
    return replace(goal, headers=True, files_since=now, watched_since=hard_linked_at) if sync == "exact" else goal


def _lacking(target: Target, *, whole_folders: bool) -> list[Node]:
    """`whole_folders` also counts unread images beside those that a target names."""
    way, folders = target.trail()
    goal = target.need if whole_folders or target.images is None else NAMES
    return [node for node in way if NAMES.is_lacking(node)] + [node for node in folders if goal.is_lacking(node)]


def _require_online(nodes: Iterable[Node]) -> None:
    for node in nodes:
        if cause := node.why_offline:
            raise Unavailable("offline", cause)


def _still_working(targets: Sequence[Target]) -> str:
    pending = sum(root.totals["pending"] for root in {target.root for target in targets})
    work = f"Still indexing, with {pending:,} files to read" if pending else "Still checking the drive"
    return f"{work}. Ask again with this sync_id, or with a longer timeout."
