"""It has nine shapes and their mirrors, and thinks in height over width."""

import math
from functools import partial

import numpy as np

from dsindex.buckets import Bucketing, BucketPolicy, Histogram, Ints, Params, Sides, difference, nearest, one_resolution
from dsindex.errors import Invalid
from dsindex.model import Size

_RATIOS = (1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4)


def build(params: Params, _: Histogram) -> Bucketing:
    resolution, step = one_resolution(params), params.step or 1
    shapes: list[tuple[float, float]] = [resolution.turned()]  # `WxH` is the one bucket
    if params.resolution.strip().isdigit():
        wide = [
            (1 / math.sqrt(ratio) * resolution.width, ratio / math.sqrt(ratio) * resolution.width) for ratio in _RATIOS
        ]
        shapes = wide + [(width, height) for height, width in wide]
    # The trainer settles ties by the order of just such a set, of (height, width) pairs.
    turned = list({Size(round(height / step) * step, round(width / step) * step) for height, width in shapes})
    if not all(size.area for size in turned):
        raise Invalid(f"OneTrainer would get a side of 0 with a step of {step}. Raise `resolution`.")
    return Bucketing(params, sorted(size.turned() for size in turned), partial(_place, turned))


def _place(turned: list[Size], width: Ints, height: Ints) -> Sides:
    bucket_height, bucket_width = nearest(turned, height / width, difference)
    is_taller = height / width > bucket_height / bucket_width
    resized_width = np.where(is_taller, bucket_width, np.rint(width * (bucket_height / height)))
    resized_height = np.where(is_taller, np.rint(height * (bucket_width / width)), bucket_height)
    return bucket_width, bucket_height, resized_width, resized_height


POLICY = BucketPolicy("onetrainer", build, step_for=lambda _: 64, exif="apply")
