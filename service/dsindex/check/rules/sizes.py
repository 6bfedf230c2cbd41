"""What buckets may do wrong to an image. These rules judge many sizes at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsindex.buckets import Bucketing, Histogram, Placement
from dsindex.catalogue import NEVER_BATCHED, NO_BUCKET, Problem, ProblemKind
from dsindex.model import Size
from dsindex.trainers.base import Item

_MOST_ENLARGED = 3
TINY_IMAGE = ProblemKind("tiny_image", "warning", "Find a larger copy, or move it away.")


class SizeRule(NamedTuple):
    """`find` says of each size whether it has the problem. `message` has a place for the size."""

    kind: ProblemKind
    find: Callable[[Histogram, Placement], NDArray[np.bool_]]
    message: str

    def sizes(self, found: Histogram, placed: Placement) -> list[Size]:
        return found.only(self.find(found, placed)).sizes

    def problem(self, path: str, size: Size) -> Problem:
        return self.kind.at(path, self.message.format(size))


UNPLACED = SizeRule(NO_BUCKET, lambda _, placed: ~placed.assigned, "At {} it gets no bucket under this policy.")
ENLARGED = SizeRule(
    TINY_IMAGE,
    lambda found, placed: placed.resized_width >= _MOST_ENLARGED * found.width,
    f"At {{}} it is enlarged {_MOST_ENLARGED} times or more, and trains blurred.",
)


def unbatched(batch_size: int) -> SizeRule:
    def find(found: Histogram, placed: Placement) -> NDArray[np.bool_]:
        _, bucket = np.unique(placed.bucket_width << 32 | placed.bucket_height, return_inverse=True)
        return placed.assigned & (np.bincount(bucket, found.images)[bucket] < batch_size)

    message = f"At {{}} it is in a bucket of fewer than {batch_size:,} images, so it never trains."
    return SizeRule(NEVER_BATCHED, find, message)


def badly_placed(sizes: Mapping[str, Size], bucketing: Bucketing) -> Iterator[Problem]:
    """`sizes` is by path."""
    found = Histogram.of((*size, 1) for size in sizes.values())
    placed = bucketing.place(found.width, found.height)
    for size_rule in (UNPLACED, ENLARGED):
        faulty = set(size_rule.sizes(found, placed))
        yield from (size_rule.problem(path, size) for path, size in sizes.items() if size in faulty)


def enlarged(items: Iterable[Item]) -> Iterator[Problem]:
    """Of those that the trainer has placed itself."""
    for item in items:
        if item.placed and item.placed.resized.width >= _MOST_ENLARGED * item.pixel_size.width:
            yield ENLARGED.problem(item.path, item.pixel_size)
