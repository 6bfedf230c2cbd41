"""Start, replace and stop the user's own daemon. One command at a time does so, and the others wait for it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dsindex_client
from dsindex import __version__
from dsindex_client import Client, DsindexError, NotReady, Unauthorized, Unreachable, own
from dsindex_client.hooks.run import VARIABLE

from . import state

LOG, INDEX = "daemon.log", "index.db"
HUNG_AFTER_S = 15.0  # Its status comes from memory, whatever the drives do.
_INFO_S = 3.0  # It writes a lost address again within a second.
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
        with suppress(NotReady):
            _wait(lambda: own.running() or not own.is_alive(), _INFO_S)
        if (info := own.running()) != seen and _is_fit(info):
            return False
        _end()
        _start()
    return True


def stop() -> bool:
    """Returns whether it was running."""
    from . import processes

    if not (own.is_alive() or any(processes.daemons())):
        return False
    with _locked():
        _end()
    return True


def _is_fit(info: own.DaemonInfo | None) -> bool:
    if not info or info.version != __version__ or info.installed_ns < installed_ns():
        return False
    try:
        Client(own.URL, timeout=HUNG_AFTER_S).status()
    except (Unreachable, Unauthorized):
        return False
    return True


@contextmanager
def _locked() -> Iterator[None]:
    from filelock import FileLock, Timeout

    folder = own.named_folder()
    try:
        state.make_private(folder.parent)
        held = FileLock(state.start_lock(folder), _START_S, mode=0o600).acquire()
    except Timeout:
        raise NotReady(f"Another command is stuck in starting your own daemon. See {folder / LOG}.") from None
    except OSError as error:
        raise _no_state(folder, error) from None
    with held:
        yield


def _no_state(folder: Path, error: OSError) -> DsindexError:
    return DsindexError(
        f"Your own daemon can't keep its state in {folder}: {error.strerror}. Set XDG_STATE_HOME to another folder."
    )


def _start() -> None:
    from . import earlier_names, processes

    if not (folder := own.named_folder()).exists():
        earlier_names.take_over(folder)
    try:
        state.make_private(folder)
        (folder / own.INFO_FILE).unlink(missing_ok=True)
    except OSError as error:
        raise _no_state(folder, error) from None
    complaints = folder / "stderr.txt"
    with open(complaints, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stderr:
        process = _detach([sys.executable, "-P", "-m", processes.MODULE], stderr.fileno())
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
    import psutil

    from . import processes

    home, found = own.folder(), list(processes.daemons())

    def have_ended() -> bool:
        return all(map(processes.has_ended, found)) and not own.is_alive(home)

    for process in found:
        with suppress(psutil.Error):
            process.terminate()
    with suppress(NotReady):
        _wait(have_ended, STOP_S if found else 0)
    for process in found:
        with suppress(psutil.Error):
            process.kill()
    _wait(have_ended, STOP_S)
    with suppress(OSError):
        (home / own.INFO_FILE).unlink()


def _wait(condition: Callable[[], object], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise NotReady(f"Your own daemon is stuck in starting or stopping. See {own.folder() / LOG}.")
        time.sleep(_EVERY_S)
