"""Compare some of a folder's rows with their files, and store the difference.

Our own trouble is not the file's. A shortage stores nothing. An error that may pass is tried a few more times, and
is then kept as a failure to be retried, never as a verdict. A link is followed on the drive that it leads to.
"""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter

from dsindex.kinds import KINDS
from dsindex.model import Facts, File, Kind, Lack, Link, State

from . import health, listing, lookalikes
from .drive import Work
from .drive.failures import Shortage, is_shortage, is_verdict
from .drive.inspector import Away, Elsewhere, Inspector, Outcome, Verdict
from .drive.mounts import Mount
from .folder_tree import FolderTree
from .goal import Goal
from .node import Node

_PAUSES_S = (0.02, 0.2, 1.0)
_OPENED = {number for number, kind in KINDS.items() if kind.read}
_DENIED, _FAILED, _HARD = int(State.DENIED), int(State.FAILED), int(Link.HARD)
_NEVER_READ = (int(State.NAMED), int(State.UNREAD))


class Inspections:
    """`hard_linked_at` is when a new hard link last turned up. Its other names may be anywhere, unmarked."""

    def __init__(self, tree: FolderTree) -> None:
        self._tree, self._db = tree, tree.db
        self.hard_linked_at = 0.0
        self._started_ns = time.time_ns()

    async def run(
        self,
        node: Node,
        goal: Goal,
        rows: list[File],
        work: Work,
        *,
        fresh: bool,
        read_whole: Mapping[str, Facts | Exception] | None = None,
        events_ns: Mapping[str, int] | None = None,
        yields: bool = False,
    ) -> list[File]:
        """If it `yields`, it stops when a query comes to wait for the folder, and returns the rows that are left."""
        root = node.root
        inspector = Inspector(
            root.host.disk, os.path.join(node.path, ""), node.real, root.classifier, root.host.mounts.table,
            node.file_system, fresh=fresh and not node.file_system.is_local, fresh_targets=not goal.background,
            read_whole=read_whole or {}, events_ns=events_ns or {}, wants=int(goal.need.wants & ~Lack.FRAMES),
            reads_ends=Lack.END in goal.need.wants or not root.queries,
        )  # fmt: skip
        rows = sorted(rows, key=attrgetter("inode"))  # which spares a spinning disk its seeks
        await node.drive.handles.outwait(row.inode for row in rows)
        outcomes = await node.drive.inspect(inspector, rows, node.is_urgent, work, yields=yields)
        rows, left = rows[: len(outcomes)], rows[len(outcomes) :]
        root.operations["stat"] += len(rows)
        other_mount: dict[Mount, list[File]] = defaultdict(list)
        for old, new in zip(rows, outcomes, strict=True):
            if isinstance(new, Elsewhere):
                other_mount[new.mount].append(old)
        await self._settle(node, node.mounted_on, inspector, list(zip(rows, outcomes, strict=True)))
        for mount, links in other_mount.items():
            follower = replace(inspector, other_mount=mount, file_system=mount.file_system)
            await self._settle(node, mount, follower, await _look(node, mount, follower, links))
        return left

    async def _settle(self, node: Node, mount: Mount, inspector: Inspector, seen: list[tuple[File, Outcome]]) -> None:
        for pause_s in _PAUSES_S:
            if not (failed := [old for old, new in seen if _may_pass(old, new)]):
                break
            await self._store(node, mount, [(old, new) for old, new in seen if not _may_pass(old, new)])
            await health.confirm(self._db, node)
            await asyncio.sleep(pause_s)
            seen = await _look(node, mount, inspector, failed)
        await self._store(node, mount, seen)

    async def _store(self, node: Node, mount: Mount, seen: list[tuple[File, Outcome]]) -> None:
        root, opened = node.root, []
        put, gone, replaced, errors = [], [], [], []
        for old, new in seen:
            if isinstance(new, File):
                put.append(new)
                is_copied = old.state == State.UNREAD and old.size_bytes is not None and new == old._replace(state=0)
                if new.kind in _OPENED and new.size_bytes is not None and not is_copied:
                    opened.append(new.inode)
                if old.size_bytes is not None and (old.size_bytes, old.mtime_ns) != (new.size_bytes, new.mtime_ns):
                    replaced.append(old.name)
                if new.link == _HARD and self._is_new_link(old, new):
                    self.hard_linked_at = root.now()
            elif new is Verdict.GONE and not listing.is_lost_drive(node, old.name):
                gone.append(old.name)
            elif isinstance(new, OSError):
                errors.append(new)
                if old.state in _NEVER_READ and old.kind != Kind.OTHER and not is_shortage(new):
                    state = _DENIED if is_verdict(new) else _FAILED
                    put.append(File(old.name, old.kind, state, old.link, error=f"it can't be read ({new.strerror})"))
            elif isinstance(new, Away) and (old.state in _NEVER_READ or old.link != Link.SYMBOLIC):
                put.append(File(old.name, new.kind, _FAILED, Link.SYMBOLIC, error=f"its drive is away ({new.cause})"))
            if isinstance(new, Away):
                node.set_link_offline(old.name, new)
            elif node.offline_links and not isinstance(new, Elsewhere | OSError):
                node.set_link_offline(old.name, None)
        if opened:
            root.operations["open"] += len(opened)
            root.drive(mount).handles.note_closed(opened)
        root.files_read += len(put)
        failures = [error for error in errors if not is_shortage(error)]
        if gone or failures or any(file.state >= _DENIED for file in put):
            await health.confirm(self._db, node)
        await lookalikes.before_losing(self._tree, node, gone + replaced)
        if put or gone:
            await self._tree.write(node, sorted(put), gone)
        if failures:
            health.report_unreadable(node, failures[-1])
        if shortage := next(filter(is_shortage, errors), None):
            raise Shortage(shortage)

    def _is_new_link(self, old: File, new: File) -> bool:
        """Linking moves the ctime. Links older than this process are found by its first sweep."""
        return (old.link, old.inode) != (new.link, new.inode) and (new.ctime_ns or 0) >= self._started_ns


async def _look(node: Node, mount: Mount, inspector: Inspector, rows: list[File]) -> list[tuple[File, Outcome]]:
    try:
        outcomes = await node.root.drive(mount).inspect(inspector, rows, node.is_urgent, Work.NAMED_FILES)
    except TimeoutError as error:
        if not inspector.other_mount:
            raise
        kinds = (inspector.classifier.kind(node.path, row.name, is_link=True) for row in rows)
        outcomes = [Away(kind, error.strerror or "") for kind in kinds]
    return list(zip(rows, outcomes, strict=True))


def _may_pass(old: File, new: Outcome) -> bool:
    """A file that has failed before is given no pauses, so that it doesn't slow every sync."""
    if isinstance(new, OSError):
        return not (is_verdict(new) or is_shortage(new) or old.state == _FAILED)
    return isinstance(new, File) and new.state == _FAILED != old.state
