"""Find the few rows that matter in a big folder without bringing the others into Python."""

import json
from collections.abc import Collection, Iterable
from string import ascii_letters

from dsindex.model import Kind, Size, State

from .database import Database
from .files import sides_in_sql
from .names import decode, encode

_PLAIN_ENDINGS = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",), "WEBP": (".webp",)}
_IS_PLAINLY_NAMED = " OR ".join(
    f"(substr(name, -{len(ending)}) = x'{spelling.encode().hex()}' AND format IS '{format}')"
    for format, endings in _PLAIN_ENDINGS.items()
    for ending in endings
    for spelling in (ending, ending.upper())
)
_STEM_AND_DOT = f"rtrim(CAST(f.name AS TEXT), '{ascii_letters}')"
_HAS_ODD_EXTENSION = "EXISTS (SELECT 1 FROM json_each(?3) WHERE CAST(f.name AS TEXT) LIKE '%.' || value)"
# Of two images with one stem, at least one ends differently from the folder's first image.
_ANY_ODD_IMAGE = f"""
SELECT 1 FROM files f WHERE folder_id = ?1 AND CASE kind
    WHEN {Kind.FOLDER} THEN instr(name, x'2e')
    WHEN {Kind.OTHER} THEN {_HAS_ODD_EXTENSION}
    WHEN {Kind.LINK} THEN {_HAS_ODD_EXTENSION}
    WHEN {Kind.IMAGE} THEN state != {State.READ} OR orientation > 1 OR traits > 0 OR width * height > ?2
        OR NOT ({_IS_PLAINLY_NAMED}) OR (
        substr(name, -4) !=
            (SELECT substr(name, -4) FROM files WHERE folder_id = ?1 AND kind = {Kind.IMAGE} LIMIT 1)
        AND EXISTS (
            SELECT 1 FROM files WHERE folder_id = ?1 AND kind = {Kind.IMAGE} AND name != f.name
            AND name > CAST({_STEM_AND_DOT} AS BLOB) AND name < CAST({_STEM_AND_DOT} || '~' AS BLOB)))
END LIMIT 1"""
_WANTED = "SELECT value / 4294967296, value % 4294967296 FROM json_each(?1)"


async def has_only_plain_images(db: Database, folder_id: int, max_pixels: int, odd_extensions: Iterable[str]) -> bool:
    """Every image is a readable, upright, opaque 8-bit JPEG, PNG or WebP, named as one, with a stem of its own."""
    return not await db.read(_ANY_ODD_IMAGE, (folder_id, max_pixels, json.dumps(list(odd_extensions))))


async def has_name_ending(db: Database, folder_id: int, ending: str) -> bool:
    sql = "SELECT 1 FROM files WHERE folder_id = ?1 AND substr(name, -length(?2)) = ?2 LIMIT 1"
    return bool(await db.read(sql, (folder_id, encode(ending))))


def _packed(sizes: Iterable[Size]) -> str:
    return json.dumps([width << 32 | height for width, height in sizes])


async def count_of_sizes(
    db: Database, folder_ids: Collection[int], sizes: Collection[Size], *, apply_exif: bool
) -> dict[int, int]:
    """Folder id -> how many of its images have one of these sizes, where any has."""
    # A look-up for each size is quicker than a walk over a folder's sizes, until there are many.
    plus = "+" if len(sizes) > 200 else ""
    where = f"folder_id IN (SELECT value FROM json_each(?2)) AND ({plus}{{}}, {plus}{{}}) IN ({_WANTED})"
    select = f"SELECT folder_id, n FROM sizes WHERE {where}"
    rows = select.format("width", "height")
    if apply_exif:
        rows += f" AND NOT turned UNION ALL {select.format('height', 'width')} AND turned"
    sql = f"SELECT folder_id, sum(n) FROM ({rows}) GROUP BY 1"
    return dict(await db.read(sql, (_packed(sizes), json.dumps(list(folder_ids)))))


async def images_of_sizes(
    db: Database, folder_id: int, sizes: Collection[Size], after: str, limit: int, *, apply_exif: bool
) -> dict[str, Size]:
    """By name."""
    sides = ", ".join(sides_in_sql(apply_exif))
    rows = await db.read(
        f"SELECT name, {sides} FROM files WHERE folder_id = ?2 AND name > ?3 AND kind = {Kind.IMAGE} "
        f"AND state <= {State.NAMED} AND ({sides}) IN ({_WANTED}) ORDER BY name LIMIT ?4",
        (_packed(sizes), folder_id, encode(after), limit),
    )
    return {decode(name): Size(width, height) for name, width, height in rows}


async def with_other_images(
    db: Database, folder_ids: Collection[int], endings: Collection[str], marks: Collection[str]
) -> list[int]:
    """The folders with an image whose name has none of these endings, or has a mark in it, or may be hidden."""
    has_ending = " OR ".join(f"substr(name, -{len(each)}) = x'{each.encode().hex()}'" for each in endings)
    has_mark = "".join(f" OR instr(name, x'{each.encode().hex()}')" for each in marks)
    rows = await db.read(
        f"SELECT id FROM folders WHERE id IN (SELECT value FROM json_each(?1)) AND EXISTS (SELECT 1 FROM files "
        f"WHERE folder_id = folders.id AND kind = {Kind.IMAGE} AND (NOT ({has_ending}){has_mark} OR name < x'2f'))",
        (json.dumps(list(folder_ids)),),
    )
    return [id for (id,) in rows]
