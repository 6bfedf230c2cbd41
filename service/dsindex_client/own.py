"""Find the user's own daemon, which commands start in the background.

While it runs, it holds a lock in a folder that only the user can read. Beside that lies its card, with its address and
token. A card without the lock is a dead daemon's, whose port may be anyone's by now.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

URL = "own"  # stands for its address, which changes at each start
DEFAULT_URL = "http://127.0.0.1:8473"  # of `dsindex serve`
CARD, LOCK = "daemon.json", "daemon.lock"
# On loopback a listener accepts at once, but Windows takes seconds to refuse.
_CONNECT_S = 0.1
_FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2


class Card(NamedTuple):
    """Later releases must be able to read these fields, in order to replace the daemon."""

    url: str
    token: str
    pid: int
    version: str
    installed_ns: int


def folder() -> Path:
    """One for each host, since hosts may share a home folder."""
    if sys.platform == "win32":
        state = os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local"
    else:
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state).absolute() / "dsindex" / f"own-{socket.gethostname()}"


def running() -> Card | None:
    """None too while it is starting."""
    with suppress(OSError, RuntimeError, ValueError, KeyError, TypeError), open(folder() / CARD, "rb") as file:
        is_ours = sys.platform == "win32" or os.fstat(file.fileno()).st_uid == os.geteuid()
        if is_ours and is_alive():
            fields = json.load(file)
            return Card(*(fields[name] for name in Card._fields))
    return None


def is_alive() -> bool:
    with suppress(OSError), open(folder() / LOCK, "rb", buffering=0) as file:
        return not try_lock(file.fileno(), shared=True)
    return False


def try_lock(descriptor: int, *, shared: bool) -> bool:
    """It lasts until the file is closed."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        handle, at_the_start = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor)), ctypes.create_string_buffer(32)
        flags = _FAIL_IMMEDIATELY if shared else _FAIL_IMMEDIATELY | _EXCLUSIVE
        return bool(ctypes.WinDLL("kernel32").LockFileEx(handle, flags, 0, 1, 0, at_the_start))
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_NB | (fcntl.LOCK_SH if shared else fcntl.LOCK_EX))
    except BlockingIOError:
        return False
    return True


def is_default_listening() -> bool:
    address = urlsplit(DEFAULT_URL)
    with suppress(OSError), socket.create_connection((address.hostname, address.port or 80), _CONNECT_S):
        return True
    return False


def unnamed_url() -> str:
    """Where to ask when no daemon is named. `dsindex serve` comes first."""
    return URL if running() and not is_default_listening() else DEFAULT_URL
