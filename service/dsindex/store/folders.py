"""Load the folder table, and write one folder's changes as one transaction."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import aiosqlite

from dsindex.model import File, Folder, Kind, Stamp, State, TallyKey
from dsindex.names import composed

from .changes import note_gone_folders
from .database import Database, Rows, fetch
from .names import decode, encode

_FACTS = (
    "kind, state, link, inode, size_bytes, mtime_ns, ctime_ns, width, height, orientation, format, extended, "
    "digest, key_set, composed, target, error, content, opens, access, target_mount, traits, checksum, arrived_ns"
)
_REPLACE = ", ".join(f"{column} = excluded.{column}" for column in _FACTS.split(", "))
_TALLIES = "SELECT folder_id, kind, state, linked, n, digest FROM tallies WHERE n > 0"
_LACKS = "SELECT folder_id, lacks, n FROM lacks WHERE n > 0"
_IMAGE = int(Kind.IMAGE)
_DIGESTED = ("kind", "name", "width", "height", "orientation", "format")
_PURGED_ROWS = 5000
_HISTORY_KEPT_S = 7 * 86400  # of a name that has no file


@dataclass
class FolderWrite:
    """`listed` carries a finished listing's stamp. `copy_from` seeds the folder with another's facts."""

    put: list[File] = field(default_factory=list)
    delete: list[str] = field(default_factory=list)
    new_folders: list[Folder] = field(default_factory=list)
    gone_folders: list[int] = field(default_factory=list)
    listed: Folder | None = None
    copy_from: int | None = None


async def load(db: Database) -> list[Folder]:
    rows = await db.read(
        "SELECT id, path, real, is_link, mount, rules, version, volume, "
        "device, inode, mtime_ns, ctime_ns FROM folders WHERE path IS NOT NULL ORDER BY path"
    )
    folders = {
        id: Folder(id, decode(path), decode(real), bool(is_link), mount and decode(mount),
                   None if stamp[0] is None else Stamp(*stamp), rules, version, volume=volume)
        for id, path, real, is_link, mount, rules, version, volume, *stamp in rows
    }  # fmt: skip
    _add_counts(folders, await db.read(_TALLIES), await db.read(_LACKS))
    return list(folders.values())


def _add_counts(folders: dict[int, Folder], tallies: Rows, lacks: Rows) -> None:
    for folder_id, which, count in lacks:
        if folder := folders.get(folder_id):
            folder.lacks = {**folder.lacks, which: count}
    for folder_id, kind, state, linked, count, digest in tallies:
        if folder := folders.get(folder_id):
            folder.tally = {**folder.tally, TallyKey(kind, state, bool(linked)): count}
            folder.digest += digest


async def commit(db: Database, folder_id: int, change: FolderWrite) -> Folder:
    """Returns a record that holds the folder's new counts and digest. New folders get their ids."""
    async with db.write() as connection:
        if change.copy_from is not None:
            await _copy(connection, change.copy_from, folder_id)
        if change.delete:
            names = [(folder_id, encode(name)) for name in change.delete]
            await connection.executemany("DELETE FROM files WHERE folder_id = ? AND name = ?", names)
        if change.put:
            await _put(connection, folder_id, change.put)
        if change.gone_folders:
            await note_gone_folders(connection, change.gone_folders)
            ids = json.dumps(change.gone_folders)
            await fetch(
                connection, "UPDATE folders SET path = NULL WHERE id IN (SELECT value FROM json_each(?))", (ids,)
            )
        if change.new_folders:
            await _add_folders(connection, change.new_folders)
        if listed := change.listed:
            await fetch(
                connection,
                "UPDATE folders SET (real, is_link, mount, rules, volume, device, inode, mtime_ns, ctime_ns) "
                "= (?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
                (encode(listed.real), listed.is_link, listed.mount and encode(listed.mount), listed.rules,
                 listed.volume, *(listed.stamp or (None,) * 4), folder_id),
            )  # fmt: skip
        await fetch(connection, "UPDATE folders SET version = version + 1 WHERE id = ?", (folder_id,))
        counted = Folder(folder_id, "", "")
        counts = [await fetch(connection, f"{sql} AND folder_id = ?", (folder_id,)) for sql in (_TALLIES, _LACKS)]
        _add_counts({folder_id: counted}, *counts)
    return counted


async def _copy(connection: aiosqlite.Connection, source_id: int, folder_id: int) -> None:
    facts = _FACTS.replace("state", str(State.UNREAD.value))
    await fetch(
        connection,
        f"INSERT OR IGNORE INTO files (folder_id, name, {_FACTS}) SELECT ?1, name, {facts} FROM files "
        f"WHERE folder_id = ?2 AND state = {State.READ} AND (width OR content IS NOT NULL)",
        (folder_id, source_id),
    )
    await fetch(
        connection,
        "INSERT OR IGNORE INTO histories SELECT ?, name, size_bytes, mtime_ns, content, changed_ns, noted_s, checksum, "
        "first_ns FROM histories WHERE folder_id = ?",
        (folder_id, source_id),
    )


async def _add_folders(connection: aiosqlite.Connection, folders: list[Folder]) -> None:
    rows = [(encode(folder.path), encode(folder.real), folder.is_link) for folder in folders]
    await connection.executemany("INSERT INTO folders (path, real, is_link) VALUES (?, ?, ?)", rows)
    ids = await fetch(connection, "SELECT id FROM folders ORDER BY id DESC LIMIT ?", (len(rows),))
    for folder, (folder_id,) in zip(folders, reversed(ids), strict=True):
        folder.id = folder_id


async def _put(connection: aiosqlite.Connection, folder_id: int, files: list[File]) -> None:
    """Insert or replace rows. A first index spends much of its time here, so it works column by column."""
    columns: dict[str, Sequence[Any]] = dict(zip(File._fields, zip(*files, strict=True), strict=True))
    key_sets = {keys: _key_set_id(keys) for keys in set(columns["keys"]) if keys is not None}
    if key_sets:
        await connection.executemany("INSERT OR IGNORE INTO key_sets (keys, id) VALUES (?, ?)", key_sets.items())
    names = columns["name"]
    del columns["lacks"]
    columns["key_set"] = list(map(key_sets.get, columns.pop("keys")))
    columns["arrived_ns"] = columns.pop("changed_ns")
    columns["composed"] = [None if name.isascii() or composed(name) == name else composed(name) for name in names]
    for text in ("name", "composed", "target", "target_mount", "error"):
        columns[text] = [value and encode(value) for value in columns[text]]
    # A PNG's orientation may be learnt later than its size, and that is no change to a plan's images.
    columns["digest"] = [
        zlib.crc32(b"%b/%d/%d/%d" % (name, width, height, 1 if format == "PNG" else orientation or 0))
        if width and kind == _IMAGE
        else 0
        for kind, name, width, height, orientation, format in zip(*map(columns.__getitem__, _DIGESTED), strict=True)
    ]
    # Binding None is slow in Python's sqlite3, and a column that is left out becomes NULL as well.
    columns = {name: values for name, values in columns.items() if values.count(None) < len(files)}
    columns["folder_id"] = [folder_id] * len(files)
    values, row = (list(chain.from_iterable(zip(*columns.values(), strict=True))), f"({', '.join('?' * len(columns))})")
    # Many rows a statement: the writer must win the GIL back from the reading threads after each one.
    for rows in (256, 16, 1):
        length = rows * len(columns)
        if whole := len(values) - len(values) % length:
            await connection.executemany(
                f"INSERT INTO files ({', '.join(columns)}) VALUES {', '.join([row] * rows)} "
                f"ON CONFLICT DO UPDATE SET {_REPLACE}",
                [values[start : start + length] for start in range(0, whole, length)],
            )
            values = values[whole:]


def _key_set_id(keys: str) -> int:
    return int.from_bytes(hashlib.blake2b(keys.encode(), digest_size=8).digest(), signed=True)


async def gone(db: Database) -> list[int]:
    return [folder_id for (folder_id,) in await db.read("SELECT id FROM folders WHERE path IS NULL")]


async def purge(db: Database, folder_ids: list[int]) -> None:
    """Delete gone folders' rows, a little at a time so that other writes get their turn."""
    for start in range(0, len(folder_ids), 100):
        ids = (json.dumps(folder_ids[start : start + 100]),)
        these = "IN (SELECT value FROM json_each(?))"
        finished = False
        while not finished:
            async with db.write() as connection:
                cursor = await connection.execute(
                    "DELETE FROM files WHERE (folder_id, name) IN "
                    f"(SELECT folder_id, name FROM files WHERE folder_id {these} LIMIT {_PURGED_ROWS})",
                    ids,
                )
                if finished := cursor.rowcount < _PURGED_ROWS:
                    await fetch(connection, f"DELETE FROM folders WHERE id {these}", ids)


async def prune_histories(db: Database) -> None:
    expired = (
        f"FROM histories AS h WHERE noted_s < strftime('%s', 'now') - {_HISTORY_KEPT_S} "
        "AND NOT EXISTS (SELECT 1 FROM files WHERE folder_id = h.folder_id AND name = h.name)"
    )
    if await db.read(f"SELECT 1 {expired} LIMIT 1"):
        async with db.write() as connection:
            await fetch(connection, f"DELETE {expired}")


async def touch(db: Database) -> None:
    """A write that changes nothing, to learn whether the disk has room again."""
    async with db.write() as connection:
        await fetch(connection, "INSERT OR REPLACE INTO key_sets VALUES (0, '[]')")
