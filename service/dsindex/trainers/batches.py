"""From placed items to batches, for a dry run and for a plan alike."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dsindex.buckets import Bucketing
from dsindex.catalogue import NEVER_BATCHED, NO_STEP
from dsindex.model import Size
from dsindex.wording import counted

from .base import DryRun, Item, Placed


class Bucket(NamedTuple):
    """Items that may share a batch."""

    size: Size
    frames: int
    group: str
    items: list[Item]
    batch_size: int

    @property
    def samples(self) -> int:
        return sum(item.repeats for item in self.items)

    def batches(self, run: DryRun) -> int:
        return run.trainer.batches(self.samples, self.batch_size)


def placements(bucketing: Bucketing, sizes: Iterable[Size]) -> Mapping[Size, Placed]:
    """Of those that get a bucket."""
    distinct = list(set(sizes))
    rows = np.column_stack(bucketing.place(*np.array(distinct, np.int64).reshape(-1, 2).T)).tolist()
    return {size: Placed(Size(*row[:2]), Size(*row[2:])) for size, row in zip(distinct, rows, strict=True) if row[0]}


def spread(items: Sequence[Item], samples: int) -> list[Item]:
    """With as many repeats as make so many samples. The first ones get the rest."""
    each, rest = divmod(samples, len(items) or 1)
    return [item._replace(repeats=each + (number < rest)) for number, item in enumerate(items)]


def buckets_of(items: Iterable[Item], batch_size: int) -> list[Bucket]:
    groups: dict[tuple[Size, int, str], list[Item]] = defaultdict(list)
    for item in items:
        if item.placed:
            groups[item.placed.bucket, item.frames, item.group].append(item)
    return [Bucket(*key, groups[key], groups[key][0].batch_size or batch_size) for key in sorted(groups)]


def name_unbatched(run: DryRun) -> int:
    """Report the sources that are in no batch. Returns the number of batches."""
    buckets = buckets_of(run.items, run.dataset.batch_size)
    batched = {item.path for bucket in buckets if bucket.batches(run) for item in bucket.items}
    for bucket in (bucket for bucket in buckets if not bucket.batches(run)):
        short = f"has {counted(bucket.samples, 'sample')}, and a batch takes {bucket.batch_size:,}"
        for item in bucket.items:
            effect = "it trains only at another size" if item.path in batched else "it never trains"
            run.report(NEVER_BATCHED, item.path, f"Its bucket of {bucket.size} {short}, so {effect}.")
    return sum(bucket.batches(run) for bucket in buckets)


def report_no_step(run: DryRun) -> None:
    """For a run that has no batch. If it has no item either, the check says so by itself."""
    if run.items and not run.is_partial:
        fullest = max(buckets_of(run.items, run.dataset.batch_size), key=lambda bucket: bucket.samples)
        figures = f"The fullest has {counted(fullest.samples, 'sample')}, and a batch takes {fullest.batch_size:,}."
        run.report(NO_STEP, "", f"No bucket fills a batch, so no step is left. {figures}")
