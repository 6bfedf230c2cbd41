"""The live state of one folder. Only the event loop touches it.

A dataset may have 100,000 folders, so what few of them need is made only when it is needed.
"""

import asyncio
import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from dsindex.kinds import KINDS
from dsindex.model import NOTHING, Folder, Identity, Kind, Lack, State

from .drive import Drive
from .drive.failures import Shortage, is_shortage
from .drive.file_systems import FileSystem
from .drive.inspector import Away
from .drive.mounts import Mount

if TYPE_CHECKING:
    from .root import Root

NEVER = -math.inf
# Past this many dirty names in one folder, listing it is cheaper than remembering them.
_MAX_DIRTY_NAMES = 100_000
_R = TypeVar("_R")
_LOCKS: "WeakValueDictionary[Node, asyncio.Lock]" = WeakValueDictionary()


class Group(NamedTuple):
    """The files of a folder that are swept together. A linked file can change with no event here."""

    kind: int
    is_linked: bool


GROUPS = [Group(int(kind), is_linked) for kind in (*KINDS, Kind.LINK) for is_linked in (False, True)]


@dataclass
class Sweep:
    """A stat of a folder's files that is under way. It will show every change finished before `as_of`."""

    groups: list[Group]
    as_of: float
    background: bool
    after: str | None = ""  # None once its last page has been begun
    left: list[str] = field(default_factory=list)  # of a page that a query cut short


@dataclass(slots=True)
class Freshness:
    """When a folder's names, and when its files, were last compared with the drive.

    `checked_at = t` means that the stored names show every change finished before t, and `swept_at` says the same
    of files. That is what lets any number of callers share one piece of work.
    """

    watched: bool = False
    # Nothing learnt before this counts: events were lost, the watch is new, or the drive was away.
    rescan_since: float = 0.0
    queued_rescan: float = NEVER  # the latest `rescan_since` that the backlog has dealt with
    checked_at: float = NEVER
    listed_at: float = NEVER  # as `checked_at`, but by a listing and not by the folder's times
    retried_at: float = NEVER
    merged: tuple[int, int] | None = None  # the digest of a listing, and the folder's version when it matched that
    changed_at: float = NEVER
    all_swept_at: float = NEVER
    _swept_later: Mapping[Group, float] = field(default_factory=lambda: NOTHING)
    sweep: Sweep | None = None
    read_after: Mapping[object, str] = field(default_factory=lambda: NOTHING)

    def swept_at(self, group: Group) -> float:
        return self._swept_later.get(group, self.all_swept_at)

    def note_swept(self, groups: Collection[Group], as_of: float) -> None:
        times = {group: max(self.swept_at(group), as_of if group in groups else NEVER) for group in GROUPS}
        self.all_swept_at = min(times.values())
        self._swept_later = {group: at for group, at in times.items() if at > self.all_swept_at} or NOTHING

    def note_read(self, what: object, after: str) -> None:
        """Where to go on reading new files. An empty name is the beginning."""
        self.read_after = {key: name for key, name in {**self.read_after, what: after}.items() if name} or NOTHING


@dataclass
class Marks:
    """The names in a folder that events pointed at, oldest first; and the oldest of those being looked at right now."""

    names: dict[str, float] = field(default_factory=dict)
    cleaning_since: float = math.inf

    @property
    def oldest(self) -> float:
        return min(self.cleaning_since, next(iter(self.names.values()), math.inf))


@dataclass(slots=True)
class Health:
    """For a mount boundary: which folder was accepted as this dataset, or why none is."""

    identity: Identity | None = None
    outage: str | None = None
    probed_at: float = NEVER
    volume: int | None = None
    mount_changes: int = -1  # `Mounts.changes` when it was last made sure of


