"""The latest change of each file, numbered in order. Triggers note them: see `migrations/4.sql`.

A cursor is a series and a number. Each run of the daemon starts a series, and stores which of its numbers are good. So
a cursor is refused by another index, and by a copy of this one that is older than it, as after a power cut.
"""

import json
import re
import secrets
from collections.abc import Collection
from typing import NamedTuple

import aiosqlite

from dsindex.model import Kind

from .database import Database, fetch
from .names import decode, encode

KINDS = (Kind.IMAGE, Kind.CAPTION, Kind.CACHE, Kind.SHARD, Kind.VIDEO)
MOST_KEPT = 1_000_000
_SERIES_KEPT = 1000
_IS_FOLLOWED = f"kind IN ({', '.join(str(int(kind)) for kind in KINDS)})"
_NEWEST = "coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'changes'), 0)"


class Cursor(NamedTuple):
    series: str
    number: int

    def __str__(self) -> str:
        return f"{self.series}-{self.number}"

    @classmethod
    def parse(cls, text: str) -> "Cursor | None":
        match = re.fullmatch(r"([0-9a-f]{16})-([0-9]{1,18})", text.strip())
        return cls(match[1], int(match[2])) if match else None


class FileChange(NamedTuple):
    dir: str
    name: str
    is_there: bool


class Feed:
    def __init__(self, db: Database) -> None:
        self.db, self._series = db, ""

    async def cursor(self) -> Cursor:
        """For now. From here on, changes are noted."""
        sql = f"SELECT newest FROM cursors WHERE series = ? AND newest = {_NEWEST}"
        if unmoved := await self.db.read(sql, (series := self._series,)):
            return Cursor(series, unmoved[0][0])
        async with self.db.write() as connection:
            sql = f"UPDATE cursors SET newest = {_NEWEST} WHERE series = ? RETURNING newest"
            if not (rows := await fetch(connection, sql, (self._series,))):
                self._series = secrets.token_hex(8)
                sql = f"INSERT INTO cursors VALUES (?, {_NEWEST}, {_NEWEST}) RETURNING newest"
                rows = await fetch(connection, sql, (self._series,))
                await fetch(connection, "DELETE FROM cursors WHERE rowid <= last_insert_rowid() - ?", (_SERIES_KEPT,))
            return Cursor(self._series, rows[0][0])

    async def is_good(self, cursor: Cursor) -> bool:
        return bool(
            await self.db.read("SELECT 1 FROM cursors WHERE series = ? AND ? BETWEEN oldest AND newest", cursor)
        )

    async def between(self, after: int, last: int, dir: str, prefix: str | None) -> list[FileChange]:
        """Those in `dir` itself, and in the folders whose paths start with `prefix`."""
        rows = await self.db.read(
            "SELECT dir, name, is_there FROM changes WHERE number > ?1 AND number <= ?2 "
            "AND (+dir = ?3 OR substr(dir, 1, length(?4)) = ?4) ORDER BY number",
            (after, last, encode(dir), prefix and encode(prefix)),
        )
        return [FileChange(decode(dir), decode(name), bool(is_there)) for dir, name, is_there in rows]

    async def names(self, folder_id: int, after: str, limit: int) -> list[str]:
        """Of the files that the feed follows. A folder that has gone has none, though its rows stay for a while."""
        rows = await self.db.read(
            f"SELECT name FROM files WHERE folder_id = ?1 AND name > ?2 AND {_IS_FOLLOWED} "
            "AND (SELECT path FROM folders WHERE id = ?1) IS NOT NULL ORDER BY name LIMIT ?3",
            (folder_id, encode(after), limit),
        )
        return [decode(name) for (name,) in rows]

    async def prune(self) -> None:
        """Cursors from before what is kept expire."""
        cut = f"{_NEWEST} - {MOST_KEPT}"
        if await self.db.read(f"SELECT 1 FROM changes WHERE number <= {cut} LIMIT 1"):
            async with self.db.write() as connection:
                await fetch(connection, f"UPDATE cursors SET oldest = max(oldest, {cut})")
                await fetch(connection, "DELETE FROM cursors WHERE oldest > newest")
                await fetch(connection, f"DELETE FROM changes WHERE number <= {cut}")


async def note_gone_folders(connection: aiosqlite.Connection, folder_ids: Collection[int]) -> None:
    """Call it while they still have their paths. If they hold more files than would be kept, all cursors expire."""
    if not await fetch(connection, "SELECT 1 FROM cursors LIMIT 1"):
        return
    theirs, ids = f"folder_id IN (SELECT value FROM json_each(?)) AND {_IS_FOLLOWED}", (json.dumps(list(folder_ids)),)
    ((files,),) = await fetch(connection, f"SELECT total(n) FROM tallies WHERE {theirs}", ids)
    if files > MOST_KEPT:
        await fetch(connection, "DELETE FROM cursors")
        await fetch(connection, "DELETE FROM changes")
    else:
        await fetch(connection, f"INSERT INTO noted_changes SELECT folder_id, name, 0 FROM files WHERE {theirs}", ids)
