"""musubi-tuner's buckets for images."""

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
    down,
    nearest,
    parse_size,
    with_mirrors,
)
from dsindex.errors import Invalid

_STEP_16 = ("hv", "hv15", "wan", "fp", "fk", "f2d", "f2k4b", "f2k9b", "qi", "qie", "qil", "k5", "zi", "i4", "kr2")
STEPS = dict.fromkeys(_STEP_16, 16) | {"ho1": 32, "mmh3": 32}


def step_for(architecture: str | None) -> int:
    if architecture is not None and architecture not in STEPS:
        raise Invalid(f"musubi-tuner has no architecture {architecture!r}. Use one of: {', '.join(STEPS)}.")
    return STEPS.get(architecture or "", 16)


def build(params: Params, _: Histogram) -> Bucketing:
    resolution, step = parse_size(params.resolution, "resolution"), params.step or 1
    area = resolution.area
    side = math.isqrt(area)
    if not params.enable_bucket:
        buckets = [resolution]
    elif side < 2 * step:
        raise Invalid(f"musubi-tuner needs a resolution of at least {2 * step}x{2 * step} with a step of {step}.")
    else:
        halves = [(a, down(area // a, step)) for a in range(down(side // 2, step), side + step, step)]
        buckets = sorted(with_mirrors(halves))

    def rule(width: Ints, height: Ints) -> Sides:
        bucket_width, bucket_height = nearest(buckets, width / height, difference)
        if params.no_upscale and params.enable_bucket:
            small = width * height <= area
            bucket_width = np.where(small, down(width, step), bucket_width)
            bucket_height = np.where(small, down(height, step), bucket_height)
        return cover(width, height, bucket_width, bucket_height)

    return Bucketing(params, buckets, rule)


POLICY = BucketPolicy("musubi", build, ("architecture", "no_upscale", "enable_bucket"), step_for)
