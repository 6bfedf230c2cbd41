"""The process of the user's own daemon. `own/control.py` starts it, and shows its last words if it fails."""

import json
import logging
import os
import secrets
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from dsindex.own import control
from dsindex_client import own

_LOCK_TRIES = 200  # A command that tests the lock holds it for a moment.


def main() -> None:
    os.umask(0o077)
    folder, installed_ns = own.folder(), control.installed_ns()
    _hold_lock(folder)
    if sys.platform != "win32" and os.fork():
        os._exit(0)
    from dsindex import settings
    from dsindex.errors import StartupError
    from dsindex.model import Status

    from . import logs
    from .serve import run_daemon

    token, config = secrets.token_urlsafe(24), os.environ.get("DSINDEX_CONFIG")

    async def leave_card(url: str, _: Callable[[], Status]) -> None:
        card = own.Card(url, token, os.getpid(), version("dsindex"), installed_ns)
        (draft := folder / f"{own.CARD}.new").write_text(json.dumps(card._asdict()))
        draft.replace(folder / own.CARD)

    fixed = {"host": "127.0.0.1", "port": 0, "token": token, "db": str(folder / control.INDEX), "allow_new_roots": True}
    try:
        loaded = settings.load(fixed, Path(config) if config else None)
        logs.configure(loaded.log_level, loaded.log_json, str(folder / control.LOG))
        logging.captureWarnings(True)
        os.chdir(folder)  # so that it holds no drive busy
        run_daemon(loaded, (), leave_card)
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
