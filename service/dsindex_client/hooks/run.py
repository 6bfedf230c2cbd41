"""One `dsindex run`: its options, which its processes inherit, and how they speak to the user."""

import json
import os
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from ..records import Sync
from .notes import Notes

VARIABLE = "DSINDEX_RUN"

# Notes that more than one file reads or leaves.
ANSWERED = "answered"  # --strict is satisfied
FAILED = "failed"  # it can't be any more


class Run(NamedTuple):
    """A script may start several Pythons. The outermost of each family is its `head`, and says its closing line."""

    sync: Sync
    strict: bool
    verify: bool
    notes: Notes
    launcher_pid: int
    head_pid: int = 0
    head_started_ns: int = 0

    def dumps(self) -> str:
        return json.dumps(self._asdict() | {"notes": self.notes.folder})

    @classmethod
    def join(cls) -> "Run":
        fields = json.loads(os.environ[VARIABLE])
        run = cls(**fields | {"notes": Notes(fields["notes"])})
        if not run.head_pid:
            run = run._replace(head_pid=os.getpid(), head_started_ns=time.monotonic_ns())
            os.environ[VARIABLE] = run.dumps()
        return run

    @property
    def is_eager(self) -> bool:
        """Whether to ask the index even where the drive would be as quick."""
        return self.strict or self.verify

    def note_known_trainer(self, *, needs_answers: bool = True) -> None:
        """Its hook marks the set-up. So nothing that it asks outside that calls for a warning."""
        self.notes.claim(self.in_family("known trainer"))
        if not needs_answers:
            self.notes.claim(ANSWERED)

    def has_known_trainer(self) -> bool:
        return self.notes.has(self.in_family("known trainer"))

    def why_strict_fails(self) -> str | None:
        if self.notes.has(FAILED):
            return "The index could not answer, or differed from the drive."
        return None if self.notes.has(ANSWERED) or not self.notes.folder else "The set-up was not answered."

    def in_family(self, topic: str) -> str:
        return f"{topic} {self.head_pid} {self.head_started_ns}"

    def say(self, message: str) -> None:
        with suppress(OSError, ValueError, AttributeError):  # There may be no stderr left.
            sys.stderr.write(f"dsindex: {message}\n")
            sys.stderr.flush()

    def say_once(self, topic: str, message: str) -> None:
        """Print a line, unless some process of this run has spoken on `topic`."""
        if self.notes.claim(topic):
            self.say(message)

    def fall_back(self, topic: str, reason: str) -> None:
        """Warn that the trainer has to read the drive or, under --strict, stop it."""
        if self.strict:
            self.notes.claim(FAILED)
            self.notes.claim(self.in_family("closing line"))
            # Not an Exception, which the trainer might catch.
            raise SystemExit(f"dsindex: {reason} Stopping, because of --strict.")
        self.say_once(topic, f"warning: {reason} The trainer reads the drive instead.")
