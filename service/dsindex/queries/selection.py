"""The images and videos of a scope that pass some filters: the one way to count or list them."""

import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from dsindex.buckets import Histogram, Ints
from dsindex.filters import Filters, Needs
from dsindex.filters.page import Mask, Page
from dsindex.model import File, Folder, Kind, Scope, Size, State
from dsindex.store import files, lookups, selecting, sizes
from dsindex.store.database import Database
from dsindex.trainers.base import Trainer
from dsindex.trainers.registry import TRAINERS

from . import pages, passed_over, tag_blocks
from .answers import dumps

_SIZES_HELD = 200_000


@dataclass
class Selection:
    """With `apply_exif`, sizes are as they show under their EXIF orientation. `sizes` is one more filter, if it is set.

    `unread_captions` counts, as they are come upon, the files that a filter of captions could not judge.
    `under` sets `trainer`, and `passed_over` to how many images of each folder it doesn't take.
    """

    db: Database
    scope: Scope
    filters: Filters = field(default_factory=Filters)
    apply_exif: bool = False
    sizes: Sequence[Size] | None = None
    trainer: Trainer | None = None
    passed_over: Mapping[int, int] = field(default_factory=dict)
    unread_captions: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.is_everything = not self.filters.given_filters and self.sizes is None and not self.passed_over
        self._keys = np.array([width << 32 | height for width, height in self.sizes or ()], np.int64)

    async def under(self, policy: str | None) -> "Selection":
        """If the user has named a policy that is a trainer's, only the images that it takes."""
        if not ((trainer := TRAINERS.get(policy or "")) and trainer.extensions):
            return self
        counts = await passed_over.by_folder(self.db, self.scope.folders, trainer)
        return replace(self, trainer=trainer, passed_over=counts)

    def takes(self, folder: Folder, names: Sequence[str]) -> Mask:
        """Whether the trainer does, if there is one."""
        if self.trainer and folder.id in self.passed_over:
            return np.array(passed_over.taken(self.trainer, folder, names), bool)
        return np.ones(len(names), bool)

    def _split(self) -> tuple["Selection", "Selection"]:
        """The folders whose stored counts will do, and those whose names have to be looked at."""
        folders = self.scope.folders
        plain, odd = ([each for each in folders if (each.id in self.passed_over) == is_odd] for is_odd in (False, True))
        return (
            replace(self, scope=replace(self.scope, folders=plain), passed_over={}),
            replace(self, scope=replace(self.scope, folders=odd)),
        )

    @property
    def remarks(self) -> dict[str, Any]:
        """For an answer."""
        given, left_out = self.filters.given_filters, sum(self.passed_over.values())
        of_filters = {"filters": given, "unread_captions": self.unread_captions} if given else {}
        return of_filters | ({"passed_over": left_out} if left_out else {})

    async def histogram(self) -> Histogram:
        if self.filters.needs:
            return await self._add_judged(Histogram.of([]))
        plain, odd = self._split()
        return await odd._add_judged(self.of_sizes(await plain._all_sizes()))

    async def _add_judged(self, total: Histogram) -> Histogram:
        held = list[Ints]()
        async for _, page, kept in self.judged():
            held.append((page.width << 32 | page.height)[kept])
            if len(held) * pages.IMAGES > _SIZES_HELD:
                total, held = _with_keys(total, held), []
        return _with_keys(total, held)

    def of_sizes(self, found: Histogram) -> Histogram:
        """What passes, if the filters need nothing but sizes."""
        return found.only(self._keeps(Page(found.width, found.height)))

    async def _all_sizes(self) -> Histogram:
        total = Histogram.of([])

        def add(rows: Ints) -> None:
            nonlocal total
            if self.apply_exif:
                rows[:, :2] = np.where(rows[:, 2:3], rows[:, 1::-1], rows[:, :2])
            total = Histogram.of(np.concatenate([np.column_stack(total), rows[:, [0, 1, 3]]]))

        await sizes.count(self.db, self.scope.folders, add)
        return total

    async def by_folder(self) -> dict[int, int]:
        """How many images pass, by the folder's id."""
        if self.is_everything:
            return {folder.id: folder.images for folder in self.scope.folders}
        if self.filters.needs:
            return await self._count_judged()
        if self.passed_over:
            plain, odd = self._split()
            return await plain.by_folder() | await odd._count_judged()
        ids = [folder.id for folder in self.scope.folders]
        wanted = (
            self.sizes if self.sizes is not None and not self.filters.given_filters else (await self.histogram()).sizes
        )
        return await lookups.count_of_sizes(self.db, ids, wanted, apply_exif=self.apply_exif)

    async def _count_judged(self) -> dict[int, int]:
        counts: Counter[int] = Counter()
        async for folder, _, kept in self.judged():
            counts[folder.id] += int(kept.sum())
        return dict(counts)

    async def digest(self) -> str:
        """Of which images pass, given their names and sizes."""
        digest = hashlib.blake2b(ascii(self.filters.given_filters).encode())
        if self.trainer and self.passed_over:
            digest.update(self.trainer.title.encode())
        if self.filters.needs_captions:
            async for _, _, kept in replace(self).judged():
                digest.update(kept.tobytes())
        return digest.hexdigest()

    async def judged(self, *, with_tags: bool = False) -> AsyncIterator[tuple[Folder, Page, Mask]]:
        """Every page of images, with those that pass. It has only what the filters need."""
        if self.filters.needs in Needs.TAGS and (with_tags or self.filters.needs) and not self.passed_over:
            async for folder, page in tag_blocks.tagged_pages(self.db, self.scope, self.apply_exif):
                yield folder, page, self._keeps(page)
            return
        for folder in (folder for folder in self.scope.folders if folder.images):
            after: str | None = ""
            while after is not None:
                rows = await selecting.images(self.db, folder.id, after, pages.IMAGES)
                page, after = pages.of_rows(rows, self.apply_exif), rows.last(pages.IMAGES)
                yield folder, page, await self._judge(folder, page, with_tags) & self.takes(folder, page.names)

    async def columns(self, folder: Folder, after: str, limit: int) -> files.ImageColumns:
        """Those that pass, of the next `limit` images."""
        if self.is_everything:
            return await files.image_columns(self.db, folder.id, after, limit, apply_exif=self.apply_exif)
        version, rows = folder.version, await selecting.images(self.db, folder.id, after, limit)
        page = pages.of_rows(rows, self.apply_exif)
        if limit == pages.IMAGES and self.filters.needs & ~Needs.NAMES == Needs.TAGS:
            page.table = await tag_blocks.stored_tags(self.db, self.scope, folder, after, version)
        kept = self._keeps(page) if page.table else await self._judge(folder, page)
        kept &= self.takes(folder, rows.names)
        names, orientation = (dumps(list(compress(column, kept))) for column in (rows.names, rows.orientation))
        last = rows.last(limit)
        return files.ImageColumns(
            int(kept.sum()), last, names, dumps(page.width[kept]), dumps(page.height[kept]), orientation
        )

    async def pages_of(self, folder: Folder) -> AsyncIterator[files.ImageColumns]:
        """None is empty."""
        after = "" if folder.images else None
        while after is not None:
            page = await self.columns(folder, after, 4000 if self.is_everything else pages.IMAGES)
            if page.images:
                yield page
            after = page.last

    async def videos(self, *, with_tags: bool = False) -> AsyncIterator[tuple[Folder, list[File], Page, Mask]]:
        """As `judged`, with the rows. A video's size is as it is stored."""
        for folder in (folder for folder in self.scope.folders if folder.videos):
            async for rows in files.pages(self.db, folder.id, kinds=(Kind.VIDEO,), states=(State.READ,), content=True):
                width, height = np.array([file.pixel_size for file in rows], np.int64).T
                page = Page(width, height, [file.name for file in rows])
                yield folder, rows, page, await self._judge(folder, page, with_tags)

    async def count_videos(self) -> int:
        """Those that pass, or are still to be read."""
        if self.is_everything:
            return sum(folder.videos for folder in self.scope.folders)
        unread = sum(folder.unread_videos for folder in self.scope.folders)
        return unread + sum([int(kept.sum()) async for *_, kept in self.videos()])

    async def _judge(self, folder: Folder, page: Page, with_tags: bool = False) -> Mask:
        if with_tags or self.filters.needs_captions:
            await pages.add_captions(self.db, self.scope, folder, page)
        return self._keeps(page)

    def _keeps(self, page: Page) -> Mask:
        self.unread_captions += len(page.unread)
        kept = self.filters.keeps(page)
        return kept if self.sizes is None else kept & np.isin(page.width << 32 | page.height, self._keys)


def _with_keys(total: Histogram, held: list[Ints]) -> Histogram:
    """Each key is the width << 32 | height of one more image."""
    if not held:
        return total
    keys, images = np.unique(np.concatenate(held), return_counts=True)
    return Histogram.of(
        np.concatenate([np.column_stack(total), np.column_stack([keys >> 32, keys & 0xFFFFFFFF, images])])
    )
