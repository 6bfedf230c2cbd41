"""The K buckets that crop this dataset least, found exactly.

An image's best bucket is one of the two whose ratios enclose its own. So the total loss splits into
terms between neighbouring buckets, and a dynamic programme over the candidates, in order of ratio,
finds the least. Prefix sums over the size histogram give each term in constant time.
"""

import numpy as np

from dsindex.errors import Invalid
from dsindex.model import Size

from . import ABANDONED, Bucketing, BucketPolicy, Floats, Histogram, Ints, Params, down, parse_size
from .custom import MIN_FILL, least_crop

MAX_CANDIDATES = 2500
_MAX_RATIO = 16
_ROWS_AT_ONCE = 64


def build(params: Params, sizes: Histogram) -> Bucketing:
    if not (count := params.count):
        raise Invalid("policy=optimal needs `count`, the number of buckets to choose.")
    choices = candidates(params)
    valid = (sizes.width > 0) & (sizes.height > 0)
    ratios = sizes.width[valid] / sizes.height[valid]
    if not len(ratios):
        return least_crop(params, [min(choices, key=lambda size: abs(size.width - size.height))])
    chosen = _solve(np.array([w / h for w, h in choices]), ratios, sizes.images[valid], count)
    return least_crop(params, sorted(choices[index] for index in chosen))


_TAKES = ("architecture", "min_side", "max_side", "count")
POLICY = BucketPolicy("optimal", build, _TAKES, fits_sizes=True, example={"count": "12"})


def candidates(params: Params) -> list[Size]:
    """Aligned sizes that fill 95 to 100% of the area, by ratio; of two with one ratio, the larger."""
    area, step = parse_size(params.resolution, "resolution").area, params.step or 1
    low = params.min_side or int((MIN_FILL * area / _MAX_RATIO) ** 0.5)
    high = params.max_side or int((area * _MAX_RATIO) ** 0.5)
    by_ratio: dict[float, Size] = {}
    for w in range(max(step, down(low + step - 1, step)), high + 1, step):
        for h in range(down(min(area // w, high), step), max(low, 1) - 1, -step):
            if w * h < MIN_FILL * area:
                break
            by_ratio[w / h] = Size(w, h)
        if len(by_ratio) > MAX_CANDIDATES:
            raise Invalid(f"Over {MAX_CANDIDATES} buckets to choose from. Raise `step` or `min_side`.")
    if not by_ratio:
        raise Invalid(f"No bucket with a step of {step} fills 95% of the area. Lower `step`, or widen the sides.")
    return [by_ratio[ratio] for ratio in sorted(by_ratio)]


def _solve(choices: Floats, ratios: Floats, weights: Ints, count: int) -> list[int]:
    """Maximise the area kept: bucket ratio b keeps r/b of a narrower image, and b/r of a wider one."""
    order = np.argsort(ratios)
    ratios, weights = ratios[order], weights[order]
    times = np.concatenate([[0], np.cumsum(weights * ratios)])  # of the first i images
    over = np.concatenate([np.cumsum((weights / ratios)[::-1])[::-1], [0]])  # of all from the i-th on
    at = np.searchsorted(ratios, choices)
    # between[j, i]: kept of the images between neighbours i < j, which part at the geometric mean.
    between = np.full((len(choices), len(choices)), -np.inf)
    for j in range(1, len(choices)):
        part = np.searchsorted(ratios, np.sqrt(choices[:j] * choices[j]))
        between[j, :j] = choices[:j] * (over[at[:j]] - over[part]) + (times[at[j]] - times[part]) / choices[j]
    # kept[j]: the most that is kept below j, when j is the widest of the buckets chosen so far.
    kept, above = times[at] / choices, choices * over[at]
    trail = []
    for _ in range(min(count, len(choices)) - 1):
        if ABANDONED.get()():
            raise Invalid("Nobody waits for these buckets any more.")
        with_another, neighbours = _best_neighbours(between, kept)
        if (with_another + above).max() <= (kept + above).max() * (1 + 1e-12):
            break  # a further bucket would stay empty
        trail.append(neighbours)
        kept = with_another
    chosen = [int((kept + above).argmax())]
    for previous in reversed(trail):
        chosen.append(int(previous[chosen[-1]]))
    return chosen


def _best_neighbours(between: Floats, kept: Floats) -> tuple[Floats, Ints]:
    """For each row, the greatest `between + kept` and its column. By slices, so as not to copy the whole table."""
    best, columns = np.empty(len(kept)), np.empty(len(kept), np.int64)
    for start in range(0, len(kept), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        options = between[rows, : rows.stop] + kept[: rows.stop]
        best[rows], columns[rows] = options.max(axis=1), options.argmax(axis=1)
    return best, columns
