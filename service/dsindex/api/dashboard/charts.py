"""Bars and ticks for the page's SVG charts. Positions are shares of the plot, from 0 to 1."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsindex.buckets import Histogram
from dsindex.model import Size, counted
from dsindex.queries.buckets import Bucket

_MOST_BUCKETS, _BUCKET_LABELS = 96, 7
_OCTAVES, _BINS = 2, 81  # from 1:4 to 4:1, with 1:1 in the middle of a bin
_LENGTH_BINS = 50
_RATIOS = ((1, 4), (1, 2), (3, 4), (1, 1), (4, 3), (2, 1), (4, 1))


class Bar(NamedTuple):
    left: float
    width: float
    height: float
    title: str


class Chart(NamedTuple):
    """`top` is the count at full height. `marks` are small ticks with no label."""

    bars: list[Bar]
    top: int
    labels: list[tuple[float, str]]
    marks: Sequence[float] = ()
    left_out: int = 0


def of_buckets(buckets: list[Bucket]) -> Chart:
    """The fullest buckets, from tall to wide."""
    used = sorted((bucket for bucket in buckets if bucket.images), key=lambda bucket: -bucket.images)
    shown = sorted(used[:_MOST_BUCKETS], key=lambda bucket: (bucket.width / bucket.height, bucket.width))
    top, slot = _round_up(used[0].images if used else 0), 1 / max(len(shown), _BUCKET_LABELS)
    bars, labels = [], {}
    for place, bucket in enumerate(shown):
        name, middle = f"{bucket.width}×{bucket.height}", 0.5 + (place - (len(shown) - 1) / 2) * slot
        title = f"{name}: {counted(bucket.images, 'image')}, mean crop {bucket.mean_crop:.1%}"
        bars.append(Bar(middle - 0.4 * slot, 0.8 * slot, bucket.images / top, title))
        labels[middle, name] = bucket.images
    spaced: list[tuple[float, str]] = []
    for middle, name in sorted(labels, key=labels.__getitem__, reverse=True):
        if all(abs(middle - other) > 0.9 / _BUCKET_LABELS for other, _ in spaced):
            spaced.append((middle, name))
    return Chart(bars, top, spaced, left_out=len(used) - len(shown))


def of_ratios(found: Histogram, buckets: Sequence[Size]) -> Chart:
    """Images by aspect ratio on a log scale, with a mark for each bucket. The end bins take all beyond."""
    octaves = np.clip(np.log2(found.width / found.height), -_OCTAVES, _OCTAVES)
    bins = np.rint((octaves / _OCTAVES + 1) / 2 * (_BINS - 1)).astype(np.int64)
    images = np.bincount(bins, found.images, _BINS).astype(np.int64).tolist()
    top = _round_up(max(images))
    bars = [
        Bar(
            (place + 0.1) / _BINS,
            0.8 / _BINS,
            n / top,
            f"Width ÷ height near {_ratio(place):.2f}: {counted(n, 'image')}",
        )
        for place, n in enumerate(images)
        if n
    ]
    labels = [(_position(width, height), f"{width}:{height}") for width, height in _RATIOS]
    return Chart(bars, top, labels, sorted({_position(*bucket) for bucket in buckets}))


def of_lengths(lengths: Counter[int]) -> Chart:
    """Videos by their number of frames."""
    frames_each = -(-max(lengths, default=1) // _LENGTH_BINS)
    videos: Counter[int] = Counter()
    for frames, count in lengths.items():
        videos[(frames - 1) // frames_each] += count
    top, bars = _round_up(max(videos.values(), default=0)), []
    for place, count in sorted(videos.items()):
        shortest, longest = place * frames_each + 1, (place + 1) * frames_each
        span = counted(longest, "frame") if frames_each == 1 else f"{shortest:,} to {longest:,} frames"
        bars.append(
            Bar((place + 0.1) / _LENGTH_BINS, 0.8 / _LENGTH_BINS, count / top, f"{span}: {counted(count, 'video')}")
        )
    labels = [(place / _LENGTH_BINS, f"{place * frames_each:,}") for place in range(0, _LENGTH_BINS + 1, 10)]
    return Chart(bars, top, labels)


def _ratio(place: int) -> float:
    return float(2 ** (_OCTAVES * (2 * place / (_BINS - 1) - 1)))


def _position(width: int, height: int) -> float:
    octaves = min(max(math.log2(width / height), -_OCTAVES), _OCTAVES)
    return ((octaves / _OCTAVES + 1) / 2 * (_BINS - 1) + 0.5) / _BINS


def _round_up(images: int) -> int:
    """An even number with few digits, so that the line halfway up has a whole label too."""
    step = max(2, int(10 ** (len(str(images)) - 1)) // 5)
    return max(step, -(-images // step) * step)
