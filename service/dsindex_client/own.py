"""Find the user's daemons: the one that commands start in the background, and any `dsindex serve` of theirs.

While one runs, it holds a lock in a folder that only the user can read. Beside that lies a file with its address
and token. Without the lock that is a dead daemon's, whose port may be anyone's by now. So no address is ever guessed.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

URL = "own"  # stands for the address of the one in the background, which changes at each start
DEFAULT_PORT = 8473  # of `dsindex serve`
INFO_FILE, LOCK = "daemon.json", "daemon.lock"
_MAX_INFO_BYTES = 1 << 16
_FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2


class DaemonInfo(NamedTuple):
    """Later releases must be able to read these fields, in order to replace the daemon."""

    url: str
    token: str
    pid: int
    version: str
    installed_ns: int


def state_folder() -> Path:
    if sys.platform == "win32":
        state = os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local"
    else:
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state).absolute() / "dsindex"


def folder() -> Path:
    """Of the one in the background. There is one for each host, since hosts may share a home folder."""
    return state_folder() / f"own-{socket.gethostname()}"


def serve_folders() -> Path:
    """It holds a folder for each `dsindex serve`."""
    return state_folder() / f"serve-{socket.gethostname()}"


def running(home: Path | None = None) -> DaemonInfo | None:
    """By default, the one in the background. None too while it is starting."""
    with (
        suppress(OSError, RuntimeError, ValueError, KeyError, TypeError),
        open((home or folder()) / INFO_FILE, "rb") as file,
    ):
        is_ours = sys.platform == "win32" or os.fstat(file.fileno()).st_uid == os.geteuid()
        if is_ours and is_alive(home):
            fields = json.loads(file.read(_MAX_INFO_BYTES))
            return DaemonInfo(*(fields[name] for name in DaemonInfo._fields))
    return None


def is_alive(home: Path | None = None) -> bool:
    with suppress(OSError), open((home or folder()) / LOCK, "rb", buffering=0) as file:
        return not try_lock(file.fileno(), shared=True)
    return False


def all_running() -> dict[str, DaemonInfo]:
    """By the name that stands for each as a URL, and in the order of preference."""
    served = {}
    with suppress(OSError, RuntimeError):
        infos = filter(None, map(running, sorted(serve_folders().iterdir())))
        served = {f"{URL}:{urlsplit(info.url).port}": info for info in infos}
    usual = f"{URL}:{DEFAULT_PORT}"
    ordered = {usual: served.get(usual), URL: running(), **served}
    return {name: info for name, info in ordered.items() if info}


def is_name(url: str) -> bool:
    return url.partition(":")[0] == URL and "://" not in url


def at(url: str) -> DaemonInfo | None:
    """The one that listens at an address which the user has named."""
    named = urlsplit(url)
    hosts = ("127.0.0.1", "::1") if named.hostname == "localhost" else (named.hostname,)
    for info in all_running().values():
        its = urlsplit(info.url)
        if (named.scheme, named.port, named.path.strip("/")) == (its.scheme, its.port, "") and its.hostname in hosts:
            return info
    return None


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
