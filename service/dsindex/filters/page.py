"""What filters look at: some images or videos of one folder, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dsindex.buckets import Floats, Ints

from .tags import TagTable, tags_in

Mask = NDArray[np.bool_]


@dataclass
class Page:
    """Only the columns that a question needs are filled in. `table` stands in for `captions`, where tags will do.

    `captions` are folded, and empty where there is none. `unread` holds the places of those that can't be read.
    Only videos have `frames`. Without `has_problem`, all have the one that is asked for. A file whose size is not known
    has sides of 0.
    """

    width: Ints
    height: Ints
    names: Sequence[str] = ()
    captions: Sequence[str] = ()
    table: TagTable | None = None
    unread: list[int] = field(default_factory=list)
    frames: Ints | None = None
    crop: Floats | None = None
    has_problem: Mask | None = None

    def alike(self, passes: bool) -> Mask:
        return np.full(len(self.width), passes)

    @property
    def tags(self) -> TagTable:
        self.table = self.table or TagTable.of(self.captions)
        return self.table

    def has_tag(self, tag: str) -> Mask:
        if self.table:
            return self.table.has(tag)
        return np.array([tag in caption and tag in tags_in(caption) for caption in self.captions], bool)

    def has_text(self, text: str) -> Mask:
        return np.array([text in caption for caption in self.captions], bool)
