"""The steps that lead from an empty file to today's format: `migrations/1.sql`, `2.sql` and so on.

A released step never changes. `PRAGMA user_version` counts the steps that a file has taken.
"""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

APPLICATION_ID = int.from_bytes(b"dsix")
_FILES = sorted(Path(__file__).with_name("migrations").glob("*.sql"), key=lambda path: int(path.stem))
MIGRATIONS = [path.read_text(encoding="utf-8") for path in _FILES]


def migrate(connection: sqlite3.Connection, steps: Sequence[str] = MIGRATIONS) -> None:
    """Take the steps that the file lacks. Each is one transaction, so a crash leaves a whole version."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    for number, step in enumerate(steps[version:], version + 1):
        with connection:
            connection.executescript(f"BEGIN; {step}; PRAGMA user_version = {number}; COMMIT")
