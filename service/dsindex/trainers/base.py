"""All that the author of a trainer's package has to read.

The package has a `trainer.py`, whose `TRAINER` is an instance of a subclass of `Trainer`. Only its `title` and its
`policy` are required. For `dsindex run`, it may have a `command.py` too, with `folders_in(command) -> list[str]`, the
folders that a command line names. That one must be quick to import, and pass over what it can't read.
"""

import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, TypedDict

from dsindex.buckets import Bucketing, BucketPolicy
from dsindex.catalogue import Problem, ProblemKind
from dsindex.model import NOTHING, File, Kind, Size
from dsindex.names import in_both_cases
from dsindex_client import Policy

from .config_file import ConfigFile
from .list_file import Record, read_list

# A table of a trainer's file, as its user wrote it. `schema.py` helps to judge one.
Table = Mapping[str, Any]


class RunOptions(NamedTuple):
    """What the user has said of the run, in place of the trainer's flags. `model` is the suffix of its caches."""

    model: str | None = None
    version: tuple[int, ...] | None = None
    policy: Table = NOTHING
    batch_size: int | None = None
    caption_extension: str | None = None
    cache_latents: bool | None = None


class Subset(NamedTuple):
    """A folder of sources, or a `list_file` that names them. `settings` are the trainer's own."""

    image_dir: str | None
    list_file: str | None = None
    caption_extension: str | None = None
    repeats: int = 1
    control_dir: str | None = None
    settings: Table = NOTHING

    @property
    def source(self) -> str:
        return self.list_file or self.image_dir or ""


class Dataset(NamedTuple):
    """Subsets that share buckets. Paths are as typed. `cache_dir` is None where caches lie beside each source.

    One that `is_plain` is of no file: it stands for a folder under the trainer's policy, and has no `settings`.
    """

    policy: Policy
    batch_size: int
    subsets: tuple[Subset, ...]
    cache_dir: str | None = None
    kinds: tuple[Kind, ...] = (Kind.IMAGE,)
    settings: Table = NOTHING
    is_plain: bool = False


class Config(NamedTuple):
    """A run's datasets, and the `problems` of the files that describe them. `path` names those in messages."""

    path: str
    datasets: list[Dataset]
    problems: list[Problem]


class Folders(Protocol):
    """The drive, as far as a trainer looks at it. The answers come from the index."""

    def names(self, dir: str) -> Mapping[str, File]:
        """In order, and with whatever facts are at hand. Empty if there is no such folder."""

    def file(self, path: str) -> File | None: ...
    def is_file(self, path: str) -> bool: ...
    def is_folder(self, path: str) -> bool: ...

    def ending_in(self, dir: str, endings: Iterable[str]) -> list[str]:
        """The paths that a glob's `*` finds for each ending, in lower or in upper case."""

    def sub_folders(self, dir: str) -> list[str]: ...

    def holds(self, dir: str, endings: Sequence[str]) -> bool:
        """Whether such a file lies in it, or not far below."""

    def read(self, path: str, kind: Kind) -> File:
        """Its facts as a file of that kind, or else its `error`. Where there is no telling, it has neither."""


@dataclass(slots=True)
class Use:
    """What a trainer does with one file. The rules find what is wrong with it. That is an error if it `is_opened`."""

    file: File
    is_opened: bool = False
    is_source: bool = False  # an image or video that trains, and no mask, control or frame
    pixel_size: Size | None = None  # what a source image is bucketed by
    caption_path: str | None = None
    listed_caption: str | None = None  # for a source whose caption comes from a list
    lacks_latents: str | None = None  # such as `its latent`, or empty. None if its caches are not to be looked for.
    keeps_alpha: bool = False
    keeps_lines: bool = False  # of a caption, though the trainer `reads_one_caption_line` by default
    is_left_over: bool = False  # a latent that caching would no longer make


@dataclass
class DryRun:
    """A trainer's way through one dataset, without the trainer. It says what it takes and opens, and reports the rest.

    The trainer sets its `model`. It may set its `bucketing`, unless the user has chosen other buckets.
    """

    trainer: "Trainer"
    dataset: Dataset
    folders: Folders
    options: RunOptions
    bucketing: Bucketing | None = None
    model: str | None = None
    has_several_models: bool = False  # so that `model` is a guess
    samples: int = 0
    uses: dict[str, Use] = field(default_factory=dict)
    listed: dict[str, Subset] = field(default_factory=dict)  # by folder
    uncaptioned: set[str] = field(default_factory=set)  # whether they train or not
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # where a plan may surprise the user
    _lists: dict[tuple[str, bool], list[Record]] = field(default_factory=dict)

    def report(self, kind: ProblemKind, path: str, message: str, remedy: str = "", stops: bool | None = None) -> None:
        """A fault that is this trainer's own. Its kind is one of `catalogue.py`, or is declared in the package."""
        self.problems.append(kind.at(path, message, remedy, stops=stops))

    def list_sources(self, subset: Subset, kind: Kind = Kind.IMAGE) -> Sequence[str]:
        """The sources in its folder. The rules name whatever is passed over there."""
        dir = subset.source
        self.listed[dir] = subset
        return [os.path.join(dir, name) for name in self.folders.names(dir) if self.trainer.lists(name, kind)]

    def take(self, path: str, kind: Kind = Kind.IMAGE) -> Use:
        if path not in self.uses:
            self.uses[path] = Use(self.folders.read(path, kind))
        return self.uses[path]

    def open(self, path: str, kind: Kind = Kind.IMAGE) -> File:
        """The trainer reads all of it."""
        use = self.take(path, kind)
        use.is_opened = True
        return use.file

    def read_header(self, path: str) -> File:
        """The trainer reads no more of this image than its size, and stops if it can't."""
        file = self.folders.read(path, Kind.IMAGE)
        return self.open(path) if file.error else file

    def records(self, path: str, *, by_line: bool) -> Sequence[Record]:
        """The valid entries of a list. Each has `fields`, a `key` unless it is `by_line`, and says `where` it is."""
        if (path, by_line) not in self._lists:
            self._lists[path, by_line] = read_list(path, self.problems, by_line=by_line)
        return self._lists[path, by_line]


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


