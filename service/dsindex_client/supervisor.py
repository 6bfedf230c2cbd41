"""Run a command as a child, so that whoever started us can hardly tell us from it."""

import os
import signal
import socket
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
    passed_on = [getattr(signal, name) for name in _PASSED_ON]
    signal.signal(signal.SIGCHLD, lambda *_: None)  # macOS drops a signal that is ignored by default.
    mask, die_with_us = signal.pthread_sigmask(signal.SIG_BLOCK, [*passed_on, signal.SIGCHLD]), _die_with_us()
    witness = _Witness()

    def in_the_child() -> None:
        die_with_us()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=in_the_child)
    while child.poll() is None:
        number = signal.sigwait([*passed_on, signal.SIGCHLD])
        if number in passed_on and not (witness.has_had(number) and os.getpgid(child.pid) == os.getpgrp()):
            child.send_signal(number)
    return child.returncode


def end_like(code: int) -> NoReturn:
    if code < 0 and sys.platform != "win32":
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
        os.kill(os.getpid(), -code)
    sys.exit(code)


class _Witness:
    """A process in our group. A signal that it has had too, such as Ctrl-C, has reached the command by itself."""

    def __init__(self) -> None:
        """Call it with those signals blocked."""
        self._line, its_line = socket.socketpair()
        if not os.fork():
            try:
                self._line.close()
                os.closerange(0, 3)
                while asked := its_line.recv(1):
                    has_had = asked[0] in signal.sigpending() and signal.sigwait([asked[0]])
                    its_line.send(b"y" if has_had else b"n")
            finally:
                os._exit(0)
        its_line.close()

    def has_had(self, number: int) -> bool:
        with suppress(OSError):
            self._line.send(bytes([number]))
            return self._line.recv(1) == b"y"
        return False


def _die_with_us() -> Callable[[], object]:
    """SIGKILL can't be passed on, and must not leave a trainer behind."""
    if sys.platform != "linux":
        return lambda: None
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
