"""The few columns that filters look at, a page of one folder at a time, and the stored sheets of tags."""

from collections.abc import Sequence
from typing import NamedTuple

from dsindex.model import Kind, State

from .database import Database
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
