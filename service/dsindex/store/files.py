"""Read one folder's rows. Each call is one short statement, and big folders are read in pages by name."""

import json
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from functools import partial
from itertools import compress
from operator import not_
from typing import Any, NamedTuple

import orjson

from dsindex.model import File, Folder, Kind, Link, State
from dsindex.names import composed, folded

from .database import Database, Rows
from .names import as_json, decode, encode

PAGE_ROWS = 2000
_NAMES_PER_QUERY = 500
_SELECT = (
    "SELECT name, kind, state, link, inode, size_bytes, mtime_ns, ctime_ns, width, height, orientation, format, "
    "extended, {}, (SELECT keys FROM key_sets WHERE id = key_set), opens, traits, checksum, access, {}, target, "
    "target_mount, error, lacks FROM files f"
)
# A page's worth of captions could be large, so they are left out unless asked for.
_WITH_CONTENT, _WITHOUT_CONTENT = _SELECT.format("content", "NULL"), _SELECT.format("NULL", "NULL")
_CHANGED_NS = "(SELECT changed_ns FROM histories h WHERE h.folder_id = f.folder_id AND h.name = f.name)"


class ImageColumns(NamedTuple):
    """A page of images as JSON arrays, built by SQLite. `last` is where the next starts after, if there may be one."""

    images: int
    last: str | None
    name: bytes
    width: bytes
    height: bytes
    orientation: bytes


def _files(rows: Rows) -> list[File]:
    make = tuple.__new__  # `File._make` without a Python call for each of millions
    return [
        make(File, (decode(name), *facts, to and decode(to), mount and decode(mount), error and decode(error), lacks))
        for name, *facts, to, mount, error, lacks in rows
    ]


def _among(column: str, numbers: Iterable[int] | None) -> str:
    return "" if numbers is None else f" AND {column} IN ({', '.join(str(int(n)) for n in sorted(numbers))})"


async def page(
    db: Database,
    folder_id: int,
    after: str = "",
    limit: int = PAGE_ROWS,
    *,
    kinds: Collection[int] | None = None,
    states: Collection[int] | None = None,
    groups: Collection[tuple[int, bool]] | None = None,
    content: bool = False,
    dated: bool = False,
    lacking: int = 0,
) -> list[File]:
    """Rows by name. `groups` holds (kind, is linked) pairs. Only `dated` rows have their `changed_ns`."""
    numbered = None if groups is None else [2 * kind + linked for kind, linked in groups]
    where = _among("kind", kinds) + _among("state", states) + _among("2 * kind + (link > 0)", numbered)
    where += f" AND lacks & {int(lacking)}" if lacking else ""
    select = _SELECT.format("content" if content else "NULL", _CHANGED_NS if dated else "NULL")
    sql = f"{select} WHERE folder_id = ? AND name > ?{where} ORDER BY name LIMIT ?"
    return _files(await db.read(sql, (folder_id, encode(after), limit)))


class Signatures(NamedTuple):
    """A page of rows, without their facts. `columns` are those of plain files whose rows stand, by inode to spare a
    disk its seeks: names, inodes, lengths, mtimes, ctimes, and whether they have other names. `others` are the rest.
    """

    columns: list[list[Any]]
    others: list[str]
    last: str | None


async def signatures(
    db: Database,
    folder_id: int,
    after: str,
    limit: int,
    *,
    states: Collection[int],
    groups: Collection[tuple[int, bool]],
    settled: Collection[int],
    wants: int,
) -> Signatures:
    """Of `page`. A row stands if its state is `settled`, and it lacks none of `wants`."""
    where = _among("state", states) + _among("2 * kind + (link > 0)", [2 * kind + linked for kind, linked in groups])
    stands = f"link != {Link.SYMBOLIC} AND size_bytes IS NOT NULL{_among('state', settled)}"
    stands += f" AND NOT lacks & {int(wants)}" if wants else ""
    columns = "CAST(name AS TEXT)", "inode", "size_bytes", "mtime_ns", "ctime_ns", f"link = {Link.HARD}", "stands"
    arrays = ", ".join(f"CAST(json_group_array({column}) AS BLOB)" for column in columns)
    rows = f"SELECT name, inode, size_bytes, mtime_ns, ctime_ns, link, {stands} AS stands FROM files"
    one_page = f"{rows} WHERE folder_id = ? AND name > ?{where} ORDER BY name LIMIT ?"
    ((last, names, *numbers),) = await db.read(
        f"SELECT max(name), {arrays} FROM (SELECT * FROM ({one_page}) ORDER BY inode)",
        (folder_id, encode(after), limit),
    )
    *found, standing = [json.loads(as_json(names)), *map(orjson.loads, numbers)]
    others = list(compress(found[0], map(not_, standing)))
    if others:
        found = [list(compress(column, standing)) for column in found]
    return Signatures(found, others, decode(last) if len(standing) == limit else None)


