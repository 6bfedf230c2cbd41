"""Start, replace and stop the user's own daemon. One command at a time does so, and the others wait for it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import dsindex_client
from dsindex_client import Client, DsindexError, NotReady, Unauthorized, Unreachable, own
from dsindex_client.hooks.run import VARIABLE

from . import state

LOG, INDEX = "daemon.log", "index.db"
MODULE = "dsindex.cli.background"
HUNG_AFTER_S = 15.0  # Its status comes from memory, whatever the drives do.
_START_S, STOP_S, _EVERY_S = 300.0, 5.0, 0.01


def installed_ns() -> int:
    """When this code was last written. The version stays the same between two installs from git."""
    packages = Path(__file__).parents[1], Path(dsindex_client.__file__).parent
    paths = (os.path.join(dir, name) for top in packages for dir, _, names in os.walk(top) for name in names)
    return max(os.stat(path).st_mtime_ns for path in paths if path.endswith(".py"))


def ensure_running() -> bool:
    """Returns whether this call started it."""
    if _is_fit(seen := own.running()):
        return False
    with _locked():
        if own.is_alive():
            _wait(lambda: own.running() or not own.is_alive(), _START_S)
        if (info := own.running()) != seen and _is_fit(info):
            return False
        _end()
        _start()
    return True


def stop() -> bool:
    """Returns whether it was running."""
    if not own.is_alive():
        return False
    with _locked():
        _wait(lambda: own.running() or not own.is_alive(), _START_S)
        _end()
    return True


def _is_fit(info: own.DaemonInfo | None) -> bool:
    if not info or info.version != version("dsindex") or info.installed_ns < installed_ns():
        return False
    try:
        Client(own.URL, timeout=HUNG_AFTER_S).status()
    except (Unreachable, Unauthorized):
        return False
    return True


@contextmanager
def _locked() -> Iterator[None]:
    from filelock import FileLock, Timeout

    folder = own.folder()
    try:
        state.make_private(folder)
        held = FileLock(folder / "start.lock", _START_S, mode=0o600).acquire()
    except Timeout:
        raise NotReady(f"Another command is stuck in starting your own daemon. See {folder / LOG}.") from None
    except OSError as error:
        raise DsindexError(
            f"Your own daemon can't keep its state in {folder}: {error.strerror}. Set XDG_STATE_HOME to another folder."
        ) from None
    with held:
        yield


def _start() -> None:
    (own.folder() / own.INFO_FILE).unlink(missing_ok=True)
    complaints = own.folder() / "stderr.txt"
    with open(complaints, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stderr:
        process = _detach([sys.executable, "-P", "-m", MODULE], stderr.fileno())
    _wait(lambda: own.running() or (process.poll() is not None and not own.is_alive()), _START_S)
    if not own.running():
        *_, last_words = ["It left no message.", *complaints.read_text("utf-8", "replace").splitlines()]
        raise DsindexError(f"Your own daemon could not start. {last_words}")
    if sys.platform != "win32":
        process.wait()  # It has forked, and the daemon is nobody's child.


def _detach(command: list[str], stderr: int) -> "subprocess.Popen[bytes]":
    environment = {key: value for key, value in os.environ.items() if key != VARIABLE}

    def popen(flags: int = 0) -> "subprocess.Popen[bytes]":
        nothing = subprocess.DEVNULL
        return subprocess.Popen(
            command, stdin=nothing, stdout=nothing, stderr=stderr, env=environment,
            start_new_session=True, creationflags=flags,
        )  # fmt: skip

    if sys.platform != "win32":
        return popen()
    apart = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        return popen(apart | subprocess.CREATE_BREAKAWAY_FROM_JOB)  # An SSH session ends all of its job.
    except PermissionError:
        return popen(apart)


def _end() -> None:
    if not (info := own.running()):
        return
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(info.pid)
        if MODULE in process.cmdline():  # In a container that shares our folder, the number may be another's.
            process.terminate()
            with suppress(NotReady):
                _wait(lambda: not own.is_alive(), STOP_S)
            if own.is_alive():
                process.kill()
    _wait(lambda: not own.is_alive(), STOP_S)
    with suppress(OSError):
        (own.folder() / own.INFO_FILE).unlink()


def _wait(condition: Callable[[], object], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise NotReady(f"Your own daemon is stuck in starting or stopping. See {own.folder() / LOG}.")
        time.sleep(_EVERY_S)
