"""Start a command so that every Python process under it loads the hooks.

The launcher becomes the command (exec), so signals, job control and the exit code are the command's own. Under
--strict it stays, to judge the run at its end. It adds one folder to PYTHONPATH, which holds only a
`sitecustomize`: no package of this environment leaks into the trainer's.
"""

import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn

from . import boot, drives
from .client import Client
from .errors import DsindexError, NotFound, NotReady, Unreachable
from .hooks import names
from .hooks.run import BAD_CONFIG, VARIABLE, Run
from .hooks.shared_state import SharedState
from .paths import MAP_VARIABLE, absolute, map_in_environment
from .records import Sync

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")


class Launch(NamedTuple):
    """What the user typed. A `path_map` of None stands for the variable's."""

    command: Sequence[str]
    roots: Sequence[str]
    url: str | None
    path_map: Mapping[str, str] | None
    sync: Sync
    strict: bool
    verify: bool
    answer: drives.Answer | None = None
    python: str | None = None  # dsindex's own
    is_served: bool = False  # The command names folders, and the daemon has been given them.
    drive: drives.Drive = "share"  # the slowest that those lie on, where that is known

    def warn(self, error: DsindexError) -> None:
        """The trainer starts all the same, unless the run is strict."""
        if self.strict:
            raise DsindexError(f"{error} Stopping, because of --strict.")
        print(f"dsindex: warning: {error}", file=sys.stderr)


def add_roots(typed: Launch) -> Launch:
    """To a daemon that is named or answering, which may refuse."""
    for root in typed.roots:
        client = Client(typed.url, path_map=typed.path_map, wait=0)
        try:
            try:
                client.sync(root, recursive=False, sync="none")
            except NotFound:
                client.add_root(root)
        except (NotReady, Unreachable):
            pass  # It is served, or else the hooks will warn.
        except DsindexError as error:
            typed.warn(DsindexError(f"{root} is not served. {error}"))
    return typed


def launch(typed: Launch) -> NoReturn:
    command, _, url, path_map, sync, strict, verify, answer, python, is_served, drive = typed
    names.turned_off()  # So that a slip is refused now, and once.
    answer = answer or drives.setting() or ("always" if strict or verify else "auto")
    environment = dict(os.environ)
    if url:
        environment["DSINDEX_URL"] = url
    if path_map is None:
        path_map = map_in_environment()
    if path_map:
        # Made absolute now, since the command may change its working directory.
        environment[MAP_VARIABLE] = ";".join(f"{absolute(here)}={there}" for here, there in path_map.items())
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [_STARTUP, environment.get("PYTHONPATH")]))
    served = boot.signs_in(list(command)) if is_served else []
    run = Run(sync, strict, verify, answer, SharedState.create(), os.getpid(), python, served, drive)
    environment[VARIABLE] = run.dumps()
    try:
        if (sign := run.shared.remove_after_the_run()) is not None:
            os.set_inheritable(sign, True)
        if not strict and sys.platform != "win32":  # Windows has no exec.
            _become(command, environment)
        from .supervisor import end_like, supervise

        code = supervise(command, environment)
        if strict and (code == 0 or run.shared.has(BAD_CONFIG)) and (failure := run.why_strict_fails()):
            sys.exit(f"dsindex: {failure} Failing, because of --strict.")
    except OSError as error:
        print(f"dsindex: Can't start {command[0]}: {error.strerror}. Check the command.", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)  # As shells do.
    finally:
        run.shared.remove()
    end_like(code)


def _become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    # Python ignores these two, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvpe(command[0], list(command), environment)
