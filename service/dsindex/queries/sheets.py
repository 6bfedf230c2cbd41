"""Sheets: the sizes and tags of a page of images, packed, and kept in the index until their folder changes.

Splitting a million captions into tags takes many seconds. Counting from sheets is quicker than reading the rows.
"""

import zlib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from dsindex.errors import Unavailable
from dsindex.filters.page import Page
from dsindex.filters.tags import KEY, TagTable
from dsindex.model import Folder, Kind, Scope
from dsindex.store import selecting
from dsindex.store.database import Database
from dsindex.store.selecting import Sheet

from . import pages

_NUMBER = np.dtype("<u2")
_IMAGE = np.dtype([("width", "<u4"), ("height", "<u4"), ("tags", _NUMBER), ("is_on_its_side", "?")])
# A sheet may add a quarter to the size of its rows. That of captions in prose would repeat them, and is not kept.
_MOST_GROWTH, _ROW_BYTES = 0.25, 280
_IMAGES_PER_READ = 32_000


async def tagged_pages(db: Database, scope: Scope, turn: bool) -> AsyncIterator[tuple[Folder, Page]]:
    """All images, with their tags, but perhaps with no names or captions. Sheets that are missing are made."""
    for folders in _in_groups([folder for folder in scope.folders if folder.images]):
        firsts = await selecting.sheets(db, folders, "")
        for folder in folders:
            after: str | None = ""
            while after is not None:
                sheet = (await selecting.sheets(db, [folder], after) if after else firsts).get(folder.id)
                if sheet and sheet.images and scope.is_inside(folder.real):
                    page, after = _unpacked(sheet, turn), sheet.last
                else:
                    page, after = await _from_rows(db, scope, folder, after, turn, save=not sheet)
                yield folder, page


async def stored_tags(db: Database, scope: Scope, folder: Folder, after: str, version: int) -> TagTable | None:
    """Of the page that has just been read, if the folder has had this `version` since before that."""
    sheet = (await selecting.sheets(db, [folder], after)).get(folder.id)
    is_good = sheet and sheet.images and folder.version == version and scope.is_inside(folder.real)
    return _unpacked(sheet, turn=False).table if sheet and is_good else None


def _in_groups(folders: Sequence[Folder]) -> Iterator[list[Folder]]:
    group, images = [], 0
    for folder in folders:
        group.append(folder)
        if (images := images + min(folder.images, pages.IMAGES)) >= _IMAGES_PER_READ:
            yield group
            group, images = [], 0
    if group:
        yield group


async def _from_rows(
    db: Database, scope: Scope, folder: Folder, after: str, turn: bool, *, save: bool
) -> tuple[Page, str | None]:
    version, rows = folder.version, await selecting.images(db, folder.id, after, pages.IMAGES)
    page, last = pages.of_rows(rows, turn), rows.last(pages.IMAGES)
    is_lasting = await pages.add_captions(db, scope, folder, page)
    if save and folder.count((Kind.CAPTION,)):
        sheet = _packed(rows, page, last) if is_lasting and not page.unread else Sheet(last)
        with suppress(Unavailable):  # a full disk
            await selecting.save_sheet(db, folder.id, version, after, sheet)
    return page, last


def _packed(rows: selecting.ImageRows, page: Page, last: str | None) -> Sheet:
    keys, numbers, lengths, words = page.tags
    images = np.rec.fromarrays([rows.width, rows.height, lengths, pages.is_on_its_side(rows.orientation)], _IMAGE)
    parts = (
        images.tobytes(),
        keys.tobytes(),
        numbers.astype(_NUMBER).tobytes(),
        zlib.compress(",".join(words()).encode()),
    )
    is_small = sum(map(len, parts)) <= _MOST_GROWTH * (_ROW_BYTES * len(images) + sum(map(len, page.captions)))
    return Sheet(last, *parts) if is_small and len(keys) <= np.iinfo(_NUMBER).max else Sheet(last)


def _unpacked(sheet: Sheet, turn: bool) -> Page:
    def words() -> list[str]:
        return zlib.decompress(sheet.words).decode().split(",")

    images = np.frombuffer(sheet.images, _IMAGE)
    table = TagTable(np.frombuffer(sheet.keys, KEY), np.frombuffer(sheet.numbers, _NUMBER), images["tags"], words)
    page = Page(images["width"].astype(np.int64), images["height"].astype(np.int64), table=table)
    return pages.turned(page, images["is_on_its_side"]) if turn else page


class SheetMaker:
    """Makes the sheets of folders that have settled, so that the first question finds them."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._made: dict[int, int] | None = None
        self._seen: dict[int, int] = {}

    async def warm(self, everything: Scope) -> None:
        """Called every few seconds."""
        made = self._made = self._made or await selecting.versions_of_sheets(self._db)
        waiting = [
            each for each in everything.folders if made.get(each.id) != each.version and each.count((Kind.CAPTION,))
        ]
        before, self._seen = self._seen, {folder.id: folder.version for folder in waiting}
        if not all(folder.is_read for folder in waiting):
            return  # Indexing comes first.
        for folder in waiting:
            if before.get(folder.id) == folder.version:
                async for _ in tagged_pages(self._db, replace(everything, folders=[folder]), turn=False):
                    pass
                made[folder.id] = before[folder.id]
