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

from . import host

URL = "own"  # stands for the address of the one in the background, which changes at each start
DEFAULT_PORT = 8473  # of `dsindex serve`
INFO_FILE, LOCK, PLACE = "daemon.json", "daemon.lock", "place"
_STORE_COPIES = "Packages/PythonSoftwareFoundation.Python.*_qbz5n2kfra8p0/LocalCache/Local/dsindex"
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


def state_folders() -> list[Path]:
    """With the private copies of it in which Windows keeps what the Microsoft Store's Pythons write there."""
    usual = state_folder()
    return [usual, *(sorted(usual.parent.glob(_STORE_COPIES)) if sys.platform == "win32" else ())]


def named_folder() -> Path:
    """Where the one in the background starts. There is one for each host, since hosts may share a home folder."""
    return state_folder() / f"own-{socket.gethostname()}"


def folder() -> Path:
    """Of the one in the background. It may have started under another host name, or another Python."""
    if is_alive(named := named_folder()):
        return named
    return next(filter(is_alive, _started_here("own-*")), named)


def serve_folders() -> Path:
    """It holds a folder for each `dsindex serve`."""
    return state_folder() / f"serve-{socket.gethostname()}"


def place_of(home: Path) -> str:
    """Where a folder's daemon was last started, as `host.place` gives it."""
    with suppress(OSError), open(home / PLACE, "rb") as file:
        return file.read(_MAX_INFO_BYTES).decode(errors="replace")
    return ""


def _started_here(pattern: str) -> list[Path]:
    with suppress(OSError):
        homes = (home for state in state_folders() for home in sorted(state.glob(pattern)))
        return [home for home in homes if place_of(home) == host.place()]
    return []


def running(home: Path | None = None) -> DaemonInfo | None:
    """By default, the one in the background. None too while it is starting."""
    with suppress(RuntimeError):  # There is no home folder.
        home = home or folder()
        if (info := info_in(home)) and is_alive(home):
            return info
    return None


def info_in(home: Path) -> DaemonInfo | None:
    """None if it is missing, damaged or another user's. It may be a dead daemon's."""
    with suppress(OSError, ValueError, KeyError, TypeError), open(home / INFO_FILE, "rb") as file:
        if sys.platform == "win32" or os.fstat(file.fileno()).st_uid == os.geteuid():
            fields = json.loads(file.read(_MAX_INFO_BYTES))
            info = DaemonInfo(*(fields[name] for name in DaemonInfo._fields))
            if list(map(type, info)) == [str, str, int, str, int] and urlsplit(info.url).port:
                return info
    return None


def is_alive(home: Path | None = None) -> bool:
    with suppress(OSError), open((home or folder()) / LOCK, "rb", buffering=0) as file:
        return not try_lock(file.fileno(), shared=True)
    return False


def all_running() -> dict[str, DaemonInfo]:
    """By the name that stands for each as a URL, and in the order of preference."""
    served = {}
    with suppress(OSError, RuntimeError):
        homes = {*serve_folders().glob("*"), *_started_here("serve-*/*")}
        infos = filter(None, map(running, sorted(homes)))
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
