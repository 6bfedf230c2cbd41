"""Run a command as a child, so that whoever started us can hardly tell us from it."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from . import windows

_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM")
_SET_PARENT_DEATH_SIGNAL = 1


def supervise(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Gives the exit code, or minus the number of the signal that ended the command."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)  # The console sends Ctrl-C to the command as well.
        return windows.call(command, environment)
    child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=_die_with_us())

    def pass_on(number: int, _frame: object) -> None:
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _has_the_keyboard():
            child.send_signal(number)

    for name in _PASSED_ON:
        signal.signal(getattr(signal, name), pass_on)
    return child.wait()


def end_like(code: int) -> NoReturn:
    if code < 0 and sys.platform != "win32":
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


def _has_the_keyboard() -> bool:
    """Then Ctrl-C reaches the command by itself."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _die_with_us() -> Callable[[], object] | None:
    """SIGKILL can't be passed on, and must not leave a trainer behind."""
    if sys.platform != "linux":
        return None
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
