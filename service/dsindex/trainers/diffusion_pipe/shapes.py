"""The buckets of one [[directory]], and which of them a source goes to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dsindex.model import Size

from .buckets import bucket_at


class Shape(NamedTuple):
    """A bucket. `ratio` is None for one of `size_buckets`."""

    size: Size
    frames: int
    ratio: float | None = None

    @property
    def cache_name(self) -> str:
        return "cache_" + ("" if self.ratio is None else f"{self.ratio:.3f}x") + f"{self.size}x{self.frames}"


@dataclass(frozen=True)
class Shapes:
    """`fixed` are its `size_buckets`, the longest first. They overrule `resolutions` and `lengths`."""

    ratios: Sequence[float]
    resolutions: Sequence[float]
    lengths: Sequence[int]
    fixed: Sequence[Shape]
    step: int

    def of(self, size: Size, frames: int) -> list[Shape]:
        """Empty for a video that is too short. One of several frames never goes to a bucket of one."""
        nearest_first = np.argsort(np.abs(np.log(size.width / size.height) - np.log(self.ratios)), kind="stable")
        shortest = min(frames, 2)
        if self.fixed:  # The trainer looks up a ratio's place among the sorted ones in the list as it is written.
            candidates = (self.fixed[place] for place in nearest_first)
            return [shape for shape in candidates if shortest <= shape.frames <= frames][:1]
        length = max((each for each in self.lengths if shortest <= each <= frames), default=None)
        return [] if length is None else self.at(self.ratios[nearest_first[0]], length)

    def at(self, ratio: float, frames: int) -> list[Shape]:
        return [Shape(bucket_at(ratio, resolution, self.step), frames, ratio) for resolution in self.resolutions]

    def all(self) -> Sequence[Shape]:
        return self.fixed or [shape for ratio in self.ratios for each in self.lengths for shape in self.at(ratio, each)]


def nearest_batch_size(by_resolution: Sequence[Sequence[int]], size: Size) -> int:
    return min(by_resolution, key=lambda pair: abs(pair[0] - math.sqrt(size.area)))[1]
