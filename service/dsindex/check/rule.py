"""The three shapes of rule, and where each registers: for a file, for a folder, and for a whole scope.

No message may quote a file's content, since a link may lead outside the roots.
"""

import os
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from dsindex.buckets import Bucketing
from dsindex.model import Folder, Problem, Scope, Severity, State
from dsindex.sidecars import Located, StemGroup
from dsindex.store.database import Database
from dsindex.trainers.base import CacheLayout, Trainer

# (kind, severity) -> number of problems
Counts = Counter[tuple[str, Severity]]


@dataclass(frozen=True)
class Run:
    """The run whose caches should exist. `key` stands for its buckets in comparisons."""

    model: str
    key: str
    caches: CacheLayout = field(compare=False)
    bucketing: Bucketing = field(compare=False)


class Options(NamedTuple):
    caption_ending: str | None = None
    run: Run | None = None


class Context(NamedTuple):
    """What a file's rule knows beyond its group. Caches count only in `folder`."""

    folder: Folder
    options: Options
    has_text_caches: bool  # of the run's model
    images_are_known: bool  # or else these may be the caches of images that lie elsewhere
    videos_are_known: bool
    is_apart: bool  # a folder of caches for other folders, which more datasets may share


class Case(NamedTuple):
    """A file, as its rules see it."""

    located: Located
    group: StemGroup
    captions: list[Located]
    context: Context


class Finding(NamedTuple):
    """For a message that needs another remedy or severity than its rule's."""

    message: str
    remedy: str | None = None
    severity: Severity | None = None


Judge = Callable[[Case], str | Finding | None]


class FileRule(NamedTuple):
    kind: str
    severity: Severity
    remedy: str
    judge: Judge

    def problem(self, located: Located, verdict: str | Finding) -> Problem:
        message, remedy, severity = Finding(verdict) if isinstance(verdict, str) else verdict
        path = os.path.join(located.folder.path, located.file.name)
        return Problem(path, self.kind, severity or self.severity, message, remedy or self.remedy)


class FileRules(list[FileRule]):
    def add(self, kind: str, severity: Severity, remedy: str) -> Callable[[Judge], FileRule]:
        def register(judge: Judge) -> FileRule:
            self.append(FileRule(kind, severity, remedy, judge))
            return self[-1]

        return register

    def add_unreadable(self, kind: str, noun: str, remedy: str | Callable[[Case], str]) -> None:
        """`kind` and `remedy` are for a file whose content is at fault."""

        @self.add(kind, "error", "Give read permission to the daemon and the trainer, or mend the link.")
        def unusable(case: Case) -> Finding | None:
            file = case.located.file
            if file.state == State.FAILED:
                return Finding(
                    f"The {noun} was not checked: {file.error}.", "Check again. If it stays, test the drive."
                )
            if file.state not in (State.BAD, State.DENIED):
                return None
            replace = remedy if isinstance(remedy, str) else remedy(case)
            return Finding(f"The {noun} can't be used: {file.error}.", replace if file.state == State.BAD else None)

        @self.add("too_large", "warning", "It may be sound. See that it is the right file.")
        def unchecked(case: Case) -> str | None:
            file, _, parsed = case.located
            is_model = parsed and parsed.role == "other"
            return (
                f"The {noun} was not checked: {file.error}." if file.state == State.OVERSIZE and not is_model else None
            )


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


class Place(NamedTuple):
    """Where a part lies in a report. `after` is the name that it starts after."""

    section: int
    path: str
    after: str = ""


class Part(NamedTuple):
    """Some of a report: it knows its counts, and reads its problems, in about `rows` rows, only for a page.

    `read` may give problems of more kinds than `counts` holds. Those are not part of the report.
    """

    place: Place
    counts: Counts
    read: Callable[[], AsyncGenerator[Sequence[Problem], None]]
    rows: int = 0

    @classmethod
    def of(cls, path: str, problems: Sequence[Problem], section: Section = Section.FOLDERS) -> "Part":
        async def read() -> AsyncGenerator[Sequence[Problem], None]:
            yield problems

        return cls(Place(section, path), Counter((each.kind, each.severity) for each in problems), read)


class FolderCase(NamedTuple):
    db: Database
    folder: Folder
    options: Options
    has_captions: bool


class ScopeCase(NamedTuple):
    """`full_batch` is the batch size, where short batches are dropped."""

    db: Database
    scope: Scope
    bucketing: Bucketing
    trainer: Trainer | None = None
    knows_resolution: bool = False
    full_batch: int | None = None


# A file's problems are counted once, and stored. Raise `problem_counts.TOPIC` when any of these changes.
ON_IMAGES, ON_VIDEOS, ON_CAPTIONS, ON_CACHES, ON_OTHERS, ON_SOURCES_OF_A_RUN = (FileRules() for _ in range(6))
# These are asked anew for each report.
ON_FOLDERS: list[Callable[[FolderCase], Awaitable[list[Problem]]]] = []
ON_SCOPES: list[Callable[[ScopeCase], Awaitable[list[Part]]]] = []
