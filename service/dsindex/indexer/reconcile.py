"""Take a folder to a goal, one short step at a time.

Events, polls, start-up and queries all end here, so a lost event delays an update but cannot leave the
index wrong for good. A folder's lock is held for one step, which lets a query cut in on long work and
benefit from whatever anyone else has done.
"""

import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import islice

from dsindex.errors import Unavailable
from dsindex.formats import video
from dsindex.model import File, Kind, Lack, State
from dsindex.store import files
from dsindex.store.database import Database

from . import health, listing, long_videos, slow_lane
from .drive import Work
from .drive.comparing import Known
from .drive.file_systems import Inodes
from .drive.inspector import SETTLED
from .folder_tree import FolderTree
from .goal import INSPECTED, Goal, Step
from .inspection import Inspections
from .node import GROUPS, NEVER, Group, Node, Sweep
from .shards import ShardIndexer

_NAMES_PER_STEP = 1000


class Reconciler:
    def __init__(self, tree: FolderTree) -> None:
        self._tree, self._db, self._shards = tree, tree.db, ShardIndexer(tree.db)
        self.inspections = Inspections(tree)
        self._inspect = self.inspections.run
        self._steps: dict[Step, Callable[[Node, Goal], Awaitable[None]]] = {
            Step.PROBE: lambda node, goal: health.probe(self._db, node, fresh=not goal.background),
            Step.CHECK: self._check,
            Step.CLEAN: self._clean,
            Step.SWEEP: self._sweep,
            Step.RETRY: self._retry,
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
                async with _locked(self._db, node):
                    await self._named(node, goal, names[start : start + _NAMES_PER_STEP])
            if not names and goal.need.lacks_facts(node):
                await self._read_again(node, goal)
            if goal.need.lacks_long_videos(node):
                async for rows in files.pages(self._db, node.id, kinds=(Kind.VIDEO,), states=(State.PUT_OFF,)):
                    await self._read_long(node, goal, rows)
            elif names and video.HAS_READER and node.unread_videos:
                await self._read_long(node, goal, list((await files.find(self._db, node, names)).values()))
            if goal.need.lacks_shards(node):
                await self._read_shards(node)
        finally:
            node.waiters -= urgent

    async def step(self, node: Node, goal: Goal) -> bool:
        """Take the next step, unless someone else just has. False if there was none to take."""
        if not goal.next_step(node):
            return False
        async with _locked(self._db, node):
            if step := goal.next_step(node):
                await self._steps[step](node, goal)
        return True

    async def knows(self, node: Node, names: Sequence[str]) -> bool:
        return len(await files.find(self._db, node, names)) == len(set(names))

    async def unread(self, node: Node, goal: Goal, names: Sequence[str]) -> list[File]:
        """The images and videos among `names` that fall short of the goal."""

        def falls_short(file: File) -> bool:
            swept_at = node.freshness.swept_at(Group(file.kind, file.link > 0))
            is_unread = file.state in goal.need.unread_states or (file.state == State.PUT_OFF and video.HAS_READER)
            is_unread |= bool(file.lacks & goal.need.wants) and not node.why_offline
            return is_unread or swept_at < goal.file_need(node, file.link > 0)

        found = set((await files.find(self._db, node, names)).values())
        return [file for file in found if file.kind in (Kind.IMAGE, Kind.VIDEO) and falls_short(file)]

    async def _check(self, node: Node, goal: Goal) -> None:
        started = node.root.now()
        try:
            await listing.check(self._tree, node, goal)
        except OSError as error:
            await health.blame(self._db, node, error)
            # The folder's own error meets this goal, and no later one. A drive's error says nothing of the folder.
            if not node.why_offline:
                node.freshness.checked_at = node.freshness.listed_at = started - goal.slack_s(node)

    async def _clean(self, node: Node, goal: Goal) -> None:
        marks, is_watched = node.root.dirty[node], node.freshness.watched
        names = iter(marks.names.items())
        taken = dict(islice(names, node.drive.page_size(Work.NAMED_FILES)))
        marks.names, marks.cleaning_since = dict(names), min(taken.values())
        try:
            known = await files.named(self._db, node.id, list(taken), content=True)
            rows = [known.get(name) or File(name, Kind.OTHER) for name in taken]
            if node.file_system.inodes is Inodes.ARBITRARY and not node.file_system.has_ctime:
                rows = [row._replace(ctime_ns=None) for row in rows]  # the event is all the evidence there may be
            events_ns = {} if node.file_system.has_ctime else _on_the_wall_clock(taken, node.root.now())
            await self._inspect(node, goal, rows, Work.NAMED_FILES, fresh=not is_watched, events_ns=events_ns)
            if len({name.casefold() for name in taken}) < len(taken) and node.file_system.may_ignore_case:
                node.request_rescan(below=False)  # where case is ignored, a renamed file still answers to its old name
        except Unavailable:
            marks.names = taken | {name: at for name, at in marks.names.items() if name not in taken}
            raise
        finally:
            marks.cleaning_since = math.inf

    async def _sweep(self, node: Node, goal: Goal) -> None:
        freshness, now, groups = node.freshness, node.root.now(), goal.unswept(node)
        sweep, cached_since = freshness.sweep, now - node.attribute_cache_s
        # Finish another caller's sweep before starting one, or a stream of callers would finish none.
        if sweep is None or (sweep.background and not goal.background):
            need = max(goal.file_need(node, group.is_linked) for group in groups)
            sweep = freshness.sweep = Sweep(groups, now if cached_since < need else cached_since, goal.background)
        rows, after, is_fresh, left = list[File](), sweep.after, cached_since < sweep.as_of, []
        if sweep.left:
            rows = list((await files.named(self._db, node.id, sweep.left)).values())
        elif not any(key.state in INSPECTED and Group(key.kind, key.is_linked) in sweep.groups for key in node.tally):
            after = None
        elif goal.background:  # It goes file by file, so that it can stop for a query.
            limit = node.drive.page_size(Work.KNOWN_FILES)
            rows = await files.page(self._db, node.id, after or "", limit, states=INSPECTED, groups=sweep.groups)
            after = rows[-1].name if len(rows) == limit else None
        else:
            rows, after = await self._in_doubt(node, goal, sweep, is_fresh)
        if rows:
            left = await self._inspect(node, goal, rows, Work.KNOWN_FILES, fresh=is_fresh, yields=goal.background)
        sweep.after, sweep.left = after, [file.name for file in left]
        if sweep.after is None and not sweep.left:
            freshness.sweep = None
            freshness.note_swept(sweep.groups, sweep.as_of)

    async def _in_doubt(self, node: Node, goal: Goal, sweep: Sweep, fresh: bool) -> tuple[list[File], str | None]:
        """Those of the sweep's next page that a stat doesn't show to be the same, and where the page after starts."""
        columns, names, after = await files.signatures(
            self._db, node.id, sweep.after or "", node.drive.page_size(Work.COMPARED),
            states=INSPECTED, groups=sweep.groups, settled=SETTLED, wants=goal.need.wants & ~Lack.FRAMES,
        )  # fmt: skip
        if (known := Known._make(columns)).names:
            await node.drive.handles.outwait(known.inodes)
            differing = await node.drive.differing(node.path, node.file_system, known, node.is_urgent, fresh=fresh)
            node.root.operations["stat"] += len(known.names)
            names += differing
        return list((await files.named(self._db, node.id, names)).values()), after

    async def _read(self, node: Node, goal: Goal) -> None:
        freshness, key, limit = (
            node.freshness,
            (goal.need.kinds, goal.need.headers),
            node.drive.page_size(Work.NEW_FILES),
        )
        after, kinds = freshness.read_after.get(key, ""), {*goal.need.kinds, Kind.LINK}
        freshness.note_read(key, "")
        rows = await files.page(
            self._db, node.id, after, limit, kinds=kinds, states=goal.need.unread_states, content=True
        )
        # These files were passed over by the sweeps, on the promise that they would be looked at afterwards.
        promised = max(map(freshness.swept_at, GROUPS))
        is_fresh = node.root.now() - node.attribute_cache_s < promised
        if await self._inspect(node, goal, rows, Work.NEW_FILES, fresh=is_fresh, yields=goal.background):
            freshness.note_read(key, after)
        elif len(rows) == limit:
            freshness.note_read(key, rows[-1].name)

    async def _named(self, node: Node, goal: Goal, names: Sequence[str]) -> None:
        if node.served and not node.why_offline:
            fresh = goal.as_of.folders > NEVER and not node.freshness.watched
            await self._inspect(node, goal, await self.unread(node, goal, names), Work.NAMED_FILES, fresh=fresh)

    async def _read_again(self, node: Node, goal: Goal) -> None:
        """Go once through the files whose rows lack what the goal wants."""
        after: str | None = ""
        version = node.version
        while after is not None and node.served and not node.why_offline:
            rows: list[File] = []
            async with _locked(self._db, node):
                start, after, limit = after, None, node.drive.page_size(Work.NEW_FILES)
                rows = await files.page(self._db, node.id, start, limit, lacking=goal.need.wants)
                short = [row for row in rows if row.kind != Kind.VIDEO]
                if await self._inspect(node, goal, short, Work.NEW_FILES, fresh=False, yields=goal.background):
                    after = start
                elif len(rows) == limit:
                    after = rows[-1].name
            await self._read_long(node, goal, rows)
        if node.version == version and not node.why_offline:
            node.out_of_reach = {**node.out_of_reach, goal.need.wants: node.lacking(goal.need.wants)}

    async def _retry(self, node: Node, goal: Goal) -> None:
        started = node.root.now()
        async for rows in files.pages(self._db, node.id, states=(State.FAILED,)):
            await self._inspect(node, goal, rows, Work.NAMED_FILES, fresh=True)
        if offline_links := await files.named(self._db, node.id, list(node.offline_links or ())):
            await self._inspect(node, goal, list(offline_links.values()), Work.NAMED_FILES, fresh=True)
        if node.has_failed_shards:
            node.shard_changes += 1
            node.root.fell_behind(node)
        node.freshness.retried_at = started

    async def _read_long(self, node: Node, goal: Goal, rows: list[File]) -> None:
        """The read holds no lock of the folder's, so its result counts only if the row has stayed the same."""

        async def is_current(row: File) -> bool:
            is_there = node.served and not node.why_offline
            return is_there and (await files.named(self._db, node.id, [row.name])).get(row.name) == row

        for row in (row for row in rows if row.state == State.PUT_OFF or row.lacks & goal.need.wants & Lack.FRAMES):
            async with slow_lane.lock(node, row.name):
                if await is_current(row):
                    found = {row.name: await long_videos.read(node, row)}
                    async with _locked(self._db, node):
                        if await is_current(row):
                            await self._inspect(node, goal, [row], Work.NAMED_FILES, fresh=True, read_whole=found)

    async def _read_shards(self, node: Node) -> None:
        """Outside the folder's lock and the drive's threads, so that big shards never delay images."""
        if not node.served:
            return
        seen_before = node.shard_changes
        try:
            if not node.why_offline:
                await self._shards.refresh(node)
            elif not await self._shards.is_current(node):
                return
        except OSError as error:
            await health.blame(self._db, node, error)
        node.shard_changes_read = max(node.shard_changes_read or 0, seen_before)


def _on_the_wall_clock(times: Mapping[str, float], now: float) -> dict[str, int]:
    now_ns = time.time_ns()
    return {name: now_ns - int((now - at) * 1e9) for name, at in times.items()}


@asynccontextmanager
async def _locked(db: Database, node: Node) -> AsyncIterator[None]:
    """Hold the folder's lock for one step, and turn a failing drive into state instead of an exception."""
    async with node.lock:
        try:
            yield
        except health.Interrupted:
            pass
        except OSError as error:
            await health.blame(db, node, error)
