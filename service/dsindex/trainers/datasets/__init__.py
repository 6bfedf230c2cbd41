"""What the trainers with a dataset file have in common: its records, and what they may ask about the drive."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple, Protocol, TypedDict

from dsindex.formats.caches.contents import Contents
from dsindex.formats.images.headers import Header
from dsindex.model import Problem, Size
from dsindex_client import Entry, Policy, Video
from dsindex_client.musubi_clips import Extraction

from .schema import Schema, Table

BAD_LIST = "bad_list_file"


class Launch(NamedTuple):
    """What the user has said of the run. `model` is the suffix in its caches' names."""

    model: str | None = None
    version: tuple[int, ...] | None = None


class Subset(NamedTuple):
    """A folder of images, or a `list_file` that names them. `settings` has all its keys, inherited ones too."""

    image_dir: str | None
    list_file: str | None
    caption_extension: str | None
    repeats: int
    control_dir: str | None = None
    settings: Table = MappingProxyType({})

    @property
    def source(self) -> str:
        return self.list_file or self.image_dir or ""


class Dataset(NamedTuple):
    """One entry of a dataset file. `cache_dir` is None where caches lie beside each image."""

    trainer: str
    policy: Policy
    batch_size: int
    subsets: tuple[Subset, ...]
    cache_dir: str | None = None
    extraction: Extraction | None = None  # how its videos are cut, if it is of videos
    settings: Table = MappingProxyType({})

    @property
    def is_video(self) -> bool:
        return self.extraction is not None


class Item(NamedTuple):
    """One thing trained on. Items of one bucket share batches only if their `group` and `frames` are the same."""

    path: str
    pixel_size: Size
    repeats: int
    group: str = ""
    frames: int = 0


class VideoUse(TypedDict):
    """`frames` are those that are left at the model's rate, and `frames_used` those of them that are in a clip."""

    videos: int
    too_short: list[str]
    frames: int
    frames_used: int


class Training(NamedTuple):
    items: list[Item]
    policy: Policy
    video_use: VideoUse | None = None


class Record(NamedTuple):
    """An entry of a list file. `where` is for messages, such as `Line 3`, and `key` is None in JSON lines."""

    where: str
    key: str | None
    fields: Table


class Sources(Protocol):
    """What a plan or a check may look at. `jobs/sources.py` describes each."""

    notes: list[str]

    def stop(self, path: str, kind: str, message: str, remedy: str) -> None: ...
    def is_folder(self, dir: str) -> bool: ...
    def is_file(self, path: str) -> bool: ...
    def can_be_globbed(self, dir: str) -> bool: ...
    def folder(self, dir: str, kind: str | None = None) -> Mapping[str, Entry]: ...
    def entry(self, path: str, kind: str | None = None) -> Entry | None: ...
    def listed(self, dir: str, extensions: Iterable[str]) -> list[str]: ...
    def sub_folders(self, dir: str) -> list[str]: ...
    def holds(self, dir: str, extensions: Iterable[str]) -> bool: ...
    def note_empty(self, dir: str, nouns: str) -> None: ...
    def video(self, path: str) -> Video | str: ...
    def header(self, path: str) -> Header | None: ...
    def has_header(self, path: str) -> bool: ...
    def lacks_alpha(self, path: str) -> bool: ...
    def caption(self, path: str, *, must: bool = True) -> bytes | None: ...
    def cache(self, path: str) -> Contents | str: ...
    def records(self, path: str, *, by_line: bool) -> list[Record]: ...


@dataclass
class Verdict:
    """What a trainer's check finds. The index adds what it knows of the files that are `taken`, and of their caches."""

    problems: list[Problem] = field(default_factory=list)
    samples: int = 0
    taken: set[str] = field(default_factory=set)  # images, videos and captions
    opened: set[str] = field(default_factory=set)  # the images, videos and caches whose damage would stop the trainer
    keeps_alpha: set[str] = field(default_factory=set)
    settled: set[str] = field(default_factory=set)  # caches that only the trainer's check can judge
    fitting: set[str] = field(default_factory=set)  # latents of the right shape for some dataset
    has_several_models: bool = False  # so that the one whose caches were judged is a guess

    def warn(self, path: str, kind: str, message: str, remedy: str) -> None:
        self.problems.append(Problem.warning(path, kind, message, remedy))

    def fail(self, path: str, kind: str, message: str, remedy: str) -> None:
        self.problems.append(Problem.error(path, kind, message, remedy))


class DatasetFile(NamedTuple):
    marks: frozenset[str]  # keys of a dataset that show whose file it is
    version: tuple[int, ...]  # the latest that is known
    keys: frozenset[str]  # all that any of its tables takes
    # From the flags in the trainer's --config_file to the keys that they stand for.
    from_flags: Callable[[Table, Schema], Table]
    # From the datasets' tables, the general one, and the keys that flags stand for.
    read: Callable[[list[Table], Table, Table, Schema], list[Dataset]]
    plan: Callable[[Dataset, Sources, Launch], Training]
    check: Callable[[Sequence[Dataset], Sources, Launch], Verdict]


def commonest(values: Iterable[str]) -> str | None:
    counts = Counter(values)
    return max(sorted(counts), key=counts.__getitem__, default=None)


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
