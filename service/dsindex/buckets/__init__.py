"""What a bucket policy is, and the arithmetic that policies share.

It is float64 in the trainers' own order, since rounding settles ties.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from dsindex.errors import Invalid
from dsindex.model import Exif, Size

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
# Bucket widths, bucket heights, resized widths and resized heights.
Sides = tuple[NDArray[Any], ...]
MAX_BUCKET_SIDE = 16384
_SIZES_PER_SLICE = 16384  # a rule makes dozens of arrays as long as its input
# Whether nobody waits for this thread's work any more. A policy that may take long asks now and then.
ABANDONED: ContextVar[Callable[[], bool]] = ContextVar("abandoned", default=bool)
_N = TypeVar("_N", int, Ints)


class Params(BaseModel):
    """A policy as asked for. None stands for the policy's default.

    Each field is a parameter of the routes, a flag of the commands and a dashboard control. That of a flag is
    titled for what ticking it does.
    """

    policy: str | None = Field(None, description="Whose buckets.")
    resolution: str = Field("1024", max_length=32, description="1024 (the default) or 1024x768.")
    step: int | None = Field(None, ge=1, le=1024, description="Sides are multiples of this.")
    architecture: str | None = Field(
        None, max_length=32, title="Model", description="The model's short name, such as qi."
    )
    min_side: int | None = Field(
        None, ge=0, le=MAX_BUCKET_SIDE, title="Shortest side", description="The shortest side of a bucket."
    )
    max_side: int | None = Field(
        None, ge=1, le=MAX_BUCKET_SIDE, title="Longest side", description="The longest side of a bucket."
    )
    no_upscale: bool = Field(False, title="No upscaling", description="Never enlarge an image.")
    enable_bucket: bool = Field(True, title="No buckets", description="Without buckets, all go to the resolution.")
    ratios: str | None = Field(None, max_length=8192, title="Ratios", description="Your own ratios, like 1:1,4:3,3:4.")
    sizes: str | None = Field(
        None, max_length=8192, title="Sizes", description="Your own buckets, like 1024x1024,832x1216."
    )
    min_ar: float | None = Field(None, ge=1 / 64, le=64, title="Least ratio", description="The least width / height.")
    max_ar: float | None = Field(None, ge=1 / 64, le=64, title="Greatest ratio", description="The greatest such ratio.")
    count: int | None = Field(None, ge=1, le=256, title="Buckets", description="How many buckets.")
    exif: Exif | None = Field(None, description="`apply` turns rotated images. By default, as the trainer does.")

    @property
    def apply_exif(self) -> bool:
        return self.exif == "apply"

    def but(self, **changes: Any) -> "Params":
        """A plain Params, even from a query that has more fields."""
        return Params.model_construct(**{name: getattr(self, name) for name in Params.model_fields} | changes)


class Histogram(NamedTuple):
    """Distinct sizes, and how many images have each."""

    width: Ints
    height: Ints
    images: Ints

    @classmethod
    def of(cls, rows: "Iterable[tuple[int, int, int]] | Ints") -> "Histogram":
        """From (width, height, images) rows. Repeats add up, and may cancel."""
        table = np.array(rows if isinstance(rows, np.ndarray) else list(rows), np.int64).reshape(-1, 3)
        keys, inverse = np.unique(table[:, 0] << 32 | table[:, 1], return_inverse=True)
        images = np.bincount(inverse, table[:, 2], len(keys)).astype(np.int64)
        keys = keys[images > 0]
        return cls(keys >> 32, keys & 0xFFFFFFFF, images[images > 0])

    def only(self, kept: "NDArray[np.bool_] | Ints") -> "Histogram":
        return Histogram(*(column[kept] for column in self))

    @property
    def sizes(self) -> list[Size]:
        return list(map(Size, self.width.tolist(), self.height.tolist()))


class Placement(NamedTuple):
    """Where each size goes. All four are 0 for a size that gets no bucket."""

    bucket_width: Ints
    bucket_height: Ints
    resized_width: Ints
    resized_height: Ints

    @property
    def assigned(self) -> NDArray[np.bool_]:
        return self.bucket_width > 0

    @property
    def crop(self) -> Floats:
        """The share of each resized image that falls outside its bucket."""
        resized_area = np.maximum(self.resized_width * self.resized_height.astype(np.float64), 1)
        return np.where(self.assigned, 1 - self.bucket_width * self.bucket_height / resized_area, 0)


@dataclass(frozen=True)
class Bucketing:
    """A policy with all its parameters filled in. `buckets` are those that exist even when empty, sorted."""

    params: Params
    buckets: list[Size]
    rule: Callable[[Ints, Ints], Sides]

    def place(self, width: Ints, height: Ints) -> Placement:
        """A size that the trainer would crash on, or give a side of 0, gets no bucket."""
        placed = np.zeros((4, len(width)), np.int64)
        for start in range(0, len(width), _SIZES_PER_SLICE):
            part = slice(start, start + _SIZES_PER_SLICE)
            with np.errstate(all="ignore"):
                sides = np.array(self.rule(width[part], height[part]), np.float64)
                valid = (np.isfinite(sides) & (sides > 0)).all(axis=0) & (width[part] > 0) & (height[part] > 0)
            placed[:, part] = np.where(valid, sides, 0)
        return Placement(*placed)

    def place_one(self, size: Size) -> tuple[Size, Size]:
        """Its bucket, and its resized size."""
        sides = [int(side[0]) for side in self.place(np.array([size.width]), np.array([size.height]))]
        return Size(*sides[:2]), Size(*sides[2:])

    def buckets_of(self, sizes: Iterable[Size]) -> dict[Size, Size]:
        """0x0 for a size that gets none."""
        found = Histogram.of((*size, 1) for size in sizes)
        placed = self.place(found.width, found.height)
        buckets = map(Size, placed.bucket_width.tolist(), placed.bucket_height.tolist())
        return dict(zip(found.sizes, buckets, strict=True))


@dataclass(frozen=True)
class BucketPolicy:
    """`build` gets parameters whose `step` and `exif` are filled in, and raises Invalid where its trainer would."""

    name: str
    build: Callable[[Params, Histogram], Bucketing]
    takes: tuple[str, ...] = ()  # beside `resolution`, `step` and `exif`
    step_for: Callable[[str | None], int] | None = None  # an architecture. Without, as the default policy
    exif: Exif = "ignore"
    fits_sizes: bool = False  # whether `build` looks at the histogram
    example: Mapping[str, str] = field(default_factory=dict)  # for parameters that have no default

    def accepts(self, parameter: str) -> bool:
        return parameter in ("policy", "resolution", "step", "exif", *self.takes)


def parse_size(text: str, parameter: str) -> Size:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[xX×*,]\s*([0-9]{1,9})\s*)?", text)
    size = Size(int(match[1]), int(match[2] or match[1])) if match else Size(0, 0)
    if not all(0 < side <= MAX_BUCKET_SIDE for side in size):
        raise Invalid(f"{parameter}: {text!r} is not a size like 1024 or 1024x768, with sides to {MAX_BUCKET_SIDE}.")
    return size


def with_mirrors(halves: Iterable[tuple[int, int]]) -> set[Size]:
    return {size for width, height in halves for size in (Size(width, height), Size(height, width))}


def down(value: _N, step: int) -> _N:
    return value - value % step


def rounded(value: NDArray[Any]) -> Floats:
    return np.asarray(np.floor(value + 0.5), np.float64)


def nearest_index(choices: Floats, values: Floats, distance: Callable[[Floats, Floats], Floats]) -> Ints:
    """For each value, the choice at the least distance; among equals, the first."""
    distinct, first = np.unique(choices, return_index=True)
    above = np.minimum(np.searchsorted(distinct, values), len(distinct) - 1)
    below = np.maximum(above - 1, 0)
    down_by, up_by = distance(distinct[below], values), distance(distinct[above], values)
    take_below = (down_by < up_by) | ((down_by == up_by) & (first[below] < first[above]))
    return np.where(take_below, first[below], first[above])


def nearest(buckets: list[Size], ratio: Floats, distance: Callable[[Floats, Floats], Floats]) -> tuple[Ints, Ints]:
    table = np.array(buckets, np.int64)
    chosen = table[nearest_index(table[:, 0] / table[:, 1], ratio, distance)]
    return chosen[:, 0], chosen[:, 1]


def difference(bucket_ratio: Floats, ratio: Floats) -> Floats:
    """The usual distance: plain, with no logarithm."""
    return np.abs(bucket_ratio - ratio)


def cover(width: Ints, height: Ints, bucket_width: Ints, bucket_height: Ints) -> Sides:
    """The bucket, and the least resize that covers it."""
    scale = np.maximum(bucket_width / width, bucket_height / height)
    return bucket_width, bucket_height, rounded(width * scale), rounded(height * scale)


def one_resolution(params: Params) -> Size:
    """For a trainer in whose settings `512,768` is two resolutions, and not one size."""
    if "," in params.resolution:
        raise Invalid(f"resolution: {params.resolution!r} is a list. Ask for one resolution at a time.")
    return parse_size(params.resolution, "resolution")