@dataclass(frozen=True)
class CacheLayout:
    """Its caches are named like `STEM_WxH_MODEL.EXT` and `STEM_MODEL_te.EXT`."""

    extension: str
    models: tuple[str, ...]
    text_endings: Mapping[str, str] = field(default_factory=dict)  # where not `_MODEL_te`
    latent_marks: frozenset[str] = frozenset()  # keys that give a latent away, whatever its name
    caption_key: str | None = None  # of the metadata in which a text cache records its caption
    # It trains on what a cache folder holds, wherever that is: a latent needs a text cache, and no image.
    is_the_dataset: bool = False
    webp_error_px: int = 0  # how much too short it reads the sides of an extended WebP, and names its cache

    def text_ending(self, model: str) -> str:
        return self.text_endings.get(model, f"_{model}_te") + self.extension

    def misread(self, webp_size: Size) -> Size:
        return Size(webp_size.width - self.webp_error_px, webp_size.height - self.webp_error_px)


class RepeatFolders(NamedTuple):
    """A folder of folders whose names give their repeats, as `--train-data-dir` and `--reg-data-dir` take."""

    repeats_of: Callable[[str], int]  # from a name. Below 1 for a folder that is skipped.
    is_named_so: Callable[[str], bool]  # for sure
    # From a folder, and those in it that hold images, to a problem for each that is left out.
    passed_over: Callable[[str, Collection[str]], Iterable[Problem]]
    read: Callable[[str, str | None, RunOptions, Folders], Config]


class Exported(NamedTuple):
    """An image or video on its way to an export. `cached_sizes` are those in the names of this trainer's latents."""

    path: str
    pixel_size: Size
    caption: str
    is_video: bool
    cached_sizes: Collection[Size]


class ListFormat(NamedTuple):
    """The JSON lines that `dsindex export` writes under the trainer's name. No two may have one `cache_key`."""

    record: Callable[[Exported], Table]
    cache_key: Callable[[Exported], Hashable]
    shares_cache_folder: bool = False  # Otherwise only those of one folder are compared.
    takes_videos: bool = False
    suffix: str | None = None  # if it reads no other
    # From a list for each bucket, to the text of a file that trains on just those buckets. Raises Invalid.
    bucket_config: Callable[[Mapping[str, Size]], str] | None = None


class Trainer:
    title: str
    policy: BucketPolicy  # Its name is the trainer's, in flags and answers.
    drops_short_batches = False

    # Which files train. With no extensions, that is not known, and the rules speak of the other trainers.
    extensions: ClassVar[Mapping[Kind, tuple[str, ...]]] = NOTHING  # for images and for videos, such as ".png"
    without_caption = "trains on an empty text"  # what it does to an image
    stops_at_uncaptioned_video = False
    stops_at_empty_caption = False
    reads_one_caption_line = False

    caches: CacheLayout | None = None
    repeat_folders: RepeatFolders | None = None
    list_format: ListFormat | None = None

    def lists(self, name: str, kind: Kind) -> bool:
        """Whether it finds this name in a folder. By default `.jpg` and `.JPG`, and `.Jpg` only on Windows."""
        return name[0] != "." and os.path.normcase(name).endswith(in_both_cases(self.extensions.get(kind, ())))

    def recognises(self, file: ConfigFile) -> bool:
        """Whether it may be this trainer's. It has a `path` and a `text`, and `file.parse(loads)` gives its content.

        A BadConfig that is raised here is shown if the file turns out to be nobody's.
        """
        return False

    def named_folders(self, file: ConfigFile) -> list[str]:
        """Those that the daemon should serve."""
        raise NotImplementedError

    def read(self, file: ConfigFile, options: RunOptions, folders: Folders) -> Config:
        """Leave out a dataset or a key that is at fault, and go on with the rest."""
        raise NotImplementedError

    def dry_run(self, runs: Sequence[DryRun]) -> None:
        """Follow the trainer to its batches, and count the `samples`. There is a run for each dataset.

        By default it opens each source that it lists, and the caption beside that.
        """
        for run in runs:
            for subset, kind in ((subset, kind) for subset in run.dataset.subsets for kind in run.dataset.kinds):
                for path in run.list_sources(subset, kind):
                    use, caption = run.take(path, kind), os.path.splitext(path)[0] + (subset.caption_extension or "")
                    use.is_source, use.pixel_size = True, run.open(path, kind).pixel_size
                    run.samples += subset.repeats
                    if run.folders.is_file(caption):
                        use.caption_path = caption
                        run.open(caption, Kind.CAPTION)
                    else:
                        run.uncaptioned.add(path)

    def plan(self, run: DryRun) -> Training:
        """What it trains on. Raises Invalid where there is no telling. By default, each image that it lists."""
        items: list[Item] = []
        for subset in run.dataset.subsets:
            sizes = {path: run.read_header(path).pixel_size for path in run.list_sources(subset)}
            items += (Item(path, size, subset.repeats) for path, size in sizes.items() if size)
        return Training(items, run.dataset.policy)
