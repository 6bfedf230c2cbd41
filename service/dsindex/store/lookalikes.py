"""Find files of one length and mtime. Some drives can't tell that one such file has taken another's place."""

import json
from collections.abc import Collection
from typing import NamedTuple

from dsindex.model import File, Link, State

from .database import Database
from .names import decode

_HAS_LOOKS = f"link != {Link.SYMBOLIC} AND size_bytes > 0"
_READ = f"{_HAS_LOOKS} AND state IN ({State.READ}, {State.BAD}, {State.OVERSIZE})"
_COARSE = "AND mtime_ns % 1000000000 = 0"
_IN_FOLDERS = "folder_id IN (SELECT value FROM json_each({}))"


class Lookalike(NamedTuple):
    """`row` is what to store so that the file is read again.

    It keeps its length and mtime, since the file may itself be renamed first. With no ctime, it matches no stat.
    """

    folder_id: int
    row: File


async def has_coarse_times(db: Database, ids: Collection[int]) -> bool:
    sql = f"SELECT 1 FROM files WHERE {_IN_FOLDERS.format('?1')} AND {_HAS_LOOKS} {_COARSE} LIMIT 1"
    return bool(await db.read(sql, (json.dumps(list(ids)),)))


async def of_files(db: Database, files: Collection[File], among: Collection[int], coarse: bool) -> list[Lookalike]:
    """Those in the folders `among` that look like one of `files`. `coarse` keeps to times in whole seconds."""
    looks = json.dumps([[file.size_bytes, file.mtime_ns] for file in files])
    wanted = "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?2)"
    return await _find(db, among, wanted, looks, coarse)


async def of_folders(db: Database, ids: Collection[int], among: Collection[int], coarse: bool) -> list[Lookalike]:
    """Those that look like a file in one of the folders `ids`."""
    wanted = f"SELECT size_bytes, mtime_ns FROM files WHERE {_IN_FOLDERS.format('?2')}"
    return await _find(db, among, wanted, json.dumps(list(ids)), coarse)


async def in_folder(db: Database, folder_id: int, among: Collection[int], coarse: bool) -> list[Lookalike]:
    """Those of one folder that look like another file."""
    wanted = (
        f"SELECT size_bytes, mtime_ns FROM files WHERE {_IN_FOLDERS.format('?2')} "
        "AND (size_bytes, mtime_ns) IN (SELECT size_bytes, mtime_ns FROM files WHERE "
        f"{_IN_FOLDERS.format('?1')}) GROUP BY 1, 2 HAVING count(*) > 1"
    )
    return await _find(db, [folder_id], wanted, json.dumps(list(among)), coarse)


async def _find(db: Database, ids: Collection[int], wanted: str, argument: str, coarse: bool) -> list[Lookalike]:
    sql = (
        f"SELECT folder_id, name, kind, link, inode, size_bytes, mtime_ns FROM files WHERE {_IN_FOLDERS.format('?1')} "
        f"AND {_READ} {_COARSE if coarse else ''} AND (size_bytes, mtime_ns) IN ({wanted})"
    )
    rows = await db.read(sql, (json.dumps(list(ids)), argument))
    return [Lookalike(id, File(decode(name), kind, State.UNREAD, *rest)) for id, name, kind, *rest in rows]
