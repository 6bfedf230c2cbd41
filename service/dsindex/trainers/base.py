"""All that the author of a trainer's package has to read.

The package has a `trainer.py`, whose `TRAINER` is an instance of a subclass of `Trainer`. Only its `title` and its
`policy` are required. For `dsindex run`, it may have a `command.py` too, with `folders_in(command) -> list[str]`, the
folders that a command line names. That one must be quick to import, so it can't import this file.
"""

import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, ClassVar, NamedTuple, Protocol, TypedDict

from dsindex.buckets import Bucketing, BucketPolicy
from dsindex.catalogue import NOT_CHECKED, Problem, ProblemKind
from dsindex.formats.images import MAX_PIXELS
from dsindex.model import NOTHING, File, Kind, Link, Size, Trait
from dsindex.names import in_both_cases, stem_of
from dsindex_client import Policy

from .config_file import ConfigFile
from .list_file import Record, read_list

# A table of a trainer's file, as its user wrote it. `schema.py` helps to judge one.
Table = Mapping[str, Any]


class RunOptions(NamedTuple):
    """What the user has said of the run, in place of the trainer's flags. `model` is the trainer's name for it."""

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
    """A run's datasets, and the `problems` of the files that describe them. `path` names those in messages.

    `notes` say what was assumed. If it `is_partial`, a run without samples may be none the worse for it.
    """

    path: str
    datasets: list[Dataset]
    problems: list[Problem]
    notes: Sequence[str] = ()
    is_partial: bool = False


class Folders(Protocol):
    """The drive, as far as a trainer looks at it. The answers come from the index."""

    def names(self, dir: str) -> Mapping[str, File]:
        """In order, and with whatever facts are at hand. Empty if there is no such folder."""

    def file(self, path: str) -> File | None: ...
    def is_file(self, path: str) -> bool: ...
    def is_folder(self, path: str) -> bool: ...
    def exists(self, path: str) -> bool: ...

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
    pixel_size: Size | None = None  # what a source image is bucketed by, unless its Item is `placed`
    caption_path: str | None = None
    listed_caption: str | None = None  # for a source whose caption comes from a list
    lacks_latents: str | None = None  # such as `its latent`, or empty. None if its caches are not to be looked for.
    keeps_alpha: bool = False
    keeps_lines: bool = False  # of a caption, though the trainer `reads_one_caption_line` by default
    is_left_over: bool = False  # a latent that caching would no longer make
    made_with: Sequence[File] = ()  # what else goes into a source's latents, such as controls
    companions: Sequence[str] = ()  # the paths of its masks, controls and the like: see `DryRun.pair`

    @property
    def is_whole(self) -> bool:
        """Whether it can be decoded, as far as is known. Pillow refuses an image with too many pixels."""
        size = self.file.pixel_size
        return bool(size and size.area <= MAX_PIXELS and not (self.file.traits or 0) & Trait.CUT_SHORT)


class Placed(NamedTuple):
    bucket: Size
    resized: Size

    @classmethod
    def covering(cls, bucket: Size, source: Size) -> "Placed":
        scale = max(bucket.width / source.width, bucket.height / source.height)
        return cls(bucket, Size(round(source.width * scale), round(source.height * scale)))


class Item(NamedTuple):
    """One thing trained on. Items of one bucket share batches only if their `group` and `frames` are the same.

    Unless it is `placed`, its dataset's policy places it. Its `batch_size` is that of its bucket, where those differ.
    """

    path: str
    pixel_size: Size
    repeats: int
    group: str = ""
    frames: int = 0
    placed: Placed | None = None
    batch_size: int | None = None


class Cache(NamedTuple):
    """The least that must go for the trainer to encode again, a file or a folder. `rules/caches.py` judges it.

    It is for caches that no `CacheLayout` describes.
    """

    path: str
    file: File  # the part that was written last, or one whose `error` says how it is damaged
    sources: Sequence[File] = ()  # what it was made from. A change of any since then makes it stale.
    outdated: str = ""  # some other proof that it is stale, as a sentence
    lost: str = ""  # that its source is gone, as a sentence
    is_apart: bool = False  # in a folder that other datasets may share, so that `lost` proves nothing
    is_used: bool | None = None  # by this run, where that is known
    stops: bool = True  # the run, if it is damaged and may be used
    is_short: bool = False  # It lacks a part that the trainer will look for, which stops the run.


