"""What was read from shards: a row for each, and its samples in packed pages.

A row is a draft while its file is being read, then finished, then published. Queries see published rows only,
and a folder's rows are published together, so a litdata index is never seen without its chunks. Finished rows
outlive a restart, so hours of reading are not lost to one.
"""

import json
import struct
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from itertools import zip_longest

import aiosqlite

from dsindex.model import Sample, Shard, Size

from .database import Database, Rows, fetch
from .names import decode, encode

_FINISHED, _PUBLISHED = 1, 2
_SAMPLE = struct.Struct("<QQII")
_SIZE = struct.Struct("<IIQ")
_COLUMNS = ", ".join(Shard._fields)


def _shards(rows: Rows) -> list[Shard]:
    return [Shard(id, decode(name), *facts) for id, name, *facts in rows]


async def finished(db: Database, folder_id: int) -> list[Shard]:
    """The rows that are no drafts."""
    return _shards(await db.read(f"SELECT {_COLUMNS} FROM shards WHERE folder_id = ? AND stage > 0", (folder_id,)))


async def count(db: Database, folder_id: int) -> int:
    sql = f"SELECT count(*) FROM shards WHERE folder_id = ? AND stage = {_PUBLISHED}"
    return int((await db.read(sql, (folder_id,)))[0][0])


async def exists(db: Database, shard_id: int) -> bool:
    return bool(await db.read("SELECT 1 FROM shards WHERE id = ?", (shard_id,)))


async def draft(db: Database, folder_id: int) -> int:
    async with db.write() as connection:
        rows = await fetch(connection, "INSERT INTO shards (folder_id) VALUES (?) RETURNING id", (folder_id,))
    return int(rows[0][0])


async def add_page(db: Database, shard_id: int, first: int, samples: Sequence[Sample]) -> None:
    """Readers look no further than the row's `located`, so a published shard can be added to."""
    page = b"".join(_SAMPLE.pack(sample.offset, sample.length, *sample.pixel_size) for sample in samples)
    keys = json.dumps([sample.key for sample in samples]) if samples[0].key is not None else None
    async with db.write() as connection:
        await fetch(
            connection,
            "INSERT OR REPLACE INTO shard_pages SELECT id, ?, ?, ? FROM shards WHERE id = ?",
            (first, page, keys, shard_id),
        )


async def finish(db: Database, shard: Shard, sizes: Counter[Size]) -> None:
    packed = b"".join(_SIZE.pack(*size, count) for size, count in sizes.items() if all(size))
    values = shard._asdict() | {"name": encode(shard.name)}
    marks = ", ".join("?" * len(shard))
    sql = f"UPDATE shards SET ({_COLUMNS}, sizes) = ({marks}, ?), stage = max(stage, ?) WHERE id = ?"
    async with db.write() as connection:
        await fetch(connection, sql, (*values.values(), packed, _FINISHED, shard.id))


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


class ShardView:
    """The published rows as of one moment."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def shards(self, folder_id: int) -> dict[str, Shard]:
        sql = f"SELECT {_COLUMNS} FROM shards WHERE folder_id = ? AND stage = {_PUBLISHED}"
        return {shard.name: shard for shard in _shards(await fetch(self._connection, sql, (folder_id,)))}

    async def samples(self, shard: Shard, start: int, stop: int) -> list[Sample]:
        stop = min(stop, shard.located)
        pages = await fetch(
            self._connection,
            "SELECT first, samples, keys FROM shard_pages WHERE shard_id = ?1 AND first < ?3 AND first >= "
            "(SELECT max(first) FROM shard_pages WHERE shard_id = ?1 AND first <= ?2) ORDER BY first",
            (shard.id, start, stop),
        )
        found = []
        for first, page, keys in pages if start < stop else ():
            rows = list(zip_longest(_SAMPLE.iter_unpack(page), json.loads(keys or "[]")))
            for (offset, length, width, height), key in rows[max(start - first, 0) : stop - first]:
                found.append(Sample(offset, length, Size(width, height), key))
        return found

    async def existing(self, folder_id: int, names: Collection[str]) -> list[str]:
        """Those of `names` that the folder holds, whatever their kind."""
        sql = "SELECT name FROM files WHERE folder_id = ? AND name IN (SELECT CAST(value AS BLOB) FROM json_each(?))"
        return [decode(name) for (name,) in await fetch(self._connection, sql, (folder_id, json.dumps(list(names))))]

    async def sizes(self, folder_id: int) -> Counter[Size]:
        """How many samples have each size."""
        sql = f"SELECT sizes FROM shards WHERE folder_id = ? AND stage = {_PUBLISHED}"
        counts: Counter[Size] = Counter()
        for (packed,) in await fetch(self._connection, sql, (folder_id,)):
            for width, height, samples in _SIZE.iter_unpack(packed):
                counts[Size(width, height)] += samples
        return counts


@asynccontextmanager
async def view(db: Database) -> AsyncIterator[ShardView]:
    async with db.snapshot() as connection:
        yield ShardView(connection)
