"""An image takes the ratio that is nearest by logarithm, at the resolution's area."""

import math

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

from ..base import Trainer

_DECIMALS = 3


def build(params: Params, _: Histogram) -> Bucketing:
    area, step = round(math.sqrt(one_resolution(params).area), _DECIMALS) ** 2, params.step or 1
    ratios = sorted({round(ratio, _DECIMALS) for ratio in _ratios(params)})
    widths = [math.sqrt(area * ratio) for ratio in ratios]
    buckets = [Size(round(width / step) * step, round(area / width / step) * step) for width in widths]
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


class DiffusionPipe(Trainer):
    title = "diffusion-pipe"
    policy = BucketPolicy(
        "diffusion-pipe", build, _TAKES, lambda _: 16, example={"min_ar": "0.5", "max_ar": "2", "count": "7"}
    )
    drops_short_batches = True


TRAINER = DiffusionPipe()
