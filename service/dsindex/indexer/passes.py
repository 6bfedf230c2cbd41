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

from dsindex.errors import Unavailable, Unknown
from dsindex.model import Sync
from dsindex.wording import counted

from . import locate
from .drive.failures import Shortage
from .goal import AsOf, Goal
from .need import NAMES, Need
from .node import NEVER, Node
from .reconcile import Reconciler
from .root import Root
from .tasks import Tasks, fan_out

_KEPT_S, _RETRY_S = 60.0, 0.25
FAILURE_WAIT_S = 10.0
_MAX_PASSES = 2000


class Trail(NamedTuple):
    """The known folders above a target, and those in it: none if it doesn't exist."""

    ancestors: list[Node]
    folders: list[Node]


class Target(NamedTuple):
    """A folder, by its names below the root, and what is needed of it. With `images`, only those files matter."""

    root: Root
    names: tuple[str, ...]
    need: Need
    recursive: bool = False
    images: tuple[str, ...] | None = None
    as_of: AsOf = AsOf()

    @property
    def goal(self) -> Goal:
        return Goal(self.need, self.as_of)

    def trail(self) -> Trail:
        ancestors = [self.root.top]
        for name in self.names:
            if not (found := locate.child(ancestors[-1], name)):
                return Trail(ancestors, [])
            ancestors.append(found)
        last = ancestors.pop()
        return Trail(ancestors, list(last.subtree()) if self.recursive else [last])


@dataclass(frozen=True)
class WaitOptions:
    """With no `sync` it is exact, but what is last known will do for a drive that is away."""

    sync: Sync | None = None
    timeout_s: float = 30.0
    sync_id: str | None = None


class Passes:
    def __init__(self, reconciler: Reconciler, tasks: Tasks, notice_mounts: Callable[[], None]) -> None:
        self._reconciler, self._tasks, self._notice_mounts = reconciler, tasks, notice_mounts
        self._left_running: dict[str, tuple[int, asyncio.Task[None]]] = {}
        self._shortage: str | None = None

    async def settle(self, targets: Sequence[Target], wait_options: WaitOptions) -> None:
        """On return, and until the next await, the store holds all that the targets need."""
        sync, deadline = wait_options.sync, time.monotonic() + wait_options.timeout_s
        if sync == "none" and any(target.root.idleness.is_catching_up for target in targets):
            targets = [_as_of_waking(target) for target in targets]
        elif not targets or (sync == "none" and not any(_lacking(target, whole_folders=True) for target in targets)):
            return
        if sync in (None, "exact"):
            targets = [target._replace(need=replace(target.need, headers=True)) for target in targets]
        key = hash((tuple(targets), sync))
        sync_id = wait_options.sync_id or ""
        known_key, task = self._left_running.get(sync_id, (None, None))
        if task is None or known_key != key:
            sync_id, task = secrets.token_urlsafe(9), self._start(targets, sync)
        while True:
            await asyncio.wait([task], timeout=max(0.0, deadline - time.monotonic()))
            if not task.done() or task.cancelled():
                self._keep(sync_id, key, task)
                raise Unavailable("not_ready", self._shortage or _still_working(targets), sync_id)
            task.result()
            if stopped := next((target.root for target in targets if target.root.is_stopped), None):
                raise Unknown(f"{stopped.path} is no longer served.")
            lacking = [node for target in targets for node in _lacking(target, whole_folders=False)]
            _require_online(lacking)
            if not lacking:
                return
            task = self._start(targets, "none")  # a folder turned up meanwhile

    def _start(self, targets: Sequence[Target], sync: Sync | None) -> asyncio.Task[None]:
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

    async def _run(self, targets: Sequence[Target], sync: Sync | None) -> None:
        while True:
            try:
                await (self._walk(targets) if sync == "none" else self._sync(targets, sync or "exact"))
                break
            except Shortage as shortage:
                self._shortage = str(shortage)
                await targets[0].root.host.clock.sleep(_RETRY_S)
        self._shortage = None
        for target in targets:
            ancestors, folders = target.trail()
            if sync not in (None, "none"):
                _require_online([*ancestors, *folders])
                for node in folders if sync == "exact" else ():
                    if cause := node.why_links_offline(target.need.kinds, target.images):
                        raise Unavailable("offline", cause)
            elif target.images and folders and folders[0].why_offline:
                # Only the files asked for have to be known, not the whole folder.
                is_lacking = await self._reconciler.unread(folders[0], target.goal, target.images)
                _require_online(folders if is_lacking else ())

    async def _sync(self, targets: Sequence[Target], sync: Sync) -> None:
        self._notice_mounts()
        for root in {target.root for target in targets}:
            await root.watch.barrier()
            for mount, drive in list(root.drives.items()):
                if not root.wants_events(mount):
                    await drive.handles.outwait()
        now, walked_for = targets[0].root.now(), None
        # A hard link found on the way means that events may have missed its other names, so walk once more.
        while (linked_at := min(now, self._reconciler.inspections.hard_linked_at)) != walked_for:
            walked_for = linked_at
            await self._walk([_as_of(now, target, sync, linked_at) for target in targets])
        for target in targets if sync == "exact" else ():
            for node in target.trail().folders:
                await self._outwait_failures(node, target.need)

    async def _outwait_failures(self, node: Node, need: Need) -> None:
        """A complete answer is better than a flagged one, so an error that is new gets some time to pass."""
        now = node.root.now
        while node.has_failed_files and node.served and not (node.why_offline or node.offline_links):
            since = node.root.failing_since.setdefault(node, now())
            if now() > since + FAILURE_WAIT_S:
                return
            await node.root.host.clock.sleep(_RETRY_S)
            await self._reconciler.reach(node, Goal(need, AsOf(folders=now())))
        node.root.failing_since.pop(node, None)

    async def _walk(self, targets: Sequence[Target]) -> None:
        async def visit(item: Target | _Visit) -> Iterable[Target | _Visit]:
            if isinstance(item, _Visit):
                await self._reconciler.reach(item.node, item.goal)
                return [_Visit(child, item.goal) for child in item.node.children.values()]
            if not (node := await self._descend(item)):
                return ()
            if item.recursive:
                return [_Visit(node, item.goal)]
            if item.images is None:
                await self._reconciler.reach(node, item.goal)
                return ()
            passing, naming = _passing(item.as_of)
            await self._reconciler.reach(node, passing)
            if naming != passing and not await self._reconciler.knows(node, item.images):
                await self._reconciler.reach(node, naming)
            await self._reconciler.reach(
                node, replace(passing, need=replace(item.need, kinds=frozenset(), slow=frozenset())), item.images
            )
            return ()

        roots = {target.root for target in targets}
        for root in roots:
            root.count_queries(+1)
        try:
            starts: Sequence[Target | _Visit] = targets
            await fan_out(starts, visit, lambda: max(root.workers for root in roots))
        finally:
            for root in roots:
                root.count_queries(-1)
                for drive in root.drives.values():
                    drive.threads.reorder()

    async def _descend(self, target: Target) -> Node | None:
        """A folder on the way is listed again only if the next name isn't what the index says."""
        node, (passing, naming) = target.root.top, _passing(target.as_of)
        for depth, name in enumerate(target.names, 1):
            await self._reconciler.reach(node, passing)
            if found := locate.child(node, name):
                is_wanted_whole = depth == len(target.names) and target.images is None
                await self._reconciler.reach(found, naming if is_wanted_whole else passing)
            if not found or found.error:
                await self._reconciler.reach(node, naming)
            if not (found := locate.child(node, name)):
                return None
            node = found
        return node


