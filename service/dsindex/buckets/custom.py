"""The user's own ratios or sizes. Each image goes to the bucket that crops it least."""

import math
import re

import numpy as np

from dsindex.errors import Invalid
from dsindex.model import Size

from . import Bucketing, BucketPolicy, Floats, Histogram, Ints, Params, Sides, cover, down, nearest, parse_size

MIN_FILL = 0.95
_NUMBER = r"([0-9]{1,6}(?:\.[0-9]*)?|\.[0-9]+)"


def build(params: Params, _: Histogram) -> Bucketing:
    area, step = parse_size(params.resolution, "resolution").area, params.step or 1
    if not (params.ratios or params.sizes):
        raise Invalid("policy=custom needs `ratios` (1:1,4:3,3:4) or `sizes` (1024x1024,832x1216).")
    buckets = {_for_ratio(ratio, area, step) for ratio in parse_ratios(params.ratios)}
    for text in _items(params.sizes):
        size = parse_size(text, "sizes")
        if text.isdigit():
            raise Invalid(f"sizes: {text!r} has one side only. Write both, like 832x1216.")
        if size.width % step or size.height % step:
            raise Invalid(f"sizes: {text} is not a multiple of the step ({step}). Change the size or `step`.")
        buckets.add(size)
    return least_crop(params, sorted(buckets))


POLICY = BucketPolicy(
    "custom", build, ("architecture", "ratios", "sizes"), example={"ratios": "1:1,4:3,3:4,3:2,2:3,16:9,9:16"}
)


def least_crop(params: Params, buckets: list[Size]) -> Bucketing:
    largest_first = sorted(buckets, key=lambda size: -size.area)

    def rule(width: Ints, height: Ints) -> Sides:
        return cover(width, height, *nearest(largest_first, width / height, loss))

    return Bucketing(params, buckets, rule)


def loss(bucket_ratio: Floats, ratio: Floats) -> Floats:
    """The share of an image that a crop to the bucket's shape removes."""
    return 1 - np.minimum(bucket_ratio / ratio, ratio / bucket_ratio)


def parse_ratios(text: str | None) -> list[float]:
    if slip := re.search(r"(?:^|[,;\s])([0-9]+\s*;\s*[0-9]+)\s*(?:$|[,;\s])", text or ""):
        one, two = (slip[1].replace(";", mark) for mark in ":,")
        raise Invalid(f"ratios: {slip[1]!r} is unclear. Write {one!r} for one ratio, or {two!r} for two.")
    return [parse_ratio(item, "ratios") for item in _items(text)]


def _items(text: str | None) -> list[str]:
    """Split at commas, semicolons or spaces, but not at the spaces in `4 : 3`."""
    items = re.findall(r"[^,;\s]+", re.sub(r"\s*([:/xX×*])\s*", r"\1", text or ""))
    if text and not items:
        raise Invalid(f"{text!r} names no ratio or size.")
    return items


def parse_ratio(text: str, parameter: str) -> float:
    match = re.fullmatch(rf"{_NUMBER}(?:\s*[:/xX×]\s*{_NUMBER})?", text)
    width, height = (float(match[1]), float(match[2] or 1)) if match else (0, 0)
    if text.isdigit() and width > 4:
        # More likely the tail of `1,33` than a strip that is 33 times as wide as it is high.
        raise Invalid(f"{parameter}: write {text!r} as {text}:1 if that is meant. Decimals take a point: 1.33.")
    if not (height and 1 / 64 <= width / height <= 64):
        raise Invalid(f"{parameter}: {text!r} is not a ratio like 4:3, 4/3 or 1.33, between 1:64 and 64:1.")
    return width / height


def _for_ratio(ratio: float, area: int, step: int) -> Size:
    """The aligned size nearest in shape among those that fill the area, or else the fullest one."""
    if ratio < 1:
        return _for_ratio(1 / ratio, area, step).turned()
    long, short = down(int(math.sqrt(area * ratio)), step), down(int(math.sqrt(area / ratio)), step)
    near = [(long + i * step, short + j * step) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    fitting = [(w, h) for w, h in near if w >= h > 0 and w * h <= area and (ratio > 1 or w == h)]
    if not fitting or not short:
        raise Invalid(f"ratios: {ratio:.3g}:1 does not fit the resolution with a step of {step}. Raise `resolution`.")
    full = [Size(w, h) for w, h in fitting if w * h >= min(MIN_FILL * area, long * short)]
    return min(full, key=lambda size: (round(abs(math.log(size.width / size.height / ratio)), 9), -size.area))
