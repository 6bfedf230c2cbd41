"""What a caller wants to be true of a folder, and the next step towards it.

Queries, events, polls and the first index differ only in their goals. The steps are the same.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum

from dsindex.formats import video
from dsindex.kinds import KINDS
from dsindex.model import Kind, Lack, State

from .drive.file_systems import Fresh
from .node import GROUPS, NEVER, Group, Node

INSPECTED = (State.READ, State.BAD, State.OVERSIZE, State.DENIED, State.FAILED, State.PUT_OFF)
_LINK, _NAMED, _UNREAD = int(Kind.LINK), int(State.NAMED), int(State.UNREAD)
_LISTED_NAMES_PER_STAT = 10  # So many names of a listing are taken to cost as much as one stat.


class Step(Enum):
    PROBE = "make sure that the drive is there, and is the same dataset"
    CHECK = "stat the folder, and list it if it has changed or if its times are no proof"
    CLEAN = "look at the names that events pointed at"
    SWEEP = "stat a page of known files, and read those that changed"
    RETRY = "try again the files that failed, or whose drive was away"
    READ = "read a page of new files"


@dataclass(frozen=True)
class Goal:
    """The folder is listed and its files of `kinds` are read. The times ask for more than that.

    For a watched folder, events stand in for `folders_since` and `files_since`, and it is enough that it
    was looked at since `watched_since`. `changed_files` sweeps a folder whose listing has changed.
    `listed_since` asks for a listing where the drive's folder times are no proof, or with `relists` on any drive.
    A `background` goal yields the drive to others, and accepts the kernel's cached attributes.
    `shards` and `long_videos` ask for what is read in the slow lane.
    Files whose rows lack any of `wants` are read again. `details` is for a caller who wants each file's stat.
    """

    kinds: frozenset[int] = frozenset()
    headers: bool = True
    shards: bool = False
    long_videos: bool = False
    details: bool = False
    wants: Lack = Lack.NOTHING
    events_before: float = NEVER
    folders_since: float = NEVER
    listed_since: float = NEVER
    relists: bool = False
    files_since: float = NEVER
    watched_since: float = 0.0
    changed_files: bool = False
    background: bool = False

    def next_step(self, node: Node) -> Step | None:
        if not node.served or (node.parent and node.parent.why_offline):
            return None
        freshness = node.freshness
        if node.is_anchor and (node.health.probed_at < self.folders_since or not (node.health.identity or node.outage)):
            return Step.PROBE
        if node.outage:
            return None
        if not (node.is_listed or node.error) or freshness.checked_at < self.folder_need(node):
            return Step.CHECK
        if freshness.listed_at < self.listing_need(node):
            return Step.CHECK
        if (marks := node.root.dirty.get(node)) and marks.oldest <= self.events_before:
            return Step.CLEAN
        if freshness.retried_at < self.folders_since and (node.stranded or node.has_failed_files):
            return Step.RETRY
        if self.unswept(node):
            return Step.SWEEP
        return Step.READ if self._has_unread(node) else None

    def is_lacking(self, node: Node) -> bool:
        """Whether an answer from the store, however old, would be incomplete."""
        # While the drive is away, a listing made under other settings is the best there is.
        has_names = node.is_listed or node.error or (node.rules and node.why_offline)
        return not has_names or self._has_unread(node) or self.lacks_long_reads(node)

    def lacks_long_reads(self, node: Node) -> bool:
        return self.lacks_long_videos(node) or self.lacks_shards(node) or self.lacks_facts(node)

    def lacks_long_videos(self, node: Node) -> bool:
        return self.long_videos and video.HAS_READER and node.count((Kind.VIDEO,), (State.PUT_OFF,)) > 0

    def lacks_facts(self, node: Node) -> bool:
        """While they can't be had, as when the drive is away, an answer does without them."""
        if not node.lacks or node.why_offline:
            return False
        return node.lacking(self.wants) not in (0, node.out_of_reach.get(self.wants))

    def lacks_shards(self, node: Node) -> bool:
        if not self.shards:
            return False
        read = node.shard_changes_read
        return node.count((Kind.SHARD,)) > 0 if read is None else read < node.shard_changes

    @property
    def unread_states(self) -> tuple[int, ...]:
        return (_NAMED, _UNREAD) if self.headers else (_UNREAD,)

    def _has_unread(self, node: Node) -> bool:
        if not node.root.totals["pending"]:
            return False
        states = self.unread_states
        return any(state in states and (kind in self.kinds or kind == _LINK) for kind, state, _ in node.tally)

    def folder_need(self, node: Node) -> float:
        if self.folders_since == NEVER:
            return NEVER
        since = self.watched_since if node.freshness.watched and not node.error else self.folders_since
        return max(since, node.freshness.doubted_at) - self.slack_s(node)

    def listing_need(self, node: Node) -> float:
        watched = node.freshness.watched
        listed_since = self.files_since if self._sweeps_by_listing(node) else self.listed_since
        if listed_since == NEVER or (node.file_system.has_folder_times and (watched or not self.relists)):
            return NEVER
        since = listed_since if not watched else self.watched_since if self.background else NEVER
        return max(since, node.freshness.doubted_at) - self.slack_s(node)

    def _sweeps_by_listing(self, node: Node) -> bool:
        """Whether a listing that nobody has asked for is the cheaper way to `files_since`."""
        is_free_to = self.details and node.file_system.fresh is Fresh.LISTING
        return is_free_to and node.count(self.kinds) * _LISTED_NAMES_PER_STAT > sum(node.tally.values())

    def file_need(self, node: Node, linked: bool) -> float:
        need = node.freshness.changed_at if self.changed_files else NEVER
        if self.files_since > NEVER:
            since = self.watched_since if node.freshness.watched and not linked else self.files_since
            need = max(need, since, node.freshness.doubted_at)
        return need - self.slack_s(node)

    def unswept(self, node: Node) -> list[Group]:
        if self.files_since == NEVER and not self.changed_files:
            return []
        needs = {is_linked: self.file_need(node, is_linked) for is_linked in (False, True)}
        wanted = (group for group in GROUPS if group.kind in self.kinds or group.kind == _LINK)
        return [group for group in wanted if node.freshness.swept_at(group) < needs[group.is_linked]]

    def slack_s(self, node: Node) -> float:
        """How much older than asked for an answer may be."""
        return node.attribute_cache_s if self.background else 0.0