@dataclass
class DryRun:
    """A trainer's way through one dataset, without the trainer. It says what it takes and opens, and reports the rest.

    The trainer sets its `model`. It may set its `bucketing`, unless the user has chosen other buckets.
    In a plain dataset it sees only a part of one folder, must not touch a drive, and leaves buckets to the rules.
    """

    trainer: "Trainer"
    dataset: Dataset
    folders: Folders
    options: RunOptions
    bucketing: Bucketing | None = None
    model: str | None = None
    has_several_models: bool = False  # so that `model` is a guess
    most_tokens: int | None = None  # of a caption, if the model is sure to cut off the rest
    samples: int = 0
    is_partial: bool = False  # There may be more samples, in what was not checked.
    items: list[Item] = field(default_factory=list)  # for the default `Trainer.plan`
    steps: int | None = None  # of an epoch, where they are not simply its batches
    caches: list[Cache] = field(default_factory=list)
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

    def walk(self, subset: Subset, enters: Callable[[File], bool]) -> dict[str, Kind]:
        """The sources in its folder and in the sub-folders that it `enters`, by path."""
        found, waiting = dict[str, Kind](), [subset.source]
        while waiting:
            self.listed[dir := waiting.pop()] = subset
            for name, file in self.folders.names(dir).items():
                path = os.path.join(dir, name)
                if not file.is_folder:
                    found.update((path, kind) for kind in self.dataset.kinds if self.trainer.lists(name, kind))
                elif not self.dataset.is_plain and enters(file) and not self._is_loop(path, file):
                    waiting.append(path)
        return dict(sorted(found.items()))

    def _is_loop(self, path: str, folder: File) -> bool:
        above = (os.path.realpath(each) for each in PurePath(path).parents)
        if is_loop := folder.link == Link.SYMBOLIC and os.path.realpath(path) in above:
            message = "It links to a folder above itself, so the trainer may take the same files again and again."
            self.report(NOT_CHECKED, path, message, "Remove the link.")
        return is_loop

    def take_source(self, path: str, kind: Kind) -> Use:
        """Where its file has neither a size nor an error, there is no telling whether it trains."""
        use = self.take(path, kind)
        use.is_source = True
        if self.dataset.is_plain:
            use.pixel_size = use.file.pixel_size if kind == Kind.IMAGE else None
        elif not (use.file.pixel_size or use.file.error):
            self.is_partial = True
            remedy = "The daemon needs its `video` extra, and the file in one of its roots."
            self.report(NOT_CHECKED, path, "It has not been read.", remedy)
        return use

    def open_caption(self, source: str, ending: str) -> File | None:
        """The one beside it, if anything has that name. Otherwise the source is `uncaptioned`."""
        path = os.path.splitext(source)[0] + ending
        if not self.folders.exists(path):
            self.uncaptioned.add(source)
            return None
        self.uses[source].caption_path = path
        return self.open(path, Kind.CAPTION)

    def take(self, path: str, kind: Kind = Kind.IMAGE) -> Use:
        if path not in self.uses:
            self.uses[path] = Use(self.folders.read(path, kind))
        return self.uses[path]

    def pair(self, path: str, *companions: str | None) -> None:
        """Say what belongs to a file that it has taken, beside its `caption_path`. `discard` moves them together."""
        self.uses[path].companions = [*self.uses[path].companions, *filter(None, companions)]

    def open(self, path: str, kind: Kind = Kind.IMAGE) -> File:
        """The trainer reads all of it."""
        use = self.take(path, kind)
        use.is_opened = True
        return use.file

    def read_header(self, path: str) -> File:
        """The trainer reads no more of this image than its size, and stops if it can't."""
        file = self.folders.read(path, Kind.IMAGE)
        return self.open(path) if file.error else file

    def records(self, path: str, *, by_line: bool, bare: str = "", skips_blanks: bool = False) -> Sequence[Record]:
        """The valid entries of a list. Each has `fields`, a `key` unless it is `by_line`, and says `where` it is.

        With `bare`, an entry need not be an object. It is then the field of that name.
        """
        if (path, by_line) not in self._lists:
            self._lists[path, by_line] = read_list(
                path, self.problems, by_line=by_line, bare=bare, skips_blanks=skips_blanks
            )
        return self._lists[path, by_line]


class Kept(NamedTuple):
    """A file that belongs to the sources of this `stem` or, if it says so, to the one of this `name` alone."""

    path: str
    stem: str
    name: str | None = None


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
    steps: int | None = None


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
    files = "its config"  # those that `recognises` knows, for a message
    options: Collection[str] = ()  # what the user may say in place of its flags: fields of RunOptions and of its policy
    drops_short_batches = False
    needs_a_full_batch = False  # A smaller bucket never trains, as it doesn't where short batches are dropped.
    plans_from_headers = False  # so that `plan` need not wait for each image's end to be read

    # Which files train. With no extensions, that is not known, and the rules speak of the assumed trainers.
    is_assumed = False  # for a folder whose trainer is not given
    extensions: ClassVar[Mapping[Kind, tuple[str, ...]]] = NOTHING  # for images and for videos, such as ".png"
    companion_marks: tuple[str, ...] = ()  # A stem that ends in one is a mask's or the like.
    own_folders: tuple[str, ...] = ()  # It makes these among the sources, and trains on nothing in them.
    folder_files: tuple[str, ...] = ()  # They bear on a whole folder, so that a plain dataset always has them in view.
    without_caption = "trains on an empty text"  # what it does to an image
    stops_at_uncaptioned_video = False
    stops_at_empty_caption = False
    reads_one_caption_line = False
    turns_videos = False  # by their rotation
    remedies: ClassVar[Mapping[str, str]] = NOTHING  # by kind of problem, in place of the usual ones

    caches: CacheLayout | None = None
    has_a_latent_per_stem = False  # as those with a `CacheLayout` have
    cache_folders: tuple[str, ...] = ()  # Sub-folders that have the caches of the sources beside them: see `caches_in`.
    cache_marks: tuple[str, ...] = ()  # A name that starts so shows caches that only its file can judge.
    repeat_folders: RepeatFolders | None = None
    list_format: ListFormat | None = None

    def lists(self, name: str, kind: Kind) -> bool:
        """Whether it finds this name in a folder. By default `.jpg` and `.JPG`, and `.Jpg` only on Windows."""
        return name[0] != "." and os.path.normcase(name).endswith(in_both_cases(self.extensions.get(kind, ())))

    def batches(self, samples: int, batch_size: int) -> int:
        """Of one bucket."""
        full, rest = divmod(samples, batch_size)
        return full + bool(rest and not self.drops_short_batches and (full or not self.needs_a_full_batch))

    def caches_in(self, dir: str, folders: Folders) -> Iterable[Cache]:
        """Of one of its `cache_folders`, with no file to go by."""
        return ()

    def kept_for(self, dir: str, folders: Folders) -> Iterable[Kept]:
        """Its masks, controls and caches of the sources in this folder, as far as their names tell."""
        for name in folders.names(dir) if self.companion_marks else ():
            marks = (mark for mark in self.companion_marks if stem_of(name).endswith(mark))
            yield from (Kept(os.path.join(dir, name), stem_of(name).removesuffix(mark)) for mark in marks)

    def stem_in(self, cache_name: str) -> str | None:
        """That of its source, which the name of a cache in those folders must start with. None for any other file."""
        return None

    def recognises(self, file: ConfigFile) -> bool:
        """Whether it may be this trainer's. It has a `path` and a `text`, and `file.peek(loads)` gives its content.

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

        By default it opens each source that it lists, and the caption beside that. `batches.py` helps with the rest.
        """
        for run in runs:
            for subset in run.dataset.subsets:
                for path, kind in run.walk(subset, enters=lambda _: False).items():
                    use = run.take_source(path, kind)
                    use.pixel_size = run.open(path, kind).pixel_size
                    run.open_caption(path, subset.caption_extension or "")
                    run.items += [Item(path, use.pixel_size, subset.repeats)] if use.pixel_size else []
                    run.samples += subset.repeats

    def plan(self, runs: Sequence[DryRun]) -> list[Training]:
        """What it trains on. Raises Invalid where there is no telling."""
        self.dry_run(runs)
        return [Training(run.items, run.dataset.policy, steps=run.steps) for run in runs]