async def pages(db: Database, folder_id: int, limit: int = PAGE_ROWS, **filters: Any) -> AsyncIterator[list[File]]:
    """All of `page`. No transaction is open between two pages."""
    after = ""
    while rows := await page(db, folder_id, after, limit, **filters):
        yield rows
        if len(rows) < limit:
            return
        after = rows[-1].name


async def named(db: Database, folder_id: int, names: Sequence[str], *, content: bool = False) -> dict[str, File]:
    found = await _where_in(db, _WITH_CONTENT if content else _WITHOUT_CONTENT, "name", folder_id, names)
    return {file.name: file for file in found}


async def find(db: Database, folder: Folder, names: Sequence[str], *, content: bool = False) -> dict[str, File]:
    """As `named`, but a name that isn't there as spelled finds the one file that is the same but for its Unicode form
    or, where the drive ignores that, its case."""
    found, ignores_case = await named(db, folder.id, names, content=content), folder.ignores_case
    form = folded if ignores_case else composed
    if missed := {name: form(name) for name in names if name not in found and (ignores_case or not name.isascii())}:
        forms = list(set(missed.values()))
        twins: dict[str, list[File]] = {}
        for file in await (_folding_to if ignores_case else _composing_to)(db, folder.id, forms):
            twins.setdefault(form(file.name), []).append(file)
        found |= {name: twins[each][0] for name, each in missed.items() if len(twins.get(each, ())) == 1}
    return found


async def _composing_to(db: Database, folder_id: int, forms: Sequence[str]) -> list[File]:
    select = partial(_where_in, db, _WITH_CONTENT)
    return [*await select("name", folder_id, forms), *await select("composed", folder_id, forms)]


async def _folding_to(db: Database, folder_id: int, forms: Sequence[str]) -> list[File]:
    """No index serves this, so it goes through the folder's names."""
    wanted, matches, after = set(forms), list[str](), b""
    sql = "SELECT name FROM files WHERE folder_id = ? AND name > ? ORDER BY name LIMIT 10000"
    while rows := await db.read(sql, (folder_id, after)):
        matches += (name for (stored,) in rows if folded(name := decode(stored)) in wanted)
        (after,) = rows[-1]
    return await _where_in(db, _WITH_CONTENT, "name", folder_id, matches)


async def _where_in(db: Database, select: str, column: str, folder_id: int, names: Sequence[str]) -> list[File]:
    files = []
    for start in range(0, len(names), _NAMES_PER_QUERY):
        chunk = [encode(name) for name in names[start : start + _NAMES_PER_QUERY]]
        sql = f"{select} WHERE folder_id = ? AND {column} IN ({','.join('?' * len(chunk))})"
        files += _files(await db.read(sql, (folder_id, *chunk)))
    return files


async def with_stem(db: Database, folder_id: int, stem: str, *, content: bool = False) -> list[File]:
    """The files whose names are `stem`, then a dot or an underscore, then anything."""
    one_range = f"{_WITH_CONTENT if content else _WITHOUT_CONTENT} WHERE folder_id = ?1 AND name > ? AND name < ?"
    bounds = [encode(stem + mark) for mark in "./_`"]
    return _files(await db.read(f"{one_range} UNION ALL {one_range}", (folder_id, *bounds)))


def sides_in_sql(apply_exif: bool) -> list[str]:
    """With `apply_exif`, width and height are swapped wherever the orientation says so."""
    turned = ["iif(orientation > 4, height, width)", "iif(orientation > 4, width, height)"]
    return turned if apply_exif else ["width", "height"]


async def image_columns(db: Database, folder_id: int, after: str, limit: int, *, apply_exif: bool) -> ImageColumns:
    columns = "CAST(name AS TEXT)", *sides_in_sql(apply_exif), "orientation"
    arrays = ", ".join(f"CAST(json_group_array({column}) AS BLOB)" for column in columns)
    ((count, last, names, *numbers),) = await db.read(
        f"SELECT count(*), max(name), {arrays} FROM (SELECT name, width, height, orientation FROM files "
        f"WHERE folder_id = ? AND name > ? AND kind = {Kind.IMAGE} AND state <= {State.NAMED} ORDER BY name LIMIT ?)",
        (folder_id, encode(after), limit),
    )
    return ImageColumns(count, decode(last) if count == limit else None, as_json(names), *numbers)


async def every_nth_image(db: Database, folder_id: int, n: int) -> list[str]:
    """The names of the n-th image, the 2n-th, and so on: where pages of n would start after."""
    rows = await db.read(
        "WITH RECURSIVE marks(name) AS (SELECT x'' UNION ALL SELECT ("
        f"  SELECT name FROM files WHERE folder_id = ? AND name > marks.name AND kind = {Kind.IMAGE}"
        f"  AND state <= {State.NAMED} ORDER BY name LIMIT 1 OFFSET ?"
        ") FROM marks WHERE name IS NOT NULL) SELECT name FROM marks WHERE name > x''",
        (folder_id, n - 1),
    )
    return [decode(name) for (name,) in rows]