# What must have been read before a query is answered.
NAMES = Goal()
SIZES = Goal(frozenset({Kind.IMAGE}), headers=False)
HEADERS = Goal(frozenset({Kind.IMAGE}))
CAPTIONS = Goal(frozenset({Kind.CAPTION}))
SHARDS = Goal(frozenset({Kind.SHARD}), shards=True)
VIDEOS = Goal(frozenset({Kind.VIDEO}), long_videos=True, wants=Lack.FRAMES if video.HAS_READER else Lack.NOTHING)
EVERYTHING = Goal(frozenset(KINDS), shards=True, long_videos=True, wants=VIDEOS.wants)
SHORT_LACKS = Lack.DETAILS | Lack.TRAITS | Lack.END | Lack.PNG_END  # those that need no slow lane


def for_sizes(with_orientation: bool, shards: bool = False) -> Goal:
    """Only the file tells an image's orientation, where a cache's name would tell its size."""
    kinds = SIZES.kinds | SHARDS.kinds if shards else SIZES.kinds
    return Goal(
        kinds, headers=with_orientation, shards=shards, wants=Lack.PNG_END if with_orientation else Lack.NOTHING
    )


def for_sizes_of(paths: Iterable[str], turn: bool) -> Goal:
    goal = for_sizes(turn)
    return replace(goal, kinds=goal.kinds | VIDEOS.kinds, long_videos=True) if any(map(video.is_video, paths)) else goal
