"""Hear of this process's own writes just before they happen, through Python's audit events.

That adds three things to a watch. Files that the program believes to be open are opened while they are still there.
Writes through a memory map or a new hard link, which raise no event, are not missed. And a sync that the user has
waived is made after all, once the run may have written what it will ask about.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

from . import deferred
from .run import Run

# An event, and how many of its first arguments are paths. Those with none may affect any file.
_EVENTS = {"open": 1, "os.remove": 1, "os.truncate": 1, "os.chmod": 1, "os.rename": 2, "os.link": 2}
_EVENTS |= dict.fromkeys(["subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.chdir"], 0)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_MAX_NAMES = 100_000
_WRITTEN = "written"


class OwnWrites:
    """Goes by names alone, so that no spelling of a folder is missed."""

    def __init__(self, run: Run, kind_of: Callable[[str], str | None], on_chdir: Callable[[], None]) -> None:
        self._run, self._kind_of, self._on_chdir = run, kind_of, on_chdir
        self._written_ns: dict[str, int] = {}
        self._forgotten_ns = 0
        self._has_children = False

    def hook(self, on_crash: Callable[[], None]) -> Callable[[str, tuple[Any, ...]], None]:
        def hear(event: str, arguments: tuple[Any, ...]) -> None:  # A plain function is quickest, and all events come.
            if event in _EVENTS and (event != "open" or arguments[2] & _WRITING):
                self.hear(event, arguments[: _EVENTS[event]])
            elif event == "sys.excepthook" and arguments[1] is not KeyboardInterrupt:
                on_crash()

        return hear

    def has_written(self, name: str, since_ns: int, is_seen_elsewhere: bool) -> bool:
        """Windows reports no write to a file that is still open, and a share may not have sent it to its server."""
        if sys.platform == "win32" or is_seen_elsewhere:
            return bool(self._forgotten_ns) or name.casefold() in self._written_ns
        return self._written_ns.get(name.casefold(), self._forgotten_ns) >= since_ns

    def may_be_unindexed(self) -> bool:
        return self._has_children or self._run.shared.has(_WRITTEN)

    def hear(self, event: str, paths: tuple[Any, ...]) -> None:
        if not paths:
            deferred.open_all()
            if event == "os.chdir":
                self._on_chdir()
            else:
                self._has_children = True
        for path in paths:
            if isinstance(path, str | bytes | os.PathLike):
                name = os.fsdecode(path).rstrip(os.sep).rpartition(os.sep)[2].rpartition("/")[2]
                deferred.open_all(name)
                if self._kind_of(name):
                    self._note(name)

    def _note(self, name: str) -> None:
        if len(self._written_ns) >= _MAX_NAMES:
            self._written_ns, self._forgotten_ns = {}, time.monotonic_ns()
        self._written_ns[name.casefold()] = time.monotonic_ns()
        if self._run.sync != "exact":
            self._run.shared.claim(_WRITTEN)
