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

from dsindex.kinds import KINDS
from dsindex.model import File, Kind, Link, State, Unavailable
from dsindex.store import files

from . import health, listing
from .drive import Work
from .drive.inspector import Inspector, Verdict
from .folder_tree import FolderTree
from .goal import INSPECTED, Goal, Step
from .node import NEVER, Group, Node, Sweep
from .shards import ShardIndexer

_NAMES_PER_STEP = 1000
_OPENED = {number for number, kind in KINDS.items() if kind.read}
_DENIED, _HARD = int(State.DENIED), int(Link.HARD)


class Reconciler:
    """`hard_linked_at` is when a new hard link last turned up. Its other names may be anywhere, unmarked."""

    def __init__(self, tree: FolderTree) -> None:
        self._tree, self._db, self._shards = tree, tree.db, ShardIndexer(tree.db)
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
                node.drive.threads.reorder()
            while await self.step(node, goal):
                pass
            for start in range(0, len(names), _NAMES_PER_STEP):
                async with _turn(node):
                    await self._named(node, goal, names[start : start + _NAMES_PER_STEP])
            if goal.lacks_details(node):
                await self._add_details(node, goal)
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

        def falls_short(file: File) -> bool:
            swept_at = node.freshness.swept_at.get(Group(file.kind, file.link > 0), NEVER)
            return file.state in goal.unread_states or swept_at < goal.file_need(node, file.link > 0)

        found = set((await files.find(self._db, node.id, names)).values())
        return [file for file in found if file.kind == Kind.IMAGE and falls_short(file)]

    async def _check(self, node: Node, goal: Goal) -> None:
        started = node.root.now()
        try:
            await listing.check(self._tree, node, goal)
        except OSError:
            node.freshness.checked_at = started
            raise

    async def _clean(self, node: Node, goal: Goal) -> None:
        freshness = node.freshness
        marks = iter(freshness.dirty.items())
        taken = dict(islice(marks, node.drive.page_size(Work.NAMED_FILES)))
        freshness.dirty, freshness.cleaning_since = dict(marks), min(taken.values())
        try:
            known = await files.named(self._db, node.id, list(taken), content=True)
            rows = [known.get(name) or File(name, Kind.OTHER) for name in taken]
            await self._inspect(node, goal, rows, Work.NAMED_FILES, fresh=not freshness.watched)
            if len({name.casefold() for name in taken}) < len(taken) and not node.mounted_on.has_stable_inodes:
                node.doubt(below=False)  # where case is ignored, a renamed file still answers to its old name
        except Unavailable:
            freshness.dirty = taken | {name: at for name, at in freshness.dirty.items() if name not in taken}
            raise
        finally:
            freshness.cleaning_since = math.inf

    async def _sweep(self, node: Node, goal: Goal) -> None:
        freshness, now, groups = node.freshness, node.root.now(), goal.unswept(node)
        sweep, cached_since = freshness.sweep, now - node.attribute_cache_s
        # Finish another caller's sweep before starting one, or a stream of callers would finish none.
        if sweep is None or (sweep.background and not goal.background):
            need = max(goal.file_need(node, group.is_linked) for group in groups)
            sweep = freshness.sweep = Sweep(groups, now if cached_since < need else cached_since, goal.background)
        rows, limit = [], node.drive.page_size(Work.KNOWN_FILES)
        if any(key.state in INSPECTED and Group(key.kind, key.is_linked) in sweep.groups for key in node.tally):
            rows = await files.page(self._db, node.id, sweep.after, limit, states=INSPECTED, groups=sweep.groups)
            await self._inspect(node, goal, rows, Work.KNOWN_FILES, fresh=cached_since < sweep.as_of)
        if len(rows) == limit:
            sweep.after = rows[-1].name
        else:
            freshness.sweep = None
            for group in sweep.groups:
                freshness.swept_at[group] = max(freshness.swept_at.get(group, NEVER), sweep.as_of)

    async def _read(self, node: Node, goal: Goal) -> None:
        freshness, key, limit = node.freshness, (goal.kinds, goal.headers), node.drive.page_size(Work.NEW_FILES)
        after, kinds = freshness.read_after.pop(key, ""), {*goal.kinds, Kind.LINK}
        rows = await files.page(self._db, node.id, after, limit, kinds=kinds, states=goal.unread_states, content=True)
        # These files were passed over by the sweeps, on the promise that they would be looked at afterwards.
        promised = max(freshness.swept_at.values(), default=NEVER)
        await self._inspect(node, goal, rows, Work.NEW_FILES, fresh=node.root.now() - node.attribute_cache_s < promised)
        if len(rows) == limit:
            freshness.read_after[key] = rows[-1].name

    async def _named(self, node: Node, goal: Goal, names: Sequence[str]) -> None:
        if node.served and not node.why_offline:
            fresh = goal.folders_since > NEVER and not node.freshness.watched
            await self._inspect(node, goal, await self.unread(node, goal, names), Work.NAMED_FILES, fresh=fresh)

    async def _add_details(self, node: Node, goal: Goal) -> None:
        after: str | None = ""
        while after is not None and node.served and not node.why_offline:
            async with _turn(node):
                limit = node.drive.page_size(Work.NEW_FILES)
                rows = await files.page(
                    self._db, node.id, after, limit, kinds=goal.kinds, states=(State.READ,), lacking_details=True
                )
                after = rows[-1].name if len(rows) == limit else None
                # With no time to compare, each looks changed.
                await self._inspect(
                    node, goal, [row._replace(ctime_ns=None) for row in rows], Work.NEW_FILES, fresh=False
                )
        if not node.why_offline:
            node.detailed_kinds |= goal.kinds

    async def _inspect(self, node: Node, goal: Goal, rows: list[File], work: Work, *, fresh: bool) -> None:
        """Compare rows with the disk, in inode order to spare a spinning one its seeks, and store the difference."""
        root, mount = node.root, node.mounted_on
        rows = sorted(rows, key=attrgetter("inode"))
        inspector = Inspector(
            root.host.disk, os.path.join(node.path, ""), root.classifier, fresh=fresh and not mount.is_local,
            fresh_targets=not goal.background, stable_inodes=mount.has_stable_inodes,
        )  # fmt: skip
        results = await node.drive.inspect(inspector, rows, node.is_urgent, work)
        put, gone, failure = [], [], None
        for old, new in zip(rows, results, strict=True):
            if isinstance(new, File):
                put.append(new)
                if new.link == _HARD and self._is_new_link(old, new):
                    self.hard_linked_at = root.now()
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
            await self._tree.write(node, sorted(put), gone)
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
        seen_before = changes.seen
        try:
            if not node.why_offline:
                await self._shards.refresh(node)
            elif not await self._shards.is_current(node):
                return
        except OSError as error:
            await health.blame(node, error)
        changes.read = max(changes.read or 0, seen_before)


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
