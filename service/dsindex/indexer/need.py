"""What must have been read in a folder, however long ago."""

from collections.abc import Iterable
from dataclasses import dataclass

from dsindex.formats import video
from dsindex.kinds import KINDS
from dsindex.model import Kind, Lack, State

from .node import Node

_LINK, _NAMED, _UNREAD = int(Kind.LINK), int(State.NAMED), int(State.UNREAD)


@dataclass(frozen=True)
class Need:
    """The folder is listed, and its files of `kinds` are read. Without `headers`, a cache's name will do for a size.

    `slow` holds the kinds whose long reads, in the slow lane, are needed too. Files whose rows lack any of `wants` are
    read again. `details` is for a caller who wants each file's stat.
    """

    kinds: frozenset[int] = frozenset()
    headers: bool = True
    slow: frozenset[int] = frozenset()
    wants: Lack = Lack.NOTHING
    details: bool = False

    def __or__(self, other: "Need") -> "Need":
        """Both. A need of no image says nothing of `headers`."""
        headers = any(need.headers for need in (self, other) if Kind.IMAGE in need.kinds)
        return Need(
            self.kinds | other.kinds,
            headers,
            self.slow | other.slow,
            self.wants | other.wants,
            self.details or other.details,
        )

    @property
    def unread_states(self) -> tuple[int, ...]:
        return (_NAMED, _UNREAD) if self.headers else (_UNREAD,)

    def is_lacking(self, node: Node) -> bool:
        """Whether an answer from the store, however old, would be incomplete."""
        # While the drive is away, a listing made under other settings is the best there is.
        has_names = node.is_listed or node.error or (node.rules and node.why_offline)
        return not has_names or self.has_unread(node) or self.lacks_long_reads(node)

    def has_unread(self, node: Node) -> bool:
        if not node.root.totals["pending"]:
            return False
        states = self.unread_states
        return any(state in states and (kind in self.kinds or kind == _LINK) for kind, state, _ in node.tally)

    def lacks_long_reads(self, node: Node) -> bool:
        return self.lacks_long_videos(node) or self.lacks_shards(node) or self.lacks_facts(node)

    def lacks_long_videos(self, node: Node) -> bool:
        return Kind.VIDEO in self.slow and video.HAS_READER and node.count((Kind.VIDEO,), (State.PUT_OFF,)) > 0

    def lacks_shards(self, node: Node) -> bool:
        if Kind.SHARD not in self.slow:
            return False
        read = node.shard_changes_read
        return node.count((Kind.SHARD,)) > 0 if read is None else read < node.shard_changes

    def lacks_facts(self, node: Node) -> bool:
        """While they can't be had, as when the drive is away, an answer does without them."""
        if not node.lacks or node.why_offline:
            return False
        return node.lacking(self.wants) not in (0, node.out_of_reach.get(self.wants))


def of_kinds(kinds: Iterable[int]) -> Need:
    """With their long reads."""
    kinds = frozenset(kinds)
    counts_frames = Kind.VIDEO in kinds and video.HAS_READER
    return Need(kinds, slow=kinds, wants=Lack.FRAMES if counts_frames else Lack.NOTHING)


NAMES, SIZES, EVERYTHING = Need(), Need(frozenset({Kind.IMAGE}), headers=False), of_kinds(KINDS)
HEADERS, CAPTIONS, SHARDS, VIDEOS = (of_kinds([kind]) for kind in (Kind.IMAGE, Kind.CAPTION, Kind.SHARD, Kind.VIDEO))
SHORT_LACKS = Lack.DETAILS | Lack.TRAITS | Lack.END | Lack.PNG_END  # those that need no slow lane


def for_sizes(with_orientation: bool) -> Need:
    """Only the file tells an image's orientation, where a cache's name would tell its size."""
    return HEADERS | Need(wants=Lack.PNG_END) if with_orientation else SIZES
