"""The parts of a report. Each knows its counts, and reads its problems only for a page that shows them."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from dsindex.catalogue import Problem
from dsindex.model import Size

from ..rules.sizes import SizeRule
from .counts import Counts
from .examine import Subject


class Section(IntEnum):
    FOLDERS = 0
    FILES = auto()
    CACHE_FOLDER = auto()
    UNPLACED = auto()
    ENLARGED = auto()
    UNBATCHED = auto()
    LAYOUT = auto()
    SPLITS = auto()
    CLASSES = auto()


class Position(NamedTuple):
    """Where a part lies in a report. `after` is the name that it starts after."""

    section: int
    path: str
    after: str = ""


class BySize(NamedTuple):
    """Unless it `is_of_all`, the trainer passes over some images of these `sizes`."""

    rule: SizeRule
    sizes: Sequence[Size]
    is_of_all: bool


class Part(NamedTuple):
    """`read` goes through about `rows` rows. Problems of other kinds than `counts` holds are not part of the report.

    One that is a stretch of names has its `subject`. One that goes `by_size` has those of a folder's images.
    """

    position: Position
    counts: Counts
    read: Callable[[], AsyncGenerator[Sequence[Problem], None]]
    rows: int = 0
    subject: Subject | None = None
    by_size: BySize | None = None

    @classmethod
    def of(cls, path: str, problems: Sequence[Problem], section: Section = Section.FOLDERS) -> "Part":
        async def read() -> AsyncGenerator[Sequence[Problem], None]:
            yield problems

        return cls(Position(section, path), Counter((each.kind, each.severity) for each in problems), read)
