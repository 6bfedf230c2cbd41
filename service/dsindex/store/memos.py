"""Results worked out from one folder's rows, kept so that a restart needn't work them out again.

A memo is valid for one version of its folder. Losing all of them costs time and nothing else.
"""

from collections.abc import Iterable
from typing import NamedTuple

from .database import Database


class Memo(NamedTuple):
    folder_id: int
    version: int
    value: str


async def load(db: Database, topic: str) -> list[Memo]:
    return list(map(Memo._make, await db.read("SELECT folder_id, version, value FROM memos WHERE topic = ?", (topic,))))


async def save(db: Database, topic: str, memos: Iterable[Memo]) -> None:
    async with db.write() as connection:
        await connection.executemany("INSERT OR REPLACE INTO memos VALUES (?, ?, ?, ?)", [(topic, *m) for m in memos])
