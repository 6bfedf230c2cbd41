"""What can be known of a trainer. Only its buckets have to be."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypedDict

from dsindex.buckets import BucketPolicy, Params, parse_size
from dsindex.formats.images.headers import Header
from dsindex.model import Invalid, Problem, Size
from dsindex_client import Entry, Policy, Video
from dsindex_client.musubi_clips import Extraction

# A table of a dataset file, as its user wrote it.
Table = Mapping[str, Any]


@dataclass(frozen=True)
class CacheLayout:
    extension: str
    models: tuple[str, ...]  # the suffixes in its caches' names
    strides: Mapping[str, int]  # pixels to a latent cell, for the models whose keys tell a latent's bucket
    latent_key: str  # a glob, with {cells} for the latent's HxW
    text_endings: Mapping[str, str] = field(default_factory=dict)  # where not `_MODEL_te`
    legacy_models: tuple[str, ...] = ()  # those that prefer a latent named by its stem alone
    latent_marks: frozenset[str] = frozenset()  # keys that give a latent away, whatever its name
    # It trains on what a cache folder holds, wherever that is: a latent needs a text cache, and no image.
    is_the_dataset: bool = False
    webp_error_px: int = 0  # how much too short it reads the sides of an extended WebP, and names its cache

    def text_ending(self, model: str) -> str:
        return self.text_endings.get(model, f"_{model}_te") + self.extension

    def misread(self, webp_size: Size) -> Size:
        return Size(webp_size.width - self.webp_error_px, webp_size.height - self.webp_error_px)


class Subset(NamedTuple):
    """A folder of images, or a `list_file` that names them: as JSON lines if `by_line`, else as one object."""

    image_dir: str | None
    list_file: str | None
    caption_extension: str | None
    repeats: int
    by_line: bool = False
    is_reg: bool = False
    cache_info: bool = False


class Dataset(NamedTuple):
    """One entry of a dataset file. `cache_dir` is None where caches lie beside each image."""

    trainer: str
    policy: Policy
    batch_size: int
    subsets: tuple[Subset, ...]
    cache_dir: str | None = None
    validation_split: float = 0.0
    validation_seed: int | None = None
    has_controls: bool = False
    extraction: Extraction | None = None  # how its videos are cut, if it is of videos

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


class Sources(Protocol):
    """What a plan may look at. `jobs/plans/sources.py` describes each."""

    notes: list[str]

    def folder(self, dir: str, kind: str = "image") -> Mapping[str, Entry]: ...
    def listed(self, dir: str, extensions: Iterable[str]) -> list[str]: ...
    def note_empty(self, dir: str, nouns: str) -> None: ...
    def may_be_folder(self, path: str) -> bool: ...
    def video(self, path: str) -> Video | str: ...
    def header(self, path: str) -> Header: ...
    def read_list(self, path: str, *, by_line: bool) -> Mapping[str, Table]: ...


class DatasetFile(NamedTuple):
    """`keys` says what `general`, `datasets` and `subsets` tables may hold. The type `tuple` is a resolution."""

    keys: Mapping[str, Mapping[str, type]]
    marks: frozenset[str]  # keys of a dataset that show whose file it is
    read: Callable[[list[Table], Table], list[Dataset]]  # from the datasets' tables and the general one
    plan: Callable[[Dataset, Sources, str | None], Training]  # for a model, or else the one with most caches
    check: Callable[[Dataset, Sources, str | None], Iterable[Problem]] | None = None  # what only the file can show


class Trainer(NamedTuple):
    title: str
    policy: BucketPolicy
    tolerates: tuple[str, ...] = ()  # kinds of problem that are errors, but don't stop this trainer
    image_extensions: tuple[str, ...] = ()  # each taken in lower or in upper case
    caches: CacheLayout | None = None
    dataset_file: DatasetFile | None = None


def keys(*, ignored: str = "", **types: type) -> dict[str, type]:
    return dict.fromkeys(ignored.split(), object) | types


BUCKET_KEYS = keys(resolution=tuple, batch_size=int, enable_bucket=bool, bucket_no_upscale=bool)


def policy_in(values: Table, trainer: str) -> Policy:
    sides, enabled = values["resolution"], values.get("enable_bucket", False)
    resolution = "x".join(map(str, sides)) if isinstance(sides, list) else str(sides)
    no_upscale = enabled and values.get("bucket_no_upscale", False)
    return Policy(policy=trainer, resolution=resolution, enable_bucket=enabled, no_upscale=no_upscale)


def batch_size_in(values: Table, where: str) -> int:
    batch_size: int = values.get("batch_size", 1)
    if batch_size < 1:
        raise Invalid(f"batch_size = {batch_size} for {where} should be 1 or more.")
    return batch_size


def one_resolution(params: Params) -> Size:
    """For a trainer in whose settings `512,768` is two resolutions, and not one size."""
    if "," in params.resolution:
        raise Invalid(f"resolution: {params.resolution!r} is a list. Ask for one resolution at a time.")
    return parse_size(params.resolution, "resolution")


def commonest(values: Iterable[str]) -> str | None:
    counts = Counter(values)
    return max(sorted(counts), key=counts.__getitem__, default=None)
