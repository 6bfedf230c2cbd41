"""The process of the user's own daemon. `own/control.py` starts it, and shows its last words if it fails."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from dsindex.own import control, state
from dsindex_client import own

IDLE_AFTER_S = 600
_LOOK_EVERY_S = 1.0
_LOCK_TRIES = 200  # A command that tests the lock holds it for a moment.


def main() -> None:
    os.umask(0o077)
    folder, installed_ns = own.named_folder(), control.installed_ns()
    lock = _hold_lock(folder)
    if sys.platform != "win32" and os.fork():
        os._exit(0)
    from dsindex import settings
    from dsindex.errors import StartupError

    from . import logs
    from .serve import run_daemon

    token, config = state.new_token(), os.environ.get("DSINDEX_CONFIG")

    @contextmanager
    def announced(url: str) -> Iterator[None]:
        leave_info = partial(state.leave_info, folder, url, token, installed_ns)
        if state.is_local(folder):
            leave_info()
            threading.Thread(target=_stay_findable, args=(folder, lock, leave_info), daemon=True).start()
        else:  # Each look would be an operation on the share. The next command replaces a daemon that it can't find.
            (folder / state.ON_SHARE).touch()
            leave_info()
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


def _stay_findable(folder: Path, lock: os.stat_result, leave_info: Callable[[], None]) -> None:
    """Write a lost address again. If the lock is lost too, another daemon may start, so make way for that."""
    while True:
        time.sleep(_LOOK_EVERY_S)
        with suppress(OSError):
            if _is_lost(folder / own.LOCK, lock):
                logging.getLogger("dsindex").warning("Stopping, because %s was removed.", folder / own.LOCK)
                os._exit(0)  # To close the index would remove files by name, which may by now be another's.
            if not own.info_in(folder):
                leave_info()


def _is_lost(path: Path, known: os.stat_result) -> bool:
    try:
        return not os.path.samestat(path.stat(), known)
    except (FileNotFoundError, NotADirectoryError):
        return True


def _hold_lock(folder: Path) -> os.stat_result:
    """Until this process ends, however it does."""
    descriptor = os.open(folder / own.LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(_LOCK_TRIES):
        if own.try_lock(descriptor, shared=False):
            return os.fstat(descriptor)
        time.sleep(0.01)
    sys.exit("Another one is running.")


if __name__ == "__main__":
    main()
