"""The images and videos of a scope that pass some filters: the one way to count or list them."""

import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from dsindex.buckets import Bucketing, Histogram, Ints
from dsindex.filters import Filters, Needs
from dsindex.filters.page import Mask, Page
from dsindex.formats.video import Motion
from dsindex.model import File, Folder, Kind, Scope, Size, State
from dsindex.store import files, lookups, selecting, sizes
from dsindex.store.database import Database
from dsindex.trainers.base import Trainer
from dsindex.trainers.registry import TRAINERS

from . import pages, passed_over, tag_blocks
from .answers import dumps
from .flagged import Flagged

_SIZES_HELD = 200_000


@dataclass
class Selection:
    """With `apply_exif`, sizes are as they show under their EXIF orientation. If `sizes` is set, only such images pass.

    `unread_captions` counts, as they are come upon, the files that a filter of captions could not judge.
    `under` sets `trainer`, and `passed_over` to how many images of each folder it doesn't take.
    A filter of crops needs a `bucketing`, and one of problems the files that are `flagged`.
    Given `passing`, `histogram` leaves there the sizes that it had to judge, by folder, so that counts needn't again.
    """

    db: Database
    scope: Scope
    filters: Filters = field(default_factory=Filters)
    apply_exif: bool = False
    sizes: Sequence[Size] | None = None
    trainer: Trainer | None = None
    passed_over: Mapping[int, int] = field(default_factory=dict)
    bucketing: Bucketing | None = None
    flagged: Flagged | None = None
    passing: dict[int, list[Ints]] | None = None
    unread_captions: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.is_everything = not self.filters.given_filters and self.sizes is None and not self.passed_over
        self._keys = np.array([width << 32 | height for width, height in self.sizes or ()], np.int64)

    async def under(self, policy: str | None) -> "Selection":
        """If the user has named a trainer's policy, only the images that it takes, unless they ask for a problem."""
        if self.flagged or not ((trainer := TRAINERS.get(policy or "")) and trainer.extensions):
            return self
        counts = await passed_over.by_folder(self.db, self.scope.folders, trainer)
        return replace(self, trainer=trainer, passed_over=counts)

    def takes(self, folder: Folder, names: Sequence[str]) -> Mask:
        """Whether the trainer does, if there is one."""
        if self.trainer and folder.id in self.passed_over:
            return np.array(passed_over.taken(self.trainer, folder, names), bool)
        return np.ones(len(names), bool)

    @property
    def folders(self) -> list[Folder]:
        """Those in which any may pass."""
        return list(filter(self.flagged.has_some_in, self.scope.folders)) if self.flagged else self.scope.folders

    def _goes_by_name(self, folder: Folder) -> bool:
        return folder.id in self.passed_over or bool(self.flagged and self.flagged.names_them_in(folder))

    def _split(self) -> tuple["Selection", "Selection"]:
        """The folders whose stored counts will do, and those whose names have to be looked at."""
        plain, odd = ([each for each in self.folders if self._goes_by_name(each) == is_odd] for is_odd in (False, True))
        return (
            replace(self, scope=replace(self.scope, folders=plain), passed_over={}),
            replace(self, scope=replace(self.scope, folders=odd)),
        )

    @property
    def remarks(self) -> dict[str, Any]:
        """For an answer."""
        given, left_out = self.filters.given_filters, sum(self.passed_over.values())
        of_filters: dict[str, Any] = {"filters": given, "unread_captions": self.unread_captions} if given else {}
        if self.flagged and self.flagged.others_count:
            of_filters["other_problems"] = self.flagged.others_count
        return of_filters | ({"passed_over": left_out} if left_out else {})

    async def histogram(self) -> Histogram:
        if self.filters.needs_of_rows:
            return await self._add_judged(Histogram.of([]))
        plain, odd = self._split()
        return await odd._add_judged(self.of_sizes(await plain._all_sizes()))

    async def _add_judged(self, total: Histogram) -> Histogram:
        held = list[Ints]()
        async for folder, page, kept in self.judged():
            held.append((page.width << 32 | page.height)[kept])
            if self.passing is not None:
                self.passing.setdefault(folder.id, []).append(held[-1])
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
        if self.filters.needs_of_rows:
            return await self._count_judged()
        if any(map(self._goes_by_name, self.folders)):
            plain, odd = self._split()
            return await plain.by_folder() | await odd._count_judged()
        if self.sizes is None and Needs.SIZES not in self.filters.needs and not (self.flagged and self.flagged.sizes):
            return {folder.id: folder.images for folder in self.folders}
        ids = [folder.id for folder in self.folders]
        wanted = (
            self.sizes if self.sizes is not None and not self.filters.given_filters else (await self.histogram()).sizes
        )
        return await lookups.count_of_sizes(self.db, ids, wanted, apply_exif=self.apply_exif)

    async def _count_judged(self) -> dict[int, int]:
        if self.passing and self.sizes is None:
            return {id: sum(map(len, keys)) for id, keys in self.passing.items()}
        if self.passing:
            return {id: int(np.isin(np.concatenate(keys), self._keys).sum()) for id, keys in self.passing.items()}
        counts: Counter[int] = Counter()
        async for folder, _, kept in self.judged():
            counts[folder.id] += int(kept.sum())
        return dict(counts)

    async def digest(self) -> str:
        """Of which images pass, given their names and sizes."""
        digest = hashlib.blake2b(ascii(self.filters.given_filters).encode())
        if self.trainer and self.passed_over:
            digest.update(self.trainer.title.encode())
        if self.filters.needs_captions or self.flagged:
            async for _, page, kept in replace(self).judged():
                digest.update(ascii(page.names).encode() * bool(self.flagged) + kept.tobytes())
        return digest.hexdigest()

    async def judged(self, *, with_tags: bool = False) -> AsyncIterator[tuple[Folder, Page, Mask]]:
        """Every page of images, with those that pass. It has only what the filters need."""
        needs = self.filters.needs_of_rows
        has_blocks = needs in Needs.TAGS and (with_tags or needs)
        by_blocks = [folder for folder in self.folders if has_blocks and not self._goes_by_name(folder)]
        async for folder, page in tag_blocks.tagged_pages(
            self.db, replace(self.scope, folders=by_blocks), self.apply_exif
        ):
            yield folder, page, self._keeps(page)
        for folder in (folder for folder in self.folders if not has_blocks or self._goes_by_name(folder)):
            async for rows in self._rows_of(folder):
                page = pages.of_rows(rows, self.apply_exif)
                yield folder, page, await self._judge(folder, page, with_tags) & self.takes(folder, page.names)

    async def _rows_of(self, folder: Folder) -> AsyncIterator[selecting.ImageRows]:
        """Of all its images that may pass, a page at a time."""
        if self.flagged and self.flagged.names_them_in(folder):
            rows = self.flagged.rows(folder, Kind.IMAGE, with_sizes=True)
            for start in range(0, len(rows.names), pages.IMAGES):
                yield selecting.ImageRows._make(column[start : start + pages.IMAGES] for column in rows)
            return
        after = "" if folder.images else None
        while after is not None:
            yield (rows := await selecting.images(self.db, folder.id, after, pages.IMAGES))
            after = rows.last(pages.IMAGES)

    async def without_sizes(self, folder: Folder, kind: Kind) -> list[str]:
        """The names of those that pass though they can't be read. Only a filter of problems lets any."""
        rows = self.flagged.rows(folder, kind, with_sizes=False) if self.flagged and self.sizes is None else None
        return list(compress(rows.names, await self._judge(folder, pages.of_rows(rows, False)))) if rows else []

    async def columns(self, folder: Folder, after: str, limit: int) -> files.ImageColumns:
        """Those that pass, of the next `limit` images."""
        if self.is_everything:
            return await files.image_columns(self.db, folder.id, after, limit, apply_exif=self.apply_exif)
        version, rows = folder.version, await selecting.images(self.db, folder.id, after, limit)
        page = pages.of_rows(rows, self.apply_exif)
        if limit == pages.IMAGES and self.filters.needs_of_rows & ~Needs.NAMES == Needs.TAGS:
            page.table = await tag_blocks.stored_tags(self.db, self.scope, folder, after, version)
        return (await self._as_columns(folder, rows, page))._replace(last=rows.last(limit))

    async def _as_columns(self, folder: Folder, rows: selecting.ImageRows, page: Page) -> files.ImageColumns:
        kept = await self._judge(folder, page) & self.takes(folder, rows.names)
        names, orientation = (dumps(list(compress(column, kept))) for column in (rows.names, rows.orientation))
        return files.ImageColumns(
            int(kept.sum()), None, names, dumps(page.width[kept]), dumps(page.height[kept]), orientation
        )

    async def pages_of(self, folder: Folder) -> AsyncIterator[files.ImageColumns]:
        """None is empty."""
        if self.flagged:
            async for rows in self._rows_of(folder):
                if (page := await self._as_columns(folder, rows, pages.of_rows(rows, self.apply_exif))).images:
                    yield page
            return
        after = "" if folder.images else None
        while after is not None:
            page = await self.columns(folder, after, 4000 if self.is_everything else pages.IMAGES)
            if page.images:
                yield page
            after = page.last

    async def videos(self, *, with_tags: bool = False) -> AsyncIterator[tuple[Folder, list[File], Page, Mask]]:
        """As `judged`, with the rows. A video's size is as it is stored."""
        for folder in (folder for folder in self.folders if folder.videos and self.sizes is None):
            async for rows in files.pages(self.db, folder.id, kinds=(Kind.VIDEO,), states=(State.READ,), content=True):
                width, height = np.array([file.pixel_size for file in rows], np.int64).T
                frames = np.array([Motion.of(file).frames for file in rows], np.int64)
                page = Page(width, height, [file.name for file in rows], frames=frames)
                yield folder, rows, page, await self._judge(folder, page, with_tags)

    async def count_videos(self) -> int:
        """Those that pass, or are still to be read."""
        if self.is_everything:
            return sum(folder.videos for folder in self.scope.folders)
        unread = sum(folder.unread_videos for folder in self.scope.folders)
        return unread + sum([int(kept.sum()) async for *_, kept in self.videos()])

    async def _judge(self, folder: Folder, page: Page, with_tags: bool = False) -> Mask:
        if self.flagged:
            page.has_problem = self.flagged.among(folder, page.names, are_images=page.frames is None)
        if (with_tags or self.filters.needs_captions) and not page.table:
            await pages.add_captions(self.db, self.scope, folder, page)
        return self._keeps(page)

    def _keeps(self, page: Page) -> Mask:
        self.unread_captions += len(page.unread)
        if self.bucketing:
            page.crop = self.bucketing.place(page.width, page.height).crop
        if self.flagged and self.flagged.sizes:
            page.has_problem = self.flagged.of_sizes(page) & (page.frames is None)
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
