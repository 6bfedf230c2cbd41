"""Get the index file ready to open: ours alone, in today's format, and not damaged."""

import glob
import logging
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import filelock

from dsindex.errors import StartupError

from .database import CHECKED_AT_START_BYTES, is_damage
from .schema import APPLICATION_ID, MIGRATIONS, migrate

log = logging.getLogger(__name__)


def lock(path: Path) -> filelock.BaseFileLock:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(f"{path}.lock", blocking=False, thread_local=False)
        held.acquire()
    except filelock.Timeout:
        raise StartupError(f"Another daemon holds the index {path}. Stop it, or give this one its own --db.") from None
    except OSError as error:
        raise StartupError(f"Can't keep the index at {path}: {error.strerror}. Choose another --db.") from None
    return held


def prepare(path: Path) -> None:
    if sqlite3.sqlite_version_info < (3, 35):
        raise StartupError(
            f"dsindex needs SQLite 3.35, and this Python has {sqlite3.sqlite_version}. Use a newer Python."
        )
    try:
        if path.exists() and not _is_valid(path):
            set_aside(path)
        _keep_private(path)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
            migrate(connection)
    except (sqlite3.Error, OSError) as error:
        raise StartupError(f"Can't open the index {path}: {error}. Free some space, or choose another --db.") from None


def _keep_private(path: Path) -> None:
    """New files are so by the daemon's umask. These may be an earlier release's."""
    for ending in "", "-wal", "-shm", ".lock", ".roots.json", ".damaged-*":
        for each in path.parent.glob(glob.escape(path.name) + ending):
            with suppress(OSError):  # Some file systems have no modes.
                each.chmod(0o600)


def set_aside(path: Path) -> None:
    aside = Path(f"{path}.damaged-{time.time_ns() // 1_000_000}")
    for suffix in ("-wal", "-shm", ""):
        if Path(f"{path}{suffix}").exists():
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    log.warning("The index was damaged. It is kept as %s, and a new one is being built.", aside)


def _is_valid(path: Path) -> bool:
    """Looks read-only, so that a file which is refused stays untouched."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            version, owner, tables = connection.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version, pragma_application_id"
            ).fetchone()
            if tables and owner != APPLICATION_ID:
                raise StartupError(f"{path} is another program's database. Choose another --db.")
            if version > len(MIGRATIONS):
                raise StartupError(
                    f"The index {path} was written by a newer dsindex (format {version}; this one reads up to "
                    f"{len(MIGRATIONS)}). Upgrade dsindex, or choose another --db."
                )
            is_big = path.stat().st_size > CHECKED_AT_START_BYTES
            return is_big or connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise
