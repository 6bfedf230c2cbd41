"""The images and videos of a scope that have one kind of problem. `check/indexed/flagging.py` finds them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsindex.buckets import Ints
from dsindex.catalogue import Problem
from dsindex.filters.page import Mask, Page
from dsindex.model import Folder, Kind, Size
from dsindex.store.selecting import ImageRows


class FlaggedFile(NamedTuple):
    """Its sides are 0 if it has no size, as when it can't be read."""

    kind: Kind
    width: int
    height: int
    orientation: int | None
    message: str


@dataclass
class Flagged:
    """All by the folder's id. `files` is then by name. In the `whole` folders, every image has the problem or, if
    it is one of `sizes`, every image of those. Their message has a place for the size.

    `others` are the first of those problems that are of no image or video. It grows until it `is_complete`.
    """

    files: dict[int, dict[str, FlaggedFile]] = field(default_factory=dict)
    whole: dict[int, str] = field(default_factory=dict)
    sizes: Sequence[Size] = ()
    others: list[Problem] = field(default_factory=list)
    others_count: int = 0
    remedy: str = ""  # of the first that was found
    is_complete: bool = False

    def has_some_in(self, folder: Folder) -> bool:
        return folder.id in self.files or folder.id in self.whole

    def names_them_in(self, folder: Folder) -> bool:
        return folder.id not in self.whole

    def among(self, folder: Folder, names: Sequence[str], are_images: bool) -> Mask:
        named: Collection[str] = self.files.get(folder.id, ())
        has_all = are_images and folder.id in self.whole
        return np.array([has_all or name in named for name in names], bool)

    def of_sizes(self, page: Page) -> Mask:
        return np.isin(page.width << 32 | page.height, self._keys)

    @cached_property
    def _keys(self) -> Ints:
        return np.array([width << 32 | height for width, height in self.sizes], np.int64)

    def rows(self, folder: Folder, kind: Kind, *, with_sizes: bool) -> ImageRows:
        """By name. Those that have a size, or else the others."""
        found = sorted(
            (name, file.width, file.height, file.orientation)
            for name, file in self.files.get(folder.id, {}).items()
            if file.kind == kind and bool(file.width) == with_sizes
        )
        return ImageRows(*zip(*found, strict=True))

    def message_for(self, folder: Folder, name: str, size: Size | None) -> str:
        file = self.files.get(folder.id, {}).get(name)
        return file.message if file else self.whole.get(folder.id, "").replace("{}", str(size))

    def so_far(self) -> "Flagged":
        """A copy that no longer grows."""
        if self.is_complete:
            return self
        files = {id: named.copy() for id, named in self.files.items()}
        return Flagged(files, self.whole.copy(), self.sizes, self.others.copy(), self.others_count, self.remedy)