def _passing(as_of: AsOf) -> tuple[Goal, Goal]:
    """For a folder whose files aren't wanted: one that trusts its times, and one that makes sure of its names."""
    return Goal(NAMES, replace(as_of, listing=NEVER)), Goal(NAMES, as_of)


class _Visit(NamedTuple):
    node: Node
    goal: Goal


def _as_of(now: float, target: Target, sync: Sync, hard_linked_at: float) -> Target:
    # Whoever asks for details goes to the drive about any name that they lack.
    as_of = AsOf(events=now, folders=now, listing=NEVER if target.need.details else now, changed_files=True)
    if sync == "exact":
        # An edit through a hard link raises no event here, so only the user can say that events will do.
        watched = hard_linked_at if target.root.settings.watch == "events" else now
        as_of = replace(as_of, relists=True, files=now, watched=watched)
    return target._replace(as_of=as_of)


def _as_of_waking(target: Target) -> Target:
    """The events and polls that `none` relies on were put off while the root was idle."""
    woke_at = target.root.idleness.woke_at
    return target._replace(as_of=AsOf(events=woke_at, folders=woke_at))


def _lacking(target: Target, *, whole_folders: bool) -> list[Node]:
    """`whole_folders` also counts unread images beside those that a target names."""
    ancestors, folders = target.trail()
    need = target.need if whole_folders or target.images is None else NAMES
    return [node for node in ancestors if NAMES.is_lacking(node)] + [node for node in folders if need.is_lacking(node)]


def _require_online(nodes: Iterable[Node]) -> None:
    for node in nodes:
        if cause := node.why_offline:
            raise Unavailable("offline", cause)


def _still_working(targets: Sequence[Target]) -> str:
    pending = sum(root.totals["pending"] or root.totals["lacking"] for root in {target.root for target in targets})
    work = f"Still indexing, with {counted(pending, 'file')} to read" if pending else "Still checking the drive"
    return f"{work}. Ask again with this sync_id, or with a longer timeout."
