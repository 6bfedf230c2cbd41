"""What a rule is, and what it sees. No message may quote a file's content, since a link may lead outside the roots."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dsindex.catalogue import Problem, ProblemKind
from dsindex.model import File, Kind
from dsindex.names import stem_of
from dsindex.sidecars import Located, StemGroup
from dsindex.trainers.base import DryRun, Trainer, Use
from dsindex.trainers.registry import TRAINERS

ASSUMED_TRAINERS = [trainer for trainer in reversed(TRAINERS.values()) if trainer.is_assumed]


@dataclass
class Context:
    """What is known of the folder in hand, or of a cache folder and the folders of its sources.

    With a `run`, the rules go by what the trainer does, and `uses` holds that for these folders. With none, they go by
    the files' names, and take all that can be trained on.
    """

    dir: str
    has_images: bool
    has_videos: bool
    trainer: Trainer | None = None
    caption_ending: str | None = None
    run: DryRun | None = None
    uses: Mapping[str, Use] = field(default_factory=dict)
    is_apart: bool = False  # a folder of caches for other folders, which more datasets may share
    has_text_caches: bool = False  # of the run's model

    @cached_property
    def trainers(self) -> Sequence[Trainer]:
        """Those whose way with files is in question."""
        return [self.trainer] if self.trainer and self.trainer.extensions else ASSUMED_TRAINERS

    @cached_property
    def without_caption(self) -> str:
        """The remedy for an image that has none."""
        return (
            f"Write one beside it: {', and '.join(f'{each.title} {each.without_caption}' for each in self.trainers)}."
        )

    @cached_property
    def sources(self) -> Mapping[str, list[Use]]:
        """What the run trains on, by stem."""
        by_stem = defaultdict(list)
        for path, use in self.uses.items():
            if use.is_source:
                by_stem[stem_of(path)].append(use)
        return by_stem


class Case(NamedTuple):
    """A file, as its rules see it. `use` is what the run does with it, if anything."""

    file: File
    located: Located
    group: StemGroup
    context: Context
    use: Use | None = None

    @property
    def path(self) -> str:
        return self.located.path


# It gives a message, or a whole Problem where that needs another severity or remedy than usual.
Rule = Callable[[Case], str | Problem | None]
RULES: dict[int, list[tuple[ProblemKind, Rule]]] = defaultdict(list)
# Those that have to see every image. While there is none, a folder of plain images alone is counted without its rows.
OF_PLAIN_IMAGES: list[Rule] = []


def rule(problem: ProblemKind, *taken_for: Kind, odd_only: bool = False) -> Callable[[Rule], Rule]:
    """Register a rule for the files that are taken for these kinds. OTHER stands for those that are not taken.

    `odd_only` merely saves time. It promises that the rule finds nothing where `lookups.has_only_plain_images`.
    """

    def register(find: Rule) -> Rule:
        for kind in taken_for:
            RULES[kind].append((problem, find))
        if not odd_only and {Kind.IMAGE, Kind.OTHER}.intersection(taken_for):
            OF_PLAIN_IMAGES.append(find)
        return find

    return register


def who(trainers: Iterable[Trainer], verb: str = "", verb_of_one: str = "") -> str:
    """Such as `one and another pass`, or `one passes`. Empty if there is none."""
    titles = [trainer.title for trainer in trainers]
    if len(titles) > 1:
        return f"{', '.join(titles[:-1])} and {titles[-1]} {verb}".strip()
    return f"{titles[0]} {verb_of_one}".strip() if titles else ""
