"""What a policy may do wrong to an image."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsindex.model import Problem, Severity, Size

from . import Histogram, Placement

_MOST_ENLARGED = 3


class Fault(NamedTuple):
    """`find` says of each size whether it has the fault. `message` has a place for the size."""

    kind: str
    severity: Severity
    find: Callable[[Histogram, Placement], NDArray[np.bool_]]
    message: str
    remedy: str

    def sizes(self, found: Histogram, placed: Placement) -> list[Size]:
        faulty = self.find(found, placed)
        return list(map(Size, found.width[faulty].tolist(), found.height[faulty].tolist()))

    def problem(self, path: str, size: Size) -> Problem:
        return Problem(path, self.kind, self.severity, self.message.format(size), self.remedy)


NO_BUCKET = Fault(
    "no_bucket",
    "error",
    lambda _, placed: ~placed.assigned,
    "At {} it gets no bucket under this policy.",
    "Move it away, enlarge it, or allow upscaling.",
)
TINY = Fault(
    "tiny_image",
    "warning",
    lambda found, placed: placed.resized_width >= _MOST_ENLARGED * found.width,
    f"At {{}} it is enlarged {_MOST_ENLARGED} times or more, and trains blurred.",
    "Find a larger copy, move it away, or turn upscaling off.",
)


def never_batched(batch_size: int) -> Fault:
    def find(found: Histogram, placed: Placement) -> NDArray[np.bool_]:
        _, bucket = np.unique(placed.bucket_width << 32 | placed.bucket_height, return_inverse=True)
        return placed.assigned & (np.bincount(bucket, found.images)[bucket] < batch_size)

    message = f"At {{}} it is in a bucket of fewer than {batch_size:,} images, so with drop_last it never trains."
    return Fault("never_batched", "warning", find, message, "Use fewer buckets or smaller batches, or keep short ones.")
