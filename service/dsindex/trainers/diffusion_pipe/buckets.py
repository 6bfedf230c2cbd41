"""An image takes the ratio that is nearest by logarithm, at the resolution's area."""

import math
from collections.abc import Iterable

import numpy as np

from dsindex.buckets import (
    Bucketing,
    BucketPolicy,
    Histogram,
    Ints,
    Params,
    Sides,
    cover,
    difference,
    nearest_index,
    one_resolution,
)
from dsindex.buckets.custom import parse_ratios
from dsindex.errors import Invalid
from dsindex.model import Size


def distinct(values: Iterable[float]) -> list[float]:
    return sorted({round(value, 3) for value in values})


def bucket_at(ratio: float, resolution: float, step: int) -> Size:
    width = math.sqrt(resolution**2 * ratio)
    return Size(round(width / step) * step, round(resolution**2 / width / step) * step)


def build(params: Params, _: Histogram) -> Bucketing:
    (resolution,), step = distinct([math.sqrt(one_resolution(params).area)]), params.step or 1
    ratios = distinct(_ratios(params))
    buckets = [bucket_at(ratio, resolution, step) for ratio in ratios]
    if not all(bucket.area for bucket in buckets):
        raise Invalid(f"diffusion-pipe would get a side of 0 with a step of {step}. Raise `resolution`.")

    def rule(width: Ints, height: Ints) -> Sides:
        chosen = np.array(buckets)[nearest_index(np.log(ratios), np.log(width / height), difference)]
        return cover(width, height, *chosen.T)

    return Bucketing(params, sorted(set(buckets)), rule)


def _ratios(params: Params) -> list[float]:
    low, high, count = params.min_ar, params.max_ar, params.count
    if not params.enable_bucket:
        return [1.0]
    if params.ratios and not (low or high or count):
        return parse_ratios(params.ratios)
    if low and high and count and not params.ratios:
        return list(np.geomspace(low, high, count))
    raise Invalid("policy=diffusion-pipe needs either `ratios` (1:1,4:3,3:4), or `min_ar`, `max_ar` and `count`.")


_TAKES = ("enable_bucket", "ratios", "min_ar", "max_ar", "count")
POLICY = BucketPolicy(
    "diffusion-pipe", build, _TAKES, lambda _: 16, example={"min_ar": "0.5", "max_ar": "2", "count": "7"}
)
