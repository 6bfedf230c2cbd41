"""How the daemon is getting on. A terminal gets a bar, which leaves nothing behind, and a log a line now and then."""

import threading
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from dsindex.status import RootStatus, Status
from dsindex.wording import counted, duration

_LINGER_S = 1.3
_FIRST_LINE_S, _NEXT_LINE_S = 2.0, 15.0


class IndexingBar:
    def __init__(self, console: Console) -> None:
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[figures]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._bar = self._progress.add_task("", total=None, figures="")
        self._hider: threading.Timer | None = None
        self._first_stats: int | None = None
        self._line_at = 0.0

    def __enter__(self) -> "IndexingBar":
        return self

    def __exit__(self, *_: object) -> None:
        self.hide()

    def show(self, status: Status, *, briefly: bool = False) -> None:
        """With `briefly`, the bar goes by itself unless it is shown again within a second or so."""
        stats = sum(root.drive_operations["stat"] for root in status.roots)
        if self._first_stats is None:
            self._first_stats, self._line_at = stats, time.monotonic() + _FIRST_LINE_S
        busy = [root for root in status.roots if root.pending]
        done, pending = sum(root.files_read for root in busy), sum(root.pending for root in busy)
        label = ascii(busy[0].path)[1:-1][-40:] if len(busy) == 1 else "Indexing" if busy else "Checking the drive"
        progress = figures(*busy) if busy else f"{counted(stats - self._first_stats, 'file')} so far"
        if self._progress.disable:
            if time.monotonic() > self._line_at:
                self._line_at = time.monotonic() + _NEXT_LINE_S
                self._progress.console.print(f"{label}: {progress}", soft_wrap=True)
            return
        self._cancel_hider()
        self._progress.tasks[0].total = done + pending if busy else None  # `update` can't take a total away.
        self._progress.update(self._bar, description=label, completed=done, figures=progress)
        self._progress.start()
        if briefly:
            self._hider = threading.Timer(_LINGER_S, self._progress.stop)
            self._hider.daemon = True
            self._hider.start()

    def hide(self) -> None:
        self._cancel_hider()
        if self._progress.live.is_started:
            self._progress.stop()

    def _cancel_hider(self) -> None:
        if self._hider:
            self._hider.cancel()


def figures(*roots: RootStatus) -> str:
    pending, rate = sum(root.pending for root in roots), sum(root.files_per_s for root in roots)
    if not pending:
        return "checking the drive"
    return f"{pending:,} to go, {rate:,.0f}/s" + (f", {duration(pending / rate)} left" if rate else "")
