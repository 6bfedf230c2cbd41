"""Results worked out from one folder's rows, kept so that a restart needn't work them out again.

A memo is valid for one version of its folder. Losing all of them costs time and nothing else.
"""

from collections.abc import Iterable

from .database import Database


async def load(db: Database, topic: str) -> dict[int, tuple[int, str]]:
    """Folder id -> (the folder's version when the memo was made, its value)."""
    rows = await db.read("SELECT folder_id, version, value FROM memos WHERE topic = ?", (topic,))
    return {folder_id: (version, value) for folder_id, version, value in rows}


async def save(db: Database, topic: str, memos: Iterable[tuple[int, int, str]]) -> None:
    """Store (folder id, version, value) triples."""
    async with db.write() as connection:
        await connection.executemany("INSERT OR REPLACE INTO memos VALUES (?, ?, ?, ?)", [(topic, *m) for m in memos])
