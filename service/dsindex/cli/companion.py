"""`python -m dsindex.cli.companion COMMAND...`: what the layer starts beside a trainer. See its `companion.py`.

Its standard output is the trainer's standard error. It answers the layer on its own, where a traceback does no harm.
"""

import io
import json
import math
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

from dsindex.own.launch import prepare
from dsindex.trainers import commands
from dsindex_client import Client, DsindexError
from dsindex_client.hooks.companion import SERVED
from dsindex_client.hooks.run import BAD_CONFIG, CHECKING, Run
from dsindex_client.launcher import Launch

from .printable import printable

_SHOWN, _MORE = 5, "`dsindex check` says more."


def main(command: Sequence[str]) -> None:
    run, began = Run.join(), time.time()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    answers, sys.stderr = sys.stderr, sys.stdout
    try:
        if not commands.folders_in(command):
            return
        url = os.environ.get("DSINDEX_URL")
        if not set(run.checked) <= set(run.served):
            served = prepare(Launch(command, [], None, None, run.sync, strict=False, verify=False))
            url = served.url or url
            print(SERVED + json.dumps([url, served.drive]), file=answers, flush=True)
        if run.shared.read(run.in_family(CHECKING)):
            _keep_out_of_the_way(run)
            with suppress(DsindexError):  # The layer says what is wrong with the daemon.
                _check(run, command, url, began)
    finally:
        sys.stderr = answers
        run.shared.write(run.in_family(CHECKING), "")


def _keep_out_of_the_way(run: Run) -> None:
    import psutil

    def end_with_the_trainer() -> None:
        os.read(0, 1)
        run.shared.write(run.in_family(CHECKING), "")
        os._exit(0)

    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    warnings.simplefilter("ignore")
    if sys.platform != "win32":  # There a waiting read of the standard input blocks the loading of libraries.
        threading.Thread(target=end_with_the_trainer, daemon=True).start()


def _check(run: Run, command: Sequence[str], url: str | None, began: float) -> None:
    from dsindex.catalogue import BAD_SETTING, Problem, ProblemScope
    from dsindex.jobs import configs
    from dsindex.jobs.check.config import ConfigCheck
    from dsindex.trainers.base import RunOptions
    from dsindex.trainers.config_file import BadConfig
    from dsindex.wording import counted

    def is_in_doubt(problem: Problem) -> bool:
        """A cache may be half written. And of a flag, the trainer is the better judge, and is quick to say."""
        if problem.kind == BAD_SETTING.name and os.path.dirname(problem.path) == run.shared.folder:
            return True
        with suppress(OSError, ValueError):
            return problem.scope is ProblemScope.CACHES and os.stat(problem.path).st_mtime >= began
        return False

    for files in commands.files_in(command, run.shared.path(run.in_family("command"))):
        try:
            setup = configs.of_file(files[0], RunOptions(), next(iter(files[1:]), None))
            found = list(ConfigCheck(Client(url, wait=math.inf, allow_unreadable=True), run.sync, setup).problems())
        except BadConfig as error:
            found = [error.problem]
        errors = [each for each in found if each.severity == "error" and not is_in_doubt(each)]
        if stale := sum(each.kind == "stale_cache" and each.severity != "error" for each in found):
            caches = f"{counted(stale, 'stale cache')}, made before a source or caption changed"
            run.say_once(run.in_family("stale"), f"warning: The dataset has {caches}. `dsindex check` names them.")
        if errors:
            lines = [f"error: {each.path}: {each.message} {each.remedy}" for each in errors[:_SHOWN]]
            lines.append(f"{files[0]} has {counted(len(errors), 'error')} that would stop the trainer. {_MORE}")
            for line in _without_our_file(run, lines):
                run.say(printable(line))
            if run.strict:
                _stop_the_trainer(run)


def _without_our_file(run: Run, lines: Sequence[str]) -> Iterator[str]:
    """Settings from a command line or a window were written to one, whose name means nothing to the user."""
    ours = re.compile(re.escape(os.path.join(run.shared.folder or "\0", "")) + r"[\w.]*\w")
    return (ours.sub("The run's config", line) for line in lines)


def _stop_the_trainer(run: Run) -> None:
    import psutil

    run.shared.claim(BAD_CONFIG)
    with suppress(psutil.Error):
        head = psutil.Process(run.head_pid)
        for process in (head, *head.children(recursive=True)):
            with suppress(psutil.Error):
                if not any(word.partition(".")[0] == "dsindex" for word in process.cmdline()[1:4]):  # us, or a daemon
                    process.terminate()


if __name__ == "__main__":
    main(sys.argv[1:])
