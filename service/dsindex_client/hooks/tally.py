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

from .run import ANSWERED, FAILED, Run

Subject = Literal["listing", "stat", "size", "caption", "cache", "other read"]
Source = Literal["index", "drive", "listed", "ahead", "difference"]
Count = tuple[Source, Subject]

_SUBJECTS: tuple[Subject, ...] = ("listing", "stat", "size", "caption", "cache", "other read")
_SOURCES: tuple[Source, ...] = ("index", "drive", "listed", "ahead", "difference")
_COLUMNS = {count: column for column, count in enumerate((a, b) for a in _SOURCES for b in _SUBJECTS)}
_ROWS = 1024
_FILE_BYTES = 8 * _ROWS * len(_COLUMNS)


class Tally:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._cells: memoryview | None = None
        self.start_afresh()

    def start_afresh(self) -> None:
        self._own: Counter[Count] = Counter()
        self._row_start = os.getpid() % _ROWS * len(_COLUMNS)

    def add(self, source: Source, subject: Subject) -> None:
        count = source, subject
        if count not in self._own and source != "drive":
            self._run.notes.claim(FAILED if source == "difference" else ANSWERED)
        self._own[count] += 1
        (self._cells or self._map())[self._row_start + _COLUMNS[count]] += 1

    def explain(self, reason: str) -> None:
        """Keep a reason for the closing line, should nothing be answered."""
        self._run.notes.write(self._run.in_family("reason"), reason)

    def close_set_up(self, trainer: str) -> None:
        """A known trainer's line comes before it trains, with one rank's counts."""
        if any(source == "index" for source, _ in self._own):
            self._run.say_once(self._run.in_family("closing line"), self._line(trainer, self._own))

    def close(self) -> None:
        run = self._run
        if hasattr(sys, "last_value"):  # After a failure, the last words should be the error's.
            return
        cells, totals = self._cells or self._map(), Counter[Count]()
        for count, column in _COLUMNS.items():
            totals[count] = sum(cells[column :: len(_COLUMNS)])
        # DINOv2 needs no answers, and a warning about the daemon has said it all.
        is_said = run.notes.has("daemon") or (run.has_known_trainer() and run.notes.has(ANSWERED))
        if _listed(totals, "index") or not is_said:
            script = os.path.basename(sys.argv[0]) if sys.argv and sys.argv[0].endswith(".py") else "the command"
            run.say_once(run.in_family("closing line"), self._line(script, totals))

    def _line(self, program: str, counts: Mapping[Count, int]) -> str:
        answered, drive, listed, ahead, differences = (_listed(counts, source) for source in _SOURCES)
        if answered:
            line = f"Answered {program} from the index (sync {self._run.sync}): {answered}."
        else:
            reason = self._run.notes.read(self._run.in_family("reason"))
            reason = reason or ("" if drive else "It used no image, caption or cache under the daemon's roots.")
            line = f"The index gave {program} no answer. {reason}".rstrip()
        if answered or drive:
            line += f" From the drive: {drive or 'nothing'}."
        if listed:
            line += f" Told by those listings: {listed}."
        if ahead:
            line += f" Made ahead, in parallel: {ahead}."
        if self._run.verify:
            line += f" Differences: {differences or 'none'}."
        return line

    def _map(self) -> memoryview:
        self._cells = memoryview(bytearray(_FILE_BYTES)).cast("q")
        with suppress(OSError), open(self._run.notes.path(self._run.in_family("tally")), "a+b") as file:
            # Written out, since touching a hole would kill the process if the disk were full.
            file.write(bytes(max(0, _FILE_BYTES - file.tell())))
            file.flush()
            self._cells = memoryview(mmap.mmap(file.fileno(), _FILE_BYTES)).cast("q")
        return self._cells


def _listed(counts: Mapping[Count, int], source: Source) -> str:
    numbers = ((counts.get((source, subject), 0), subject) for subject in _SUBJECTS)
    return ", ".join(f"{number:,} {subject}{'s' * (number != 1)}" for number, subject in numbers if number)
