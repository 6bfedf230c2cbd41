"""What the client hands back. Paths are local ones, after path mapping."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict

Sync = Literal["none", "folders", "exact"]
Json = dict[str, Any]


class Policy(TypedDict, total=False):
    """Bucket parameters, as the routes take them. Those left out get the trainer's defaults."""

    policy: str
    resolution: int | str
    step: int
    architecture: str
    min_side: int
    max_side: int
    no_upscale: bool
    enable_bucket: bool
    ratios: str
    sizes: str
    min_ar: float
    max_ar: float
    count: int
    exif: str


class Filters(TypedDict, total=False):
    """Which images or videos to take. All must hold, and bounds are inclusive. A ratio is like `"4:3"` or 1.33."""

    min_width: int
    max_width: int
    min_height: int
    max_height: int
    min_short_side: int
    max_short_side: int
    min_ratio: str | float
    max_ratio: str | float
    min_crop: float  # in percent
    min_frames: int
    max_frames: int
    problem: str
    tag: str | Sequence[str]
    without_tag: str | Sequence[str]
    caption: str
    name: str


class Change(NamedTuple):
    path: str
    exists: bool


class Changes(NamedTuple):
    """Pass `cursor` as the next `since`. If it is `fresh`, `files` holds all that there are: forget the rest."""

    files: list[Change]
    cursor: str
    fresh: bool
    offline: bool
    unreadable_folders: int


class Image(NamedTuple):
    """`orientation` is None while the size comes from a cache's name."""

    path: str
    width: int
    height: int
    orientation: int | None


class Caption(NamedTuple):
    """`path` is the image's. `text` is empty where it has no caption."""

    path: str
    text: str


class Video(NamedTuple):
    """`rotation` is in degrees anticlockwise, and still to be applied to the size. `fps` is the mean rate."""

    path: str
    width: int
    height: int
    frames: int
    fps: float | None
    rotation: int


class Assignment(NamedTuple):
    """The last six fields are None for an image that gets no bucket."""

    path: str
    width: int
    height: int
    orientation: int | None
    bucket_width: int | None
    bucket_height: int | None
    resized_width: int | None
    resized_height: int | None
    crop_left: int | None
    crop_top: int | None


class Batch(NamedTuple):
    bucket: tuple[int, int]
    paths: list[str]


class ClassSample(NamedTuple):
    path: str
    class_index: int
    width: int
    height: int


class Entry(NamedTuple):
    """One name in a folder. None means that the index can't say: ask the drive.

    `type` is `file` or `folder`. `extended` marks a WebP with a VP8X header. `values` holds an npz's
    `apply_*` flags and its `latents.shape`, or a safetensors file's metadata.
    """

    name: str
    type: str | None
    size: tuple[int, int] | None
    orientation: int | None
    format: str | None
    extended: bool
    caption: bytes | None
    keys: tuple[str, ...] | None
    values: Json | None
