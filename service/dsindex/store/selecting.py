"""The few columns that filters look at, a page of one folder at a time, and the stored sheets of tags."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from dsindex.model import Folder, Kind, State

from .database import Database, fetch
from .names import decode, encode


class ImageRows(NamedTuple):
    names: Sequence[str] = ()
    width: Sequence[int] = ()
    height: Sequence[int] = ()
    orientation: Sequence[int | None] = ()

    def last(self, limit: int) -> str | None:
        """Where the next page starts after, if this one is full."""
        return self.names[-1] if len(self.names) == limit else None


class CaptionRow(NamedTuple):
    """`content` is None if it could not be read. `target` is where a link resolves."""

    name: str
    content: bytes | None
    target: str | None


class Sheet(NamedTuple):
    """`last` is where the next starts after, if there is one. The rest is empty for a page not worth keeping."""

    last: str | None
    images: bytes = b""
    keys: bytes = b""
    numbers: bytes = b""
    words: bytes = b""


async def images(db: Database, folder_id: int, after: str, limit: int) -> ImageRows:
    rows = await db.read(
        "SELECT name, width, height, orientation FROM files "
        f"WHERE folder_id = ? AND name > ? AND kind = {Kind.IMAGE} AND state <= {State.NAMED} ORDER BY name LIMIT ?",
        (folder_id, encode(after), limit),
    )
    if not rows:
        return ImageRows()
    names, *numbers = zip(*rows, strict=True)
    return ImageRows(list(map(decode, names)), *numbers)


async def captions(db: Database, folder_id: int, stems: Sequence[str]) -> list[CaptionRow]:
    """Those with these stems, and any that lie between them."""
    rows = await db.read(
        f"SELECT name, iif(state = {State.READ}, content, NULL), target FROM files "
        f"WHERE folder_id = ? AND name > ? AND name < ? AND kind = {Kind.CAPTION}",
        (folder_id, encode(min(stems)), encode(max(stem + "/" for stem in stems))),
    )
    return [CaptionRow(decode(name), content, target and decode(target)) for name, content, target in rows]


async def sheets(db: Database, folders: Sequence[Folder], after: str) -> dict[int, Sheet]:
    """By folder id, those that are up to date."""
    rows = await db.read(
        "SELECT id, last, images, keys, numbers, words FROM tag_sheets s JOIN folders f ON id = folder_id "
        "WHERE folder_id IN (SELECT value FROM json_each(?)) AND after = ? AND s.version = f.version",
        (json.dumps([folder.id for folder in folders]), encode(after)),
    )
    return {id: Sheet(last and decode(last), *rest) for id, last, *rest in rows}


async def versions_of_sheets(db: Database) -> dict[int, int]:
    """By folder id, where all were made."""
    return dict(await db.read("SELECT folder_id, version FROM tag_sheets WHERE last IS NULL"))


async def save_sheet(db: Database, folder_id: int, version: int, after: str, sheet: Sheet) -> None:
    async with db.write() as connection:
        if not after:
            await fetch(connection, "DELETE FROM tag_sheets WHERE folder_id = ? AND version < ?", (folder_id, version))
        await fetch(
            connection,
            "INSERT OR REPLACE INTO tag_sheets SELECT id, ?, ?, ?, ?, ?, ?, ? FROM folders WHERE id = ?",
            (encode(after), version, sheet.last and encode(sheet.last), *sheet[1:], folder_id),
        )
