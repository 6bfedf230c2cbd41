"""Count the files of class folders that have one of a few extensions."""

import json
from collections.abc import Collection, Sequence

from dsindex.model import UNREADABLE, Folder, Kind, State

from .database import Database
from .names import decode

_FOLDERS_PER_QUERY = 100


def _images_with(extensions: Collection[str]) -> str:
    endings = " OR ".join(f"CAST(name AS TEXT) LIKE '%{extension}'" for extension in extensions)
    return f"kind = {Kind.IMAGE} AND ({endings})"


async def readable(db: Database, folders: Sequence[Folder], extensions: Collection[str]) -> dict[int, int]:
    """Folder id -> images that have a size, where there are any."""
    ids = [folder.id for folder in folders if folder.images]
    sql = (
        "SELECT folder_id, count(*) FROM files WHERE folder_id IN (SELECT value FROM json_each(?)) "
        f"AND state <= {State.NAMED} AND {_images_with(extensions)} GROUP BY 1"
    )
    counts: dict[int, int] = {}
    for start in range(0, len(ids), _FOLDERS_PER_QUERY):
        counts.update(await db.read(sql, (json.dumps(ids[start : start + _FOLDERS_PER_QUERY]),)))
    return counts


async def unreadable(db: Database, folder: Folder, extensions: Collection[str]) -> list[str]:
    if not folder.count((Kind.IMAGE,), UNREADABLE):
        return []
    sql = f"SELECT name FROM files WHERE folder_id = ? AND state >= {State.BAD} AND {_images_with(extensions)}"
    return [decode(name) for (name,) in await db.read(f"{sql} ORDER BY name", (folder.id,))]
