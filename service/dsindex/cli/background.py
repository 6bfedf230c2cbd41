"""The process of the user's own daemon. `own/control.py` starts it, and shows its last words if it fails."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsindex.own import control, state
from dsindex_client import own

IDLE_AFTER_S = 600
_LOCK_TRIES = 200  # A command that tests the lock holds it for a moment.


def main() -> None:
    os.umask(0o077)
    folder, installed_ns = own.folder(), control.installed_ns()
    _hold_lock(folder)
    if sys.platform != "win32" and os.fork():
        os._exit(0)
    from dsindex import settings
    from dsindex.errors import StartupError

    from . import logs
    from .serve import run_daemon

    token, config = state.new_token(), os.environ.get("DSINDEX_CONFIG")

    @contextmanager
    def announced(url: str) -> Iterator[None]:
        state.leave_info(folder, url, token, installed_ns)
        yield

    fixed = {"host": "127.0.0.1", "port": 0, "token": token, "db": str(folder / control.INDEX), "allow_new_roots": True}
    try:
        loaded = settings.load(fixed, Path(config) if config else None)
        if loaded.idle_after is None:
            loaded.idle_after = IDLE_AFTER_S
        logs.configure(loaded.log_level, loaded.log_json, str(folder / control.LOG))
        logging.captureWarnings(True)
        os.chdir(folder)  # so that it holds no drive busy
        run_daemon(loaded, (), announced)
    except StartupError as error:
        sys.exit(str(error))


def _hold_lock(folder: Path) -> None:
    """Until this process ends, however it does."""
    descriptor = os.open(folder / own.LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(_LOCK_TRIES):
        if own.try_lock(descriptor, shared=False):
            return
        time.sleep(0.01)
    sys.exit("Another one is running.")


if __name__ == "__main__":
    main()
