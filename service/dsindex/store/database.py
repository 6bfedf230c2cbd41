"""One writer that takes whole transactions in turn, and a few read-only connections.

Nothing here waits on a dataset drive or on a client, so no transaction stays open for long and the
write-ahead log stays small.
"""

import asyncio
import glob
import logging
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

import aiosqlite

from dsindex.errors import Unavailable

log = logging.getLogger(__name__)
# A bigger index is checked behind the running daemon instead, so that a restart answers at once.
CHECKED_AT_START_BYTES = 16 << 20
_READERS = 4
_WAL_LIMIT_BYTES = 32 << 20
Rows = list[tuple[Any, ...]]


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


async def fetch(connection: aiosqlite.Connection, sql: str, parameters: Sequence[Any] = ()) -> Rows:
    return cast(Rows, await connection.execute_fetchall(sql, parameters))


class Database:
    """`write_error` says why the last write failed, until one succeeds. `damaged` is set on corruption."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.write_error: str | None = None
        self.damaged = asyncio.Event()
        self._lock = asyncio.Lock()
        self._readers: asyncio.Queue[aiosqlite.Connection] = asyncio.Queue()
        self._connections = AsyncExitStack()
        self._closed = False

    async def __aenter__(self) -> "Database":
        self._writer = await self._connect(
            f"synchronous = NORMAL; PRAGMA cache_size = -4096; PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES // 4}; "
            "PRAGMA secure_delete = ON"
        )
        for _ in range(_READERS):
            reader = await self._connect("query_only = ON")
            self._connections.push_async_callback(reader.interrupt)  # a long check must not hold up shutdown
            self._readers.put_nowait(reader)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        await self._connections.aclose()

    async def _connect(self, pragmas: str) -> aiosqlite.Connection:
        connection = await aiosqlite.connect(self.path, timeout=1)
        self._connections.push_async_callback(connection.close)
        await connection.executescript(f"PRAGMA temp_store = MEMORY; PRAGMA {pragmas}")
        return connection

    @property
    def size_bytes(self) -> int:
        return self._bytes("") + self._bytes("-wal")

    def _bytes(self, suffix: str) -> int:
        with suppress(OSError):
            return Path(f"{self.path}{suffix}").stat().st_size
        return 0

    async def read(self, sql: str, parameters: Sequence[Any] = ()) -> Rows:
        connection = await self._readers.get()
        try:
            return await fetch(connection, sql, parameters)
        except (sqlite3.Error, ValueError) as error:
            raise self._explained(error) from error
        finally:
            self._readers.put_nowait(connection)

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[aiosqlite.Connection]:
        """For several reads that must agree with each other. Never wait on a client inside."""
        connection = await self._readers.get()
        try:
            await fetch(connection, "BEGIN")
            yield connection
        except (sqlite3.Error, ValueError) as error:
            raise self._explained(error) from error
        finally:
            self._readers.put_nowait(connection)
            # Queued at once, so it runs before the next borrower's statement even if this task is cancelled.
            with suppress(sqlite3.Error, ValueError):
                await connection.rollback()

    @asynccontextmanager
    async def write(self) -> AsyncIterator[aiosqlite.Connection]:
        """One transaction. Raises Unavailable, with nothing written, if the disk refuses it."""
        async with self._lock:
            try:
                try:
                    yield self._writer
                    await self._writer.commit()
                except BaseException:
                    with suppress(sqlite3.Error, ValueError):
                        await self._writer.rollback()
                    raise
            except sqlite3.OperationalError as error:
                if self._closed or error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_ERROR:
                    raise self._explained(error) from error
                raise self._unwritable(error) from error
            except (sqlite3.Error, ValueError) as error:
                raise self._explained(error) from error
            if self.write_error:
                self.write_error = None
                log.info("The index can be written again.")

    async def trim_log(self) -> None:
        """Readers that always overlap keep SQLite from restarting its log, so make writers wait for a gap."""
        if self._bytes("-wal") > _WAL_LIMIT_BYTES or self.write_error:
            async with self._lock:
                with suppress(sqlite3.Error):
                    await fetch(self._writer, "PRAGMA wal_checkpoint(TRUNCATE)")

    async def scrub(self) -> None:
        """Leave no trace of deleted rows: not between the others, nor in the log, nor in a copy that was set aside."""
        for aside in self.path.parent.glob(f"{glob.escape(self.path.name)}.damaged-*"):
            aside.unlink()
        async with self.write() as connection:
            try:  # The copy that this makes is as big as the index.
                await connection.executescript("PRAGMA temp_store = FILE; VACUUM")
            finally:
                await fetch(connection, "PRAGMA temp_store = MEMORY")
        is_busy = True
        while is_busy:  # Each try waits a second for the readers.
            async with self.write() as connection:
                ((is_busy, *_),) = await fetch(connection, "PRAGMA wal_checkpoint(TRUNCATE)")

    async def verify(self) -> None:
        """Check an index that was too big to check before it was opened."""
        if self._bytes("") > CHECKED_AT_START_BYTES and await self.read("PRAGMA quick_check(1)") != [("ok",)]:
            self.damaged.set()

    def _unwritable(self, error: sqlite3.Error) -> Unavailable:
        message = (
            f"The index {self.path} can't be written ({error}), so changes are not being recorded. "
            "Free space on that disk and indexing resumes by itself."
        )
        if not self.write_error:
            log.error(message)
        self.write_error = message
        return Unavailable("index_unwritable", message)

    def _explained(self, error: Exception) -> Exception:
        if isinstance(error, sqlite3.Error) and is_damage(error):
            self.damaged.set()
        self.require_open()
        return error

    def require_open(self) -> None:
        if self.damaged.is_set() or self._closed:
            raise Unavailable("not_ready", "The index is being closed or rebuilt. Try again shortly.")
