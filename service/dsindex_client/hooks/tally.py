"""Count what was answered from the index and what went to the drive, and say so in the closing line.

Workers end without running exit handlers. So each process counts in its own row of a shared, mapped file, and the
head of their family adds up the rows.
"""

import mmap
import os
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from .run import ANSWERED, FAILED, LEFT_ALONE, USED_CLIENT, Run, program_name

Subject = Literal["listing", "stat", "size", "caption", "cache", "other read"]
Source = Literal["index", "drive", "ahead", "difference"]
Count = tuple[Source, Subject]

_SUBJECTS: dict[Subject, str] = {
    "size": "image size", "caption": "caption", "cache": "cache header", "stat": "file look-up",
    "listing": "folder listing", "other read": "opened file",
}  # fmt: skip
_SOURCES: tuple[Source, ...] = ("index", "drive", "ahead", "difference")
_COLUMNS = {count: column for column, count in enumerate((a, b) for a in _SOURCES for b in _SUBJECTS)}
_ROWS = 1024
_FILE_BYTES = 8 * _ROWS * len(_COLUMNS)


class Tally:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._cells = _mapped(run)  # At once, so that the head has filled the file before a child comes to it.
        self.start_afresh()

    def start_afresh(self) -> None:
        self._own: Counter[Count] = Counter()
        self._row_start = os.getpid() % _ROWS * len(_COLUMNS)

    def add(self, source: Source, subject: Subject) -> None:
        count = source, subject
        if count not in self._own and source != "drive":
            self._run.shared.claim(FAILED if source == "difference" else ANSWERED)
        self._own[count] += 1
        self._cells[self._row_start + _COLUMNS[count]] += 1

    def explain(self, reason: str) -> None:
        """Keep a reason for the closing line, should nothing be answered."""
        self._run.shared.write(self._run.in_family("reason"), reason)

    def close_set_up(self, trainer: str) -> None:
        """A known trainer's line comes before it trains, with one rank's counts."""
        if any(source == "index" for source, _ in self._own) or self._run.shared.has(self._run.in_family(LEFT_ALONE)):
            self._run.say_once(self._run.in_family("closing line"), self._line(trainer, self._own))

    def close_training(self, trainer: str) -> None:
        """A window gets a line for each of its trainings."""
        self._run.shared.claim(self._run.in_family("closing line"))
        self._run.say(self._line(trainer, self._own))
        self._own = Counter()

    def close(self) -> None:
        run = self._run
        if hasattr(sys, "last_value"):  # After a failure, the last words should be the error's.
            return
        totals = {count: sum(self._cells[column :: len(_COLUMNS)]) for count, column in _COLUMNS.items()}
        # DINOv2 and a script with its own client need no answers, and a warning about the daemon has said it all.
        is_said = (
            run.shared.has("daemon")
            or run.shared.has(run.in_family(USED_CLIENT))
            or (run.has_known_trainer() and run.shared.has(ANSWERED))
        )
        if _listed(totals, "index") or not is_said:
            run.say_once(run.in_family("closing line"), self._line(program_name(), totals))

    def _line(self, program: str, counts: Mapping[Count, int]) -> str:
        run = self._run
        answered, drive, ahead, differences = (_listed(counts, source) for source in _SOURCES)
        if answered:
            trips = sum(number for (source, _), number in counts.items() if source == "index")
            line = f"{'Would have saved' if run.verify else 'Saved'} {program} {trips:,} trip{'s' * (trips != 1)} "
            line += f"to the drive: {answered}."
        elif run.shared.has(run.in_family(LEFT_ALONE)) and not (drive or ahead):
            return run.why_left_alone(program)
        else:
            reason = run.shared.read(run.in_family("reason"))
            reason = reason or ("" if drive else "It used no image, caption or cache under the daemon's roots.")
            line = f"The index gave {program} no answer. {reason}".rstrip()
        if ahead:
            line += f" Ready before it asked: {ahead}."
        if answered or drive:
            line += f" From the drive: {drive or 'nothing'}."
        if run.verify:
            line += f" Differences: {differences or 'none'}."
        return line


def _mapped(run: Run) -> memoryview:
    with suppress(OSError), open(run.shared.path(run.in_family("tally")), "a+b") as file:
        # Written out, since touching a hole would kill the process if the disk were full.
        file.write(bytes(max(0, _FILE_BYTES - file.tell())))
        file.flush()
        return memoryview(mmap.mmap(file.fileno(), _FILE_BYTES)).cast("q")
    return memoryview(bytearray(_FILE_BYTES)).cast("q")


def _listed(counts: Mapping[Count, int], source: Source) -> str:
    numbers = ((counts.get((source, subject), 0), words) for subject, words in _SUBJECTS.items())
    return ", ".join(f"{number:,} {subject}{'s' * (number != 1)}" for number, subject in numbers if number)
