"""One `dsindex run`: its options, which its processes inherit, and how they speak to the user."""

import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from .. import drives
from ..records import Sync
from .shared_state import SharedState

VARIABLE = "DSINDEX_RUN"

# Topics of the shared state that more than one file uses.
ANSWERED = "answered"  # --strict is satisfied
FAILED = "failed"  # it can't be any more
BAD_CONFIG = "bad config"
CHECKING = "checking"  # has a text while the config is being checked
USED_CLIENT = "used the client"
LEFT_ALONE = "left alone"  # a dataset was, for its drive's speed


class Run(NamedTuple):
    """A script may start several Pythons. The outermost of each family is its `head`, and says its closing line."""

    sync: Sync
    strict: bool
    verify: bool
    answer: drives.Answer
    shared: SharedState
    launcher_pid: int
    python: str | None  # dsindex's own, if this host has it
    served: Sequence[str] = ()  # the signs of the commands whose folders the daemon has been given
    drive: drives.Drive = "share"  # the slowest that those folders lie on
    checked: Sequence[str] = ()  # the signs of the commands whose check has begun
    head_pid: int = 0
    head_started_ns: int = 0

    def dumps(self) -> str:
        return json.dumps(self._asdict() | {"shared": self.shared.folder})

    @classmethod
    def begin(cls, python: str | None) -> "Run":
        """In a trainer that no launcher has started."""
        return cls(
            "exact", False, False, drives.setting() or "auto", SharedState.create(), os.getpid(), python
        ).as_head()

    @classmethod
    def join(cls, python: str | None = None) -> "Run":
        fields = json.loads(os.environ[VARIABLE])
        run = cls(**fields | {"shared": SharedState(fields["shared"]), "python": fields["python"] or python})
        return run if run.head_pid else run.as_head()

    def as_head(self) -> "Run":
        return self._replace(head_pid=os.getpid(), head_started_ns=time.monotonic_ns())

    @property
    def leaves_all_alone(self) -> bool:
        return bool(self.served) and not drives.is_answered(self.drive, self.answer)

    def why_left_alone(self, program: str) -> str:
        why = "as was asked" if self.answer == "never" else "since it is on a fast disk"
        return f"Left {program} to read its dataset itself, {why}."

    def note_known_trainer(self, *, needs_answers: bool = True) -> None:
        """Its hook marks the set-up. So nothing that it asks outside that calls for a warning."""
        self.shared.claim(self.in_family("known trainer"))
        if not needs_answers:
            self.shared.claim(ANSWERED)

    def has_known_trainer(self) -> bool:
        return self.shared.has(self.in_family("known trainer"))

    def why_strict_fails(self) -> str | None:
        if self.shared.has(BAD_CONFIG):
            return "The check of the config found errors."
        if self.shared.has(FAILED):
            return "The index could not answer, or differed from the drive."
        return None if self.shared.has(ANSWERED) or not self.shared.folder else "The set-up was not answered."

    def in_family(self, topic: str) -> str:
        return f"{topic} {self.head_pid} {self.head_started_ns}"

    def say(self, message: str) -> None:
        with suppress(OSError, ValueError, AttributeError):  # There may be no stderr left.
            sys.stderr.write(f"dsindex: {message}\n")
            sys.stderr.flush()

    def say_once(self, topic: str, message: str) -> None:
        """Print a line, unless some process of this run has spoken on `topic`."""
        if self.shared.claim(topic):
            self.say(message)

    def fall_back(self, topic: str, reason: str) -> None:
        """Warn that the trainer has to read the drive or, under --strict, stop it."""
        if self.strict:
            self.shared.claim(FAILED)
            self.shared.claim(self.in_family("closing line"))
            # Not an Exception, which the trainer might catch.
            raise SystemExit(f"dsindex: {reason} Stopping, because of --strict.")
        self.say_once(topic, f"warning: {reason} The trainer reads the drive instead.")


def program_name() -> str:
    return os.path.basename(sys.argv[0]) if sys.argv and sys.argv[0].endswith(".py") else "the command"
