"""Results that were worked out from one folder's rows, kept so that a restart needn't work them out again.

Each holds for one version of its folder. Losing them costs time and nothing else.
"""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from dsindex.errors import Unavailable

from .database import Database
from .names import decode, encode


class FolderResult(NamedTuple):
    """It is about the names after `after`. `last` is where the next starts after, if there is one."""

    folder_id: int
    version: int
    value: bytes
    after: str = ""
    last: str | None = None


async def load(
    db: Database, topic: str, folder_ids: Iterable[int] | None = None, after: str = ""
) -> list[FolderResult]:
    """Those that are up to date. By default, of all folders."""
    among = "?3 = '[]'" if folder_ids is None else "folder_id IN (SELECT value FROM json_each(?3))"
    rows = await db.read(
        "SELECT id, r.version, value, last FROM folder_results r JOIN folders f ON id = folder_id "
        f"WHERE topic = ?1 AND after = ?2 AND r.version = f.version AND {among}",
        (topic, encode(after), json.dumps(list(folder_ids or ()))),
    )
    return [FolderResult(id, version, value, after, last and decode(last)) for id, version, value, last in rows]


async def finished(db: Database, topic: str) -> dict[int, int]:
    """By folder id, the version for which its last result was made."""
    return dict(
        await db.read("SELECT folder_id, version FROM folder_results WHERE topic = ? AND last IS NULL", (topic,))
    )


async def save(db: Database, topic: str, results: Sequence[FolderResult]) -> None:
    """On a full disk it does nothing."""
    if not results:
        return
    firsts = [(topic, each.folder_id, each.version) for each in results if not each.after]
    rows = [
        (topic, version, value, encode(after), last and encode(last), id) for id, version, value, after, last in results
    ]
    with suppress(Unavailable):
        async with db.write() as connection:
            await connection.executemany(
                "DELETE FROM folder_results WHERE topic = ? AND folder_id = ? AND version < ?", firsts
            )
            await connection.executemany(
                "INSERT OR REPLACE INTO folder_results (topic, version, value, after, last, folder_id) "
                "SELECT ?, ?, ?, ?, ?, id FROM folders WHERE id = ?",
                rows,
            )
