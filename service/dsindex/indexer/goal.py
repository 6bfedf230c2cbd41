"""What a caller wants to be true of a folder, and the next step towards it.

Queries, events, polls and the first index differ only in their goals. The steps are the same.
"""

from dataclasses import dataclass
from enum import Enum

from dsindex.model import Kind, State

from .drive.file_systems import Fresh
from .need import NAMES, Need
from .node import GROUPS, NEVER, Group, Node

INSPECTED = (State.READ, State.BAD, State.OVERSIZE, State.DENIED, State.FAILED, State.PUT_OFF)
_LINK = int(Kind.LINK)
_LISTED_NAMES_PER_STAT = 10  # So many names of a listing are taken to cost as much as one stat.


class Step(Enum):
    PROBE = "make sure that the drive is there, and is the same dataset"
    CHECK = "stat the folder, and list it if it has changed or if its times are no proof"
    CLEAN = "look at the names that events pointed at"
    SWEEP = "stat a page of known files, and read those that changed"
    RETRY = "try again the files that failed, or whose drive was away"
    READ = "read a page of new files"


@dataclass(frozen=True)
class AsOf:
    """How fresh what is known must be. Each time asks for every change that was finished before it.

    For a watched folder, events stand in for `folders` and `files`, and it is enough that it was looked at since
    `watched`. `listing` asks for a listing where the drive's folder times are no proof, or with `relists` on any drive.
    `changed_files` sweeps a folder whose listing has changed.
    """

    events: float = NEVER
    folders: float = NEVER
    listing: float = NEVER
    files: float = NEVER
    watched: float = 0.0
    relists: bool = False
    changed_files: bool = False


@dataclass(frozen=True)
class Goal:
    """What to read, and how fresh. A `background` goal yields the drive to others, and accepts cached attributes."""

    need: Need = NAMES
    as_of: AsOf = AsOf()
    background: bool = False

    def next_step(self, node: Node) -> Step | None:
        if not node.served or (node.parent and node.parent.why_offline):
            return None
        freshness = node.freshness
        if node.is_mount_boundary and (
            node.health.probed_at < self.as_of.folders or not (node.health.identity or node.outage)
        ):
            return Step.PROBE
        if node.outage:
            return None
        if not (node.is_listed or node.error) or freshness.checked_at < self.folder_need(node):
            return Step.CHECK
        if freshness.listed_at < self.listing_need(node):
            return Step.CHECK
        if (marks := node.root.dirty.get(node)) and marks.oldest <= self.as_of.events:
            return Step.CLEAN
        if freshness.retried_at < self.as_of.folders and (node.offline_links or node.has_failed_files):
            return Step.RETRY
        if self.unswept(node):
            return Step.SWEEP
        return Step.READ if self.need.has_unread(node) else None

    def folder_need(self, node: Node) -> float:
        if self.as_of.folders == NEVER:
            return NEVER
        since = self.as_of.watched if node.freshness.watched and not node.error else self.as_of.folders
        return max(since, node.freshness.rescan_since) - self.slack_s(node)

    def listing_need(self, node: Node) -> float:
        watched = node.freshness.watched
        listed_since = self.as_of.files if self._sweeps_by_listing(node) else self.as_of.listing
        if listed_since == NEVER or (node.file_system.has_folder_times and (watched or not self.as_of.relists)):
            return NEVER
        since = listed_since if not watched else self.as_of.watched if self.background else NEVER
        return max(since, node.freshness.rescan_since) - self.slack_s(node)

    def _sweeps_by_listing(self, node: Node) -> bool:
        """Whether a listing that nobody has asked for is the cheaper way to `as_of.files`."""
        is_free_to = self.need.details and node.file_system.fresh is Fresh.LISTING
        return is_free_to and node.count(self.need.kinds) * _LISTED_NAMES_PER_STAT > sum(node.tally.values())

    def file_need(self, node: Node, linked: bool) -> float:
        need = node.freshness.changed_at if self.as_of.changed_files else NEVER
        if self.as_of.files > NEVER:
            since = self.as_of.watched if node.freshness.watched and not linked else self.as_of.files
            need = max(need, since, node.freshness.rescan_since)
        return need - self.slack_s(node)

    def unswept(self, node: Node) -> list[Group]:
        if self.as_of.files == NEVER and not self.as_of.changed_files:
            return []
        needs = {is_linked: self.file_need(node, is_linked) for is_linked in (False, True)}
        is_swept_but_for_links = not self.background and node.freshness.all_swept_at >= needs[False]
        if is_swept_but_for_links and not any(key.is_linked or key.kind == _LINK for key in node.tally):
            return []  # Its last whole sweep is recent enough for every group.
        wanted = (group for group in GROUPS if group.kind in self.need.kinds or group.kind == _LINK)
        return [group for group in wanted if node.freshness.swept_at(group) < needs[group.is_linked]]

    def slack_s(self, node: Node) -> float:
        """How much older than asked for an answer may be."""
        return node.attribute_cache_s if self.background else 0.0
