"""Start dsindex itself beside a trainer. It has the command's folders served, and then checks its config.

The trainer's Python may lack the libraries for that. If dsindex is broken or gone, nothing is said.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from ..drives import Drive
from . import names
from .run import CHECKING, VARIABLE, Run

SERVED = "served by "  # begins its answer. The rest is JSON: the daemon's address, and the folders' slowest drive.
_ANSWER_S, _LAST_WORDS_S = 60.0, 10.0


def start(run: Run, command: Sequence[str], signs: Sequence[str]) -> Run | None:
    """Gives the run as it is from now on, or None if the command names no dataset."""
    is_served, should_check = set(signs) <= set(run.served), "check" not in names.turned_off()
    if not (python := run.python) or (is_served and not should_check):
        return None
    run = (run if is_served or run.head_pid == os.getpid() else run.as_head())._replace(checked=signs)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    with suppress(OSError):
        run.shared.write(run.in_family(CHECKING), "begun" * should_check)
        process = subprocess.Popen(
            [python, "-P", "-m", "dsindex.cli.companion", *command],
            env=environment | {VARIABLE: run.dumps()},
            stdin=subprocess.PIPE,
            stdout=2 if sys.__stderr__ else subprocess.DEVNULL,
            stderr=subprocess.DEVNULL if is_served else subprocess.PIPE,
            start_new_session=True,
            creationflags=0 if sys.__stderr__ else getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        if drive := run.drive if is_served else _take_answer(process):
            atexit.register(_end, process, run, os.getpid())
            return run._replace(served=signs, drive=drive)
        _end(process, run._replace(strict=False), os.getpid())
    run.shared.write(run.in_family(CHECKING), "")
    return None


def wait_for_check(run: Run) -> None:
    """Before a traceback, so that the error which explains it comes first."""
    deadline = time.monotonic() + _LAST_WORDS_S
    while run.shared.read(run.in_family(CHECKING)) and time.monotonic() < deadline:
        time.sleep(0.05)


def _take_answer(process: "subprocess.Popen[bytes]") -> Drive | None:
    assert process.stderr
    (timer := threading.Timer(_ANSWER_S, process.kill)).start()
    with process.stderr:
        answer = next((line for line in map(os.fsdecode, process.stderr) if line.startswith(SERVED)), "")
    timer.cancel()
    timer.join()
    drive: Drive | None
    url, drive = json.loads(answer.removeprefix(SERVED)) if answer else (None, None)
    if url:
        os.environ["DSINDEX_URL"] = url
    return drive


def _end(process: "subprocess.Popen[bytes]", run: Run, owner_pid: int) -> None:
    if os.getpid() == owner_pid and process.stdin:
        if not run.strict:
            process.kill()
        process.wait()
        process.stdin.close()
