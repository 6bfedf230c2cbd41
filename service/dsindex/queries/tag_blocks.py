"""Tag blocks: the sizes and tags of a page of images, packed, and kept in the index until their folder changes.

Splitting a million captions into tags takes many seconds. Counting from blocks is quicker than reading the rows.
"""

import struct
import zlib
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dsindex.filters.page import Page
from dsindex.filters.tags import KEY, TagTable
from dsindex.model import Folder, Kind, Scope
from dsindex.store import folder_results, selecting
from dsindex.store.database import Database
from dsindex.store.folder_results import FolderResult

from . import pages

TOPIC = "tag blocks"
_LENGTHS = struct.Struct("<III")  # of the three arrays that follow
_NUMBER = np.dtype("<u2")
_IMAGE = np.dtype([("width", "<u4"), ("height", "<u4"), ("tags", _NUMBER), ("is_on_its_side", "?")])
_ARRAYS: tuple[np.dtype[Any], ...] = _IMAGE, np.dtype(KEY), _NUMBER
# A block may add a quarter to the size of its rows. That of captions in prose would repeat them, and is not kept.
_MOST_GROWTH, _ROW_BYTES = 0.25, 280
_IMAGES_PER_READ = 32_000


async def tagged_pages(db: Database, scope: Scope, apply_exif: bool) -> AsyncIterator[tuple[Folder, Page]]:
    """All images, with their tags, but perhaps with no names or captions. Blocks that are missing are made."""
    for folders in _in_groups([folder for folder in scope.folders if folder.images]):
        firsts = await _load(db, folders, "")
        for folder in folders:
            after: str | None = ""
            while after is not None:
                block = (await _load(db, [folder], after) if after else firsts).get(folder.id)
                if block and block.value and scope.is_inside(folder.real):
                    page, after = _unpacked(block.value, apply_exif), block.last
                else:
                    page, after = await _from_rows(db, scope, folder, after, apply_exif, save=not block)
                yield folder, page


async def stored_tags(db: Database, scope: Scope, folder: Folder, after: str, version: int) -> TagTable | None:
    """Of the page that has just been read, if the folder has had this `version` since before that."""
    block = (await _load(db, [folder], after)).get(folder.id)
    is_good = folder.version == version and scope.is_inside(folder.real)
    return _unpacked(block.value, apply_exif=False).table if block and block.value and is_good else None


async def _load(db: Database, folders: Sequence[Folder], after: str) -> dict[int, FolderResult]:
    """By folder id. The value is empty for a page that was not worth keeping."""
    blocks = await folder_results.load(db, TOPIC, (folder.id for folder in folders), after)
    return {block.folder_id: block for block in blocks}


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
    db: Database, scope: Scope, folder: Folder, after: str, apply_exif: bool, *, save: bool
) -> tuple[Page, str | None]:
    version, rows = folder.version, await selecting.images(db, folder.id, after, pages.IMAGES)
    page, last = pages.of_rows(rows, apply_exif), rows.last(pages.IMAGES)
    is_lasting = await pages.add_captions(db, scope, folder, page)
    if save and folder.count((Kind.CAPTION,)):
        block = _packed(rows, page) if is_lasting and not page.unread else b""
        await folder_results.save(db, TOPIC, [FolderResult(folder.id, version, block, after, last)])
    return page, last


def _packed(rows: selecting.ImageRows, page: Page) -> bytes:
    keys, numbers, lengths, words = page.tags
    images = np.rec.fromarrays([rows.width, rows.height, lengths, pages.is_on_its_side(rows.orientation)], _IMAGE)
    arrays = images.tobytes() + keys.tobytes() + numbers.astype(_NUMBER).tobytes()
    block = _LENGTHS.pack(len(images), len(keys), len(numbers)) + arrays + zlib.compress(",".join(words()).encode())
    is_small = len(block) <= _MOST_GROWTH * (_ROW_BYTES * len(images) + sum(map(len, page.captions)))
    return block if is_small and len(keys) <= np.iinfo(_NUMBER).max else b""


def _unpacked(block: bytes, apply_exif: bool) -> Page:
    arrays, offset = [], _LENGTHS.size
    for dtype, length in zip(_ARRAYS, _LENGTHS.unpack_from(block), strict=True):
        arrays.append(np.frombuffer(block, dtype, length, offset).copy())  # A copy is aligned, and so is quicker.
        offset += arrays[-1].nbytes
    images, keys, numbers = arrays
    table = TagTable(keys, numbers, images["tags"], lambda: zlib.decompress(block[offset:]).decode().split(","))
    page = Page(images["width"].astype(np.int64), images["height"].astype(np.int64), table=table)
    return pages.turned(page, images["is_on_its_side"]) if apply_exif else page


class TagBlocks:
    """Makes them ahead."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._made: dict[int, int] = {}

    async def load(self) -> None:
        self._made = await folder_results.finished(self._db, TOPIC)

    def is_due(self, folder: Folder) -> bool:
        return self._made.get(folder.id) != folder.version and folder.count((Kind.CAPTION,)) > 0

    async def make(self, folder: Folder, everything: Scope) -> None:
        version = folder.version
        async for _ in tagged_pages(self._db, replace(everything, folders=[folder]), apply_exif=False):
            pass
        self._made[folder.id] = version

    async def save(self) -> None:
        """Each is saved as it is made."""
