"""What was read from shards: a row for each, and its samples in packed pages.

A row is a draft while its file is being read, then finished, then published. Queries see published rows only,
and a folder's rows are published together, so a litdata index is never seen without its chunks. Finished rows
outlive a restart, so hours of reading are not lost to one.
"""

import json
import struct
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from itertools import starmap
from typing import NamedTuple

import aiosqlite

from .database import Database, Rows, fetch
from .names import decode, encode

_FINISHED, _PUBLISHED = 1, 2
_SAMPLE = struct.Struct("<QQII")
_SIZE = struct.Struct("<IIQ")

# (offset, length, width, height)
Located = tuple[int, int, int, int]


class Shard(NamedTuple):
    """`source` sums up all that the facts came from. `located` is how many samples have a byte range.

    `content` is JSON: a TFRecord shard's feature names, or what we keep of a litdata index.
    """

    id: int
    name: str
    source: str
    size_bytes: int
    state: str = "ok"
    reason: str | None = None
    located: int = 0
    layout: str | None = None
    good_bytes: int | None = None
    content: bytes | None = None


_COLUMNS = ", ".join(Shard._fields)


def _shards(rows: Rows) -> list[Shard]:
    return [Shard(id, decode(name), *facts) for id, name, *facts in rows]


async def finished(db: Database, folder_id: int) -> tuple[list[Shard], set[int]]:
    """The rows that are no drafts, and the ids of those that are published."""
    rows = await db.read(f"SELECT {_COLUMNS}, stage FROM shards WHERE folder_id = ? AND stage > 0", (folder_id,))
    return _shards([row[:-1] for row in rows]), {row[0] for row in rows if row[-1] == _PUBLISHED}


async def count(db: Database, folder_id: int) -> int:
    sql = f"SELECT count(*) FROM shards WHERE folder_id = ? AND stage = {_PUBLISHED}"
    return int((await db.read(sql, (folder_id,)))[0][0])


async def exists(db: Database, shard_id: int) -> bool:
    return bool(await db.read("SELECT 1 FROM shards WHERE id = ?", (shard_id,)))


async def draft(db: Database, folder_id: int) -> int:
    async with db.write() as connection:
        rows = await fetch(connection, "INSERT INTO shards (folder_id) VALUES (?) RETURNING id", (folder_id,))
    return int(rows[0][0])


async def add_page(db: Database, shard_id: int, first: int, samples: Iterable[Located]) -> None:
    """Readers look no further than the row's `located`, so a published shard can be added to."""
    page = b"".join(starmap(_SAMPLE.pack, samples))
    async with db.write() as connection:
        await fetch(
            connection,
            "INSERT OR REPLACE INTO shard_pages SELECT id, ?, ? FROM shards WHERE id = ?",
            (first, page, shard_id),
        )


async def finish(db: Database, shard: Shard, sizes: Counter[tuple[int, int]]) -> None:
    packed = b"".join(_SIZE.pack(*size, count) for size, count in sizes.items() if all(size))
    marks = ", ".join("?" * len(shard))
    sql = f"UPDATE shards SET ({_COLUMNS}, sizes) = ({marks}, ?), stage = max(stage, ?) WHERE id = ?"
    async with db.write() as connection:
        await fetch(connection, sql, (shard.id, encode(shard.name), *shard[2:], packed, _FINISHED, shard.id))


async def publish(db: Database, folder_id: int, shard_ids: Collection[int]) -> None:
    """Make these the folder's only rows."""
    parameters = (folder_id, json.dumps(list(shard_ids)))
    async with db.write() as connection:
        await fetch(
            connection,
            "DELETE FROM shards WHERE folder_id = ? AND id NOT IN (SELECT value FROM json_each(?))",
            parameters,
        )
        await fetch(
            connection,
            f"UPDATE shards SET stage = {_PUBLISHED} WHERE folder_id = ? AND stage < {_PUBLISHED}",
            (folder_id,),
        )


class View:
    """The published rows as of one moment."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def shards(self, folder_id: int) -> dict[str, Shard]:
        sql = f"SELECT {_COLUMNS} FROM shards WHERE folder_id = ? AND stage = {_PUBLISHED}"
        return {shard.name: shard for shard in _shards(await fetch(self._connection, sql, (folder_id,)))}

    async def samples(self, shard: Shard, start: int, stop: int) -> Sequence[Located]:
        stop = min(stop, shard.located)
        pages = await fetch(
            self._connection,
            "SELECT first, samples FROM shard_pages WHERE shard_id = ?1 AND first < ?3 AND first >= "
            "(SELECT max(first) FROM shard_pages WHERE shard_id = ?1 AND first <= ?2) ORDER BY first",
            (shard.id, start, stop),
        )
        found: list[Located] = []
        for first, page in pages if start < stop else ():
            found += _SAMPLE.iter_unpack(page[max(start - first, 0) * _SAMPLE.size : (stop - first) * _SAMPLE.size])
        return found

    async def existing(self, folder_id: int, names: Collection[str]) -> list[str]:
        """Those of `names` that the folder holds, whatever their kind."""
        sql = "SELECT name FROM files WHERE folder_id = ? AND name IN (SELECT CAST(value AS BLOB) FROM json_each(?))"
        return [decode(name) for (name,) in await fetch(self._connection, sql, (folder_id, json.dumps(list(names))))]

    async def sizes(self, folder_id: int) -> list[tuple[int, int, int]]:
        """(width, height, samples). A size comes once for each shard that has it."""
        sql = f"SELECT sizes FROM shards WHERE folder_id = ? AND stage = {_PUBLISHED}"
        rows = await fetch(self._connection, sql, (folder_id,))
        return [size for (packed,) in rows for size in _SIZE.iter_unpack(packed)]


@asynccontextmanager
async def view(db: Database) -> AsyncIterator[View]:
    async with db.snapshot() as connection:
        yield View(connection)
