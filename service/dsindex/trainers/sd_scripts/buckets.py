"""kohya sd-scripts' buckets."""

import math
from functools import partial

import numpy as np

from dsindex.buckets import (
    Bucketing,
    BucketPolicy,
    Floats,
    Histogram,
    Ints,
    Params,
    Sides,
    difference,
    down,
    nearest,
    parse_size,
    rounded,
    with_mirrors,
)
from dsindex.errors import Invalid
from dsindex.model import Size


def build(params: Params, _: Histogram) -> Bucketing:
    resolution, step = parse_size(params.resolution, "resolution"), params.step or 1
    area = resolution.area
    if not params.enable_bucket:
        return Bucketing(params, [resolution], partial(_listed, [resolution]))
    low = down(256 if params.min_side is None else params.min_side, step)
    high = down((params.max_side or 1024) + step - 1, step)
    if low > min(resolution):
        raise Invalid(f"sd-scripts needs min_side ({low}) to be at most the resolution's shorter side.")
    if high < max(resolution):
        raise Invalid(f"sd-scripts needs max_side ({high}) to be at least the resolution's longer side.")
    params = params.but(min_side=low, max_side=high)
    if params.no_upscale:
        return Bucketing(params, [], partial(_shrunk, area, step))
    if low == 0:
        raise Invalid(f"sd-scripts needs min_side to be at least the step ({step}).")
    square = down(math.isqrt(area), step)
    halves = [(x, y) for x in range(low, high + 1, step) if (y := min(high, down(area // x, step))) >= low]
    buckets = sorted(with_mirrors([(square, square), *halves]))
    return Bucketing(params, buckets, partial(_listed, buckets))


_TAKES = ("architecture", "min_side", "max_side", "no_upscale", "enable_bucket")
POLICY = BucketPolicy("sd-scripts", build, _TAKES, step_for=lambda _: 64)


def _listed(buckets: list[Size], width: Ints, height: Ints) -> Sides:
    ratio = width / height
    bucket_width, bucket_height = nearest(buckets, ratio, difference)
    exact = np.isin(width << 32 | height, [w << 32 | h for w, h in buckets])
    bucket_width, bucket_height = np.where(exact, width, bucket_width), np.where(exact, height, bucket_height)
    scale = np.where(ratio > bucket_width / bucket_height, bucket_height / height, bucket_width / width)
    return bucket_width, bucket_height, rounded(width * scale), rounded(height * scale)


def _shrunk(area: int, step: int, width: Ints, height: Ints) -> Sides:
    """bucket_no_upscale: shrink into the area, aligning whichever side bends the ratio less."""

    def aligned(side: Floats) -> Floats:
        return rounded(side) // step * step

    ratio = width / height
    ideal_width = np.sqrt(area * ratio)
    by_width, by_height = aligned(ideal_width), aligned(area / ideal_width)
    width_error = np.abs(by_width / aligned(by_width / ratio) - ratio)
    height_error = np.abs(aligned(by_height * ratio) / by_height - ratio)
    keep_width = width_error < height_error
    # The trainer divides by zero where either error is not finite.
    crash = np.where(np.isfinite(width_error + height_error), 0, np.nan)
    small = width * height <= area
    new_width = np.where(small, width, np.where(keep_width, by_width, rounded(by_height * ratio)) + crash)
    new_height = np.where(small, height, np.where(keep_width, rounded(by_width / ratio), by_height))
    return aligned(new_width), aligned(new_height), new_width, new_height
