"""The page's lists of bars. Each bar has the value that chooses its pictures."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from dsindex.buckets import Bucketing, Histogram, Ints
from dsindex.queries.buckets import Bucket

MOST_BUCKETS, _LENGTH_BARS = 200, 12
_SHAPES = {
    f"{width}:{height}": np.log(width / height)
    for width, height in (
        (1, 4), (1, 3), (1, 2), (9, 16), (2, 3), (3, 4), (1, 1), (4, 3), (3, 2), (16, 9), (2, 1), (3, 1), (4, 1),
    )
}  # fmt: skip


class Bar(NamedTuple):
    label: str
    total: int
    value: str


def of_buckets(buckets: list[Bucket]) -> list[Bar]:
    """The fullest, from tall to wide."""
    used = sorted((bucket for bucket in buckets if bucket.images), key=lambda bucket: -bucket.images)[:MOST_BUCKETS]
    used.sort(key=lambda bucket: (bucket.width / bucket.height, bucket.width))
    return [Bar(f"{each.width}×{each.height}", each.images, f"{each.width}x{each.height}") for each in used]


def in_bucket(found: Histogram, bucketing: Bucketing, value: str) -> Histogram:
    placed = bucketing.place(found.width, found.height)
    match = re.fullmatch("([0-9]{1,9})x([0-9]{1,9})", value)
    width, height = map(int, match.groups()) if match else (-1, -1)
    return found.only((placed.bucket_width == width) & (placed.bucket_height == height))


def of_shapes(found: Histogram) -> list[Bar]:
    """By the nearest of the usual aspect ratios."""
    images = np.bincount(_shapes(found), found.images, len(_SHAPES)).astype(np.int64).tolist()
    return [Bar(shape, total, shape) for shape, total in zip(_SHAPES, images, strict=True) if total]


def in_shape(found: Histogram, value: str) -> Histogram:
    return found.only(_shapes(found) == (list(_SHAPES).index(value) if value in _SHAPES else -1))


def _shapes(found: Histogram) -> Ints:
    ratios = np.array(list(_SHAPES.values()))
    return np.searchsorted((ratios[1:] + ratios[:-1]) / 2, np.log(found.width / found.height))


def of_lengths(videos_by_frames: Counter[int]) -> list[Bar]:
    """The value of each is its least and its most frames, like `5-8`."""
    frames_each, videos = -(-max(videos_by_frames, default=1) // _LENGTH_BARS), Counter[int]()
    for frames, count in videos_by_frames.items():
        videos[frames if len(videos_by_frames) <= _LENGTH_BARS else -(-frames // frames_each) * frames_each] += count
    spread = 0 if len(videos_by_frames) <= _LENGTH_BARS else frames_each - 1
    return [
        Bar(f"{most - spread:,} to {most:,}" if spread else f"{most:,}", count, f"{most - spread}-{most}")
        for most, count in sorted(videos.items())
    ]
