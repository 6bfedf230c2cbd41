"""Take a folder to a goal, one short step at a time.

Events, polls, start-up and queries all end here, so a lost event delays an update but cannot leave the
index wrong for good. A folder's lock is held for one step, which lets a query cut in on long work and
benefit from whatever anyone else has done.
"""

import math
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import islice
from operator import attrgetter

from dsindex.model import File, Kind, Link, State, Unavailable
from dsindex.store import files

from . import health, listing
from .cluster import Cluster
from .disk import Inspector, Verdict
from .goal import INSPECTED, Goal, Step
from .ledger import Ledger
from .shards import ShardIndexer
from .tree import NEVER, Node, Root, Sweep

_NAMES_PER_STEP = 1000
_OPENED = {int(Kind.IMAGE), int(Kind.CAPTION), int(Kind.CACHE)}
_DENIED, _HARD = int(State.DENIED), int(Link.HARD)


class Reconciler:
    """`hard_linked_at` is when a new hard link last turned up. Its other names may be anywhere, unmarked."""

    def __init__(self, ledger: Ledger, cluster: Cluster | None) -> None:
        self._ledger, self._db, self._cluster = ledger, ledger.db, cluster
        self._shard_readers: dict[Root, ShardIndexer] = {}
        self.hard_linked_at = 0.0
        self._started_ns = time.time_ns()
        self._steps: dict[Step, Callable[[Node, Goal], Awaitable[None]]] = {
            Step.PROBE: lambda node, goal: health.probe(self._db, node, fresh=not goal.background),
            Step.CHECK: self._check,
            Step.CLEAN: self._clean,
            Step.SWEEP: self._sweep,
            Step.READ: self._read,
        }

    async def reach(self, node: Node, goal: Goal, names: Sequence[str] = ()) -> None:
        """Take every step. `names` are files to bring up to the goal, whatever its kinds."""
        urgent = not goal.background
        node.waiters += urgent
        try:
            if urgent and node.served and node.lock.locked():
                node.drive.reorder()
            while await self.step(node, goal):
                pass
            for start in range(0, len(names), _NAMES_PER_STEP):
                async with _turn(node):
                    await self._named(node, goal, names[start : start + _NAMES_PER_STEP])
            if goal.lacks_shards(node):
                await self._read_shards(node)
        finally:
            node.waiters -= urgent

    async def step(self, node: Node, goal: Goal) -> bool:
        """Take the next step, unless someone else just has. False if there was none to take."""
        if not goal.next_step(node):
            return False
        async with _turn(node):
            if step := goal.next_step(node):
                await self._steps[step](node, goal)
        return True

    async def unread(self, node: Node, goal: Goal, names: Sequence[str]) -> list[File]:
        """The images among `names` that fall short of the goal."""
        return [
            file
            for file in set((await files.find(self._db, node.id, names)).values())
            if file.kind == Kind.IMAGE
            and (
                file.state in goal.unread_states
                or node.swept_at.get((file.kind, file.link > 0), NEVER) < goal.file_need(node, file.link > 0)
            )
        ]

    async def _check(self, node: Node, goal: Goal) -> None:
        started = time.monotonic()
        try:
            await listing.check(self._ledger, node, goal)
        except OSError:
            node.checked_at = started
            raise

    async def _clean(self, node: Node, goal: Goal) -> None:
        marks = iter(node.dirty.items())
        taken = dict(islice(marks, node.drive.page_size("read")))
        node.dirty, node.cleaning_since = dict(marks), min(taken.values())
        try:
            known = await files.named(self._db, node.id, list(taken), content=True)
            rows = [known.get(name) or File(name, Kind.OTHER) for name in taken]
            await self._inspect(node, goal, rows, "read", fresh=not node.watched)
            if len({name.casefold() for name in taken}) < len(taken) and not node.mounted_on.has_stable_inodes:
                node.doubt(below=False)  # where case is ignored, a renamed file still answers to its old name
        except Unavailable:
            node.dirty = taken | {name: at for name, at in node.dirty.items() if name not in taken}
            raise
        finally:
            node.cleaning_since = math.inf

    async def _sweep(self, node: Node, goal: Goal) -> None:
        now, groups, sweep = time.monotonic(), goal.unswept(node), node.sweep
        need = max(goal.file_need(node, linked) for _, linked in groups)
        # Finish another caller's sweep before starting one, or a stream of callers would finish none.
        if sweep is None or (sweep.background and not goal.background):
            cached = now - node.attribute_cache_s
            sweep = node.sweep = Sweep(groups, now if cached < need else cached, goal.background)
        rows, limit = [], node.drive.page_size("stat")
        if any(state in INSPECTED and (kind, linked) in sweep.groups for kind, state, linked in node.tally):
            rows = await files.page(self._db, node.id, sweep.after, limit, states=INSPECTED, groups=sweep.groups)
            await self._inspect(node, goal, rows, "stat", fresh=now - node.attribute_cache_s < sweep.vouches_for)
        if len(rows) == limit:
            sweep.after = rows[-1].name
        else:
            node.sweep = None
            for group in sweep.groups:
                node.swept_at[group] = max(node.swept_at.get(group, NEVER), sweep.vouches_for)

    async def _read(self, node: Node, goal: Goal) -> None:
        key = goal.kinds, goal.headers
        limit = self._cluster.page_size if self._cluster and self._cluster.is_up else node.drive.page_size("read")
        after = node.read_after.pop(key, "")
        kinds = {*goal.kinds, Kind.LINK}
        rows = await files.page(self._db, node.id, after, limit, kinds=kinds, states=goal.unread_states, content=True)
        # These files were passed over by the sweeps, on the promise that they would be looked at afterwards.
        promised = max(node.swept_at.values(), default=NEVER)
        fresh = time.monotonic() - node.attribute_cache_s < promised
        await self._inspect(node, goal, rows, "read", fresh=fresh, cluster=self._cluster)
        if len(rows) == limit:
            node.read_after[key] = rows[-1].name

    async def _named(self, node: Node, goal: Goal, names: Sequence[str]) -> None:
        if not node.served or node.why_offline:
            return
        rows = await self.unread(node, goal, names)
        await self._inspect(node, goal, rows, "read", fresh=goal.folders_since > NEVER and not node.watched)

    async def _inspect(
        self, node: Node, goal: Goal, rows: list[File], purpose: str, *, fresh: bool, cluster: Cluster | None = None
    ) -> None:
        """Compare rows with the disk, in inode order to spare a spinning one its seeks, and store the difference."""
        root, mount = node.root, node.mounted_on
        rows = sorted(rows, key=attrgetter("inode"))
        inspector = Inspector(
            os.path.join(node.path, ""),
            root.rules,
            fresh and not mount.is_local,
            not goal.background,
            mount.has_stable_inodes,
        )
        results = await cluster.map(inspector, rows) if cluster else None
        results = results or await node.drive.map(inspector, rows, node.is_urgent, purpose)
        put, gone, failure = [], [], None
        for old, new in zip(rows, results, strict=True):
            if isinstance(new, File):
                put.append(new)
                if new.link == _HARD and self._is_new_link(old, new):
                    self.hard_linked_at = time.monotonic()
            elif isinstance(new, OSError):
                failure = new
                if old.state in (State.NAMED, State.UNREAD) and old.kind != Kind.OTHER:
                    put.append(File(old.name, old.kind, _DENIED, old.link, error=f"it can't be read ({new.strerror})"))
            elif new is Verdict.GONE and not listing.is_lost_drive(node, old.name):
                gone.append(old.name)
        root.operations["stat"] += len(rows)
        root.operations["open"] += sum(file.kind in _OPENED for file in put)
        root.files_read += len(put)
        if gone or failure or any(file.state == _DENIED for file in put):
            await health.confirm(node)
        if put or gone:
            await self._ledger.write(node, sorted(put), gone)
        if failure:
            health.report_unreadable(node, failure)

    def _is_new_link(self, old: File, new: File) -> bool:
        """Linking moves the ctime. Links older than this process are found by its first sweep."""
        return (old.link, old.inode) != (new.link, new.inode) and (new.ctime_ns or 0) >= self._started_ns

    async def _read_shards(self, node: Node) -> None:
        """Outside the folder's lock and the drive's threads, so that big shards never delay images."""
        if not node.served:
            return
        changes = node.shard_changes
        if node.root not in self._shard_readers:
            self._shard_readers[node.root] = ShardIndexer(self._db)
        reader = self._shard_readers[node.root]
        try:
            if not node.why_offline:
                await reader.refresh(node)
            elif not await reader.is_current(node):
                return
        except OSError as error:
            await health.blame(node, error)
        node.shard_changes_read = max(node.shard_changes_read, changes)


@asynccontextmanager
async def _turn(node: Node) -> AsyncIterator[None]:
    """Hold the folder's lock for one step, and turn a failing drive into state instead of an exception."""
    async with node.lock:
        try:
            yield
        except health.Interrupted:
            pass
        except OSError as error:
            await health.blame(node, error)
