"""It has no list of buckets: each image keeps its own shape, shrunk into the area if need be."""

from functools import partial

import numpy as np

from dsindex.buckets import Bucketing, BucketPolicy, Histogram, Ints, Params, Sides, cover, one_resolution
from dsindex.errors import Invalid


def build(params: Params, _: Histogram) -> Bucketing:
    resolution = one_resolution(params)
    if resolution.width != resolution.height:
        raise Invalid(f"resolution: ai-toolkit takes one number, such as 1024, and no {resolution}.")
    return Bucketing(params, [], partial(place, resolution.area, params.step or 1))


def place(area: float, step: int, width: Ints, height: Ints) -> Sides:
    target = np.minimum(width * height, area)
    # Python's power, as in the trainer. NumPy's can differ in the last bit, which decides the bucket of a square.
    scale = np.array([share**0.5 for share in (target / (width * height)).tolist()])
    across, down = width * scale / step, height * scale / step
    bucket_width, bucket_height = np.maximum(np.floor(across), 1) * step, np.maximum(np.floor(down), 1) * step
    least_error = np.full(len(width), np.inf)
    for w in np.floor(across) * step, np.ceil(across) * step:
        for h in np.floor(down) * step, np.ceil(down) * step:
            error = np.where((w * h > 0) & (w * h <= area), np.abs(w * h - target), np.inf)
            is_better = error < least_error
            bucket_width, bucket_height = np.where(is_better, w, bucket_width), np.where(is_better, h, bucket_height)
            least_error = np.minimum(error, least_error)
    scale = np.maximum(bucket_width / width, bucket_height / height)
    return bucket_width, bucket_height, np.ceil(width * scale), np.ceil(height * scale)


def to_square(side: int, width: Ints, height: Ints) -> Sides:
    return cover(width, height, np.full_like(width, side), np.full_like(height, side))


POLICY = BucketPolicy("ai-toolkit", build, step_for=lambda _: 32, exif="apply")
