"""What dsindex keeps in the user's state folder, for their eyes alone: its daemons' tokens and addresses."""

import errno
import json
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dsindex import __version__
from dsindex.drafts import drafted
from dsindex_client import host, own

TOKEN, CURL_HEADER = "token", "header"
ON_SHARE = "on-share"  # marks the folder of a daemon that reached it over the network
_MAX_TOKEN_BYTES = 4096


def make_private(folder: Path) -> None:
    """`folder` lies in the state folder. Raises OSError."""
    for each in dict.fromkeys([own.state_folder(), folder]):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
        if sys.platform != "win32":
            if each.stat().st_uid != os.geteuid():
                raise PermissionError(errno.EACCES, "It is another user's")
            each.chmod(0o700)


def is_local(folder: Path) -> bool:
    from dsindex.indexer.drive.mounts import Mounts

    return Mounts().of(os.path.realpath(folder)).file_system.is_local


def start_lock(home: Path) -> Path:
    """Held by the command that starts or stops a folder's daemon. It lies outside, as the folder may be renamed."""
    return home.with_name(f".{home.name}.lock")


def write(path: Path, text: str) -> None:
    """Whole or not at all, and for the user alone."""
    with drafted(path, mode=0o600) as file:
        file.write(text.encode())


def lasting_token() -> str:
    """That of each `dsindex serve` which is given none. It is made once, so that scripts go on working."""
    from filelock import FileLock

    make_private(folder := own.state_folder())
    with FileLock(folder / f"{TOKEN}.lock", mode=0o600):
        token = ""
        with suppress(FileNotFoundError), open(folder / TOKEN, "rb") as file:
            token = file.read(_MAX_TOKEN_BYTES).decode("ascii", "replace").strip()
        if not (token and token.isascii() and token.isprintable()):
            write(folder / TOKEN, (token := new_token()) + "\n")
        write(folder / CURL_HEADER, f"Authorization: Bearer {token}\n")
    return token


def new_token() -> str:
    return secrets.token_urlsafe(24)


def leave_info(home: Path, url: str, token: str, installed_ns: int = 0) -> None:
    write(home / own.PLACE, host.place())
    write(
        home / own.INFO_FILE,
        json.dumps(own.DaemonInfo(url, token, os.getpid(), __version__, installed_ns)._asdict()),
    )


@contextmanager
def announced(url: str, token: str) -> Iterator[None]:
    """Let the user's commands and clients find this `dsindex serve`. Raises OSError."""
    make_private(homes := own.serve_folders())
    for info in homes.glob(f"*/{own.INFO_FILE}"):
        if not own.is_alive(info.parent):
            shutil.rmtree(info.parent, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(dir=homes, ignore_cleanup_errors=True) as home,
        open(Path(home, own.LOCK), "wb") as lock,
    ):
        own.try_lock(lock.fileno(), shared=False)  # Nobody tests it before the info file is there.
        leave_info(Path(home), url, token)
        yield