@dataclass(eq=False, slots=True)
class Node(Folder):
    """A folder's place in the tree. `root` and `mounted_on` are set while some root serves it."""

    parent: "Node | None" = None
    children: Mapping[str, "Node"] = field(default_factory=lambda: NOTHING)
    root: "Root" = field(init=False)
    mounted_on: Mount = field(init=False)
    served: bool = False
    waiters: int = 0
    freshness: Freshness = field(default_factory=Freshness)
    _health: Health | None = None
    # How often its shards may have changed, and how many of those times have been dealt with.
    shard_changes: int = 0
    shard_changes_read: int | None = None
    # For each set of Lacks, how many rows were left after a try that mended none.
    out_of_reach: Mapping[int, int] = field(default_factory=lambda: NOTHING)
    offline_links: dict[str, Away] | None = None  # its links to files whose drive can't be reached

    @property
    def health(self) -> Health:
        self._health = self._health or Health()
        return self._health

    @property
    def outage(self) -> str | None:
        return self._health.outage if self._health else None

    @property
    def lock(self) -> asyncio.Lock:
        """It exists only while it is held or waited for."""
        return _LOCKS.get(self) or _LOCKS.setdefault(self, asyncio.Lock())

    @property
    def file_system(self) -> FileSystem:
        return self.mounted_on.file_system

    @property
    def is_listed(self) -> bool:
        return self.rules == self.root.classifier.digest

    @property
    def is_mount_boundary(self) -> bool:
        """Where a drive may begin: a root, a link, or a mount point of today or of the last listing."""
        return self.parent is None or self.is_link or self.real in (self.mounted_on.point, self.mount)

    @property
    def boundary(self) -> "Node":
        return next(node for node in self.lineage() if node.is_mount_boundary)

    @property
    def why_offline(self) -> str | None:
        if not self.root.outages:
            return None
        return next((node.outage for node in self.lineage() if node.outage), None)

    @property
    def attribute_cache_s(self) -> float:
        return 0.0 if self.freshness.watched else self.file_system.cache_s

    @property
    def drive(self) -> Drive:
        return self.root.drive(self.mounted_on)

    @property
    def ignores_case(self) -> bool:
        found = self.drive.ignores_case
        return self.file_system.presumably_ignores_case if found is None else found

    def is_urgent(self) -> bool:
        return self.waiters > 0

    async def on_drive(self, operation: str, function: Callable[[], _R], *, urgent: bool = False) -> _R:
        """A check of a mount boundary is `urgent`: a query in any folder below it may be waiting for that."""
        self.root.operations[operation] += 1
        try:
            return await self.drive.threads.run(function, lambda: urgent or self.is_urgent(), operation)
        except OSError as error:
            if is_shortage(error):
                raise Shortage(error) from error
            raise

    def why_links_offline(self, kinds: Collection[int], names: Collection[str] | None = None) -> str | None:
        """Why some of its linked files of those kinds, or with those names, can't be checked."""
        for name, away in (self.offline_links or {}).items():
            if away.kind in kinds and (names is None or name in names):
                return (
                    f"{os.path.join(self.path, name)} links to a drive that is offline: {away.cause}. "
                    "What is known of it is kept. If the drive is gone for good, remove the links to it."
                )
        return None

    def set_link_offline(self, name: str, away: Away | None) -> None:
        """None says that the name is gone, or can be reached again."""
        if away:
            self.offline_links = self.offline_links or {}
            self.offline_links[name] = away
            self.root.offline_links.add(self)
        elif self.offline_links and self.offline_links.pop(name, None) and not self.offline_links:
            self.root.offline_links.discard(self)
            self.out_of_reach = NOTHING

    def adopt(self, name: str, child: "Node") -> None:
        children = self.children if isinstance(self.children, dict) else {}
        child.parent, children[name], self.children = self, child, children

    def leave_parent(self) -> None:
        if self.parent and isinstance(siblings := self.parent.children, dict):
            siblings.pop(os.path.basename(self.path), None)
        self.parent = None

    def lineage(self) -> Iterator["Node"]:
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def subtree(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.children.values()

    def totals(self) -> Counter[str]:
        """This folder's share of its root's counts."""
        totals = Counter({"folders": 1, "unlisted": not (self.is_listed or self.error), "unreadable": bool(self.error)})
        totals["incomplete"] = bool(self.error) or any(key.state == State.FAILED for key in self.tally)
        totals["lacking"] = self.lacking(Lack.END)
        for (kind, state, _), count in self.tally.items():
            if state in (State.NAMED, State.UNREAD):
                totals["pending"] += count
            elif state == State.PUT_OFF:
                totals["put_off"] += count
            elif state != State.READ and kind != Kind.LINK:
                totals["unreadable"] += count
            if kind in KINDS and (KINDS[kind].counts_broken or state in (State.READ, State.NAMED, State.PUT_OFF)):
                totals[KINDS[kind].name] += count
        return totals

    def mark_dirty(self, name: str, *, settled: bool = True) -> None:
        """`settled` is false while the writer still has the file open."""
        names = self.root.dirty.setdefault(self, Marks()).names
        names.setdefault(name, self.root.now())
        if len(names) > _MAX_DIRTY_NAMES:
            names.clear()
            self.request_rescan(below=False)
        self.root.has_events.set()
        if settled:
            self.root.settled.set()

    def request_rescan(self, *, below: bool = True) -> None:
        """Stop trusting what is known, and queue a look."""
        now = self.root.now()
        for node in self.subtree() if below else [self]:
            node.freshness.rescan_since, node.out_of_reach = now, NOTHING
            node.shard_changes += 1
        self.root.fell_behind(self)

    def set_error(self, error: str | None) -> None:
        self.root.totals.subtract(self.totals())
        self.error, self.out_of_reach = error, self.out_of_reach if error else NOTHING
        self.root.totals.update(self.totals())
