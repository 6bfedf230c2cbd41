"""It has no list of buckets: each aspect ratio, rounded, gives a size. Sizes of one rounded ratio share batches."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from dsindex.buckets import Bucketing, BucketPolicy, Histogram, Ints, Params, Sides, cover, one_resolution
from dsindex.errors import Invalid
from dsindex.model import NO_SIZE, Size

# Near these megapixels, a square gets this side instead of its own.
_USUAL_SIDES = {0.25: 512, 0.5: 768, 1.0: 1024, 2.0: 1536, 4.0: 2048}


class Rule(NamedTuple):
    """Its `resolution` is in megapixels if it is `by_area`, and else the short side. `ratios` are those to crop to."""

    resolution: float
    by_area: bool
    step: int
    digits: int = 2
    crops_square: bool = False
    ratios: tuple[float, ...] = ()

    def ratio(self, size: Size) -> float:
        return round(size.width / size.height, self.digits)

    def bucket(self, size: Size) -> Size | None:
        """None where its arithmetic fails, which makes it pass over the image."""
        if self.crops_square:
            return self.square
        own = self.ratio(size)
        ratio = min(self.ratios, key=lambda each: abs(each - own), default=own)
        if ratio <= 0 or isinstance(ratio, int):
            return None
        if self.by_area:
            side = self._aligned(int(math.sqrt(self.resolution * 1e6)))
            width, height = side * math.sqrt(ratio), side / math.sqrt(ratio)
        elif size.width < size.height:
            width, height = self.resolution, int(self.resolution / ratio)
        else:
            width, height = int(self.resolution * ratio), self.resolution
        bucket = Size(self._aligned(width), self._aligned(height))
        return self.square if self.ratio(bucket) == 1 else bucket

    @property
    def square(self) -> Size:
        if not self.by_area:
            return Size(int(self.resolution), int(self.resolution))
        usual = (side for megapixels, side in _USUAL_SIDES.items() if abs(self.resolution - megapixels) < 0.05)
        side = self._aligned(next(usual, math.sqrt(self.resolution * 1e6)))
        return Size(side, side)

    def _aligned(self, side: float) -> int:
        return max(round(side / self.step), 1) * self.step


def build(params: Params, _: Histogram) -> Bucketing:
    resolution = one_resolution(params)
    if resolution.width != resolution.height:
        raise Invalid(f"resolution: SimpleTuner takes one number, such as 1024, and not {resolution}.")
    return Bucketing(params, [], partial(_place, Rule(resolution.area / 1e6, True, params.step or 1)))


def _place(rule: Rule, width: Ints, height: Ints) -> Sides:
    """Numpy rounds some ties otherwise than Python, so each ratio is rounded by itself."""
    ratios = [round(each, rule.digits) for each in (width / np.maximum(height, 1)).tolist()]
    _, first, which = np.unique(ratios, return_index=True, return_inverse=True)
    examples = map(Size, width[first].tolist(), np.maximum(height[first], 1).tolist())
    buckets = np.array([rule.bucket(size) or NO_SIZE for size in examples], np.int64)[which]
    return cover(width, height, buckets[:, 0], buckets[:, 1])


POLICY = BucketPolicy("simpletuner", build, step_for=lambda _: 64)
