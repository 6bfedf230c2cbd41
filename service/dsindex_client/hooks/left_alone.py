"""All that is loaded into a trainer whose folders are left to the drive. No call of its own is replaced."""

import atexit
import os
import sys
from typing import Any

from . import companion
from .run import Run, program_name


def install(run: Run) -> None:
    print_traceback = sys.excepthook

    def on_crash(kind: type[BaseException], *details: Any) -> None:
        if kind is not KeyboardInterrupt:
            companion.wait_for_check(run)
        print_traceback(kind, *details)

    def end() -> None:
        if crash := getattr(sys, "last_value", None):
            if sys.excepthook is not on_crash and not isinstance(crash, KeyboardInterrupt):  # A library took it over.
                companion.wait_for_check(run)
        elif os.getpid() == run.head_pid:
            run.say_once(run.in_family("closing line"), run.why_left_alone(program_name()))
        if os.getpid() == run.launcher_pid:
            run.shared.remove()

    sys.excepthook = on_crash
    atexit.register(end)
