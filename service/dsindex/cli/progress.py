"""A bar for each root that is being indexed. It shows on a terminal only, and leaves nothing behind."""

import threading

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from dsindex.model import RootStatus, Status

_LINGER_S = 1.3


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
        self._bars: dict[str, TaskID] = {}
        self._hider: threading.Timer | None = None

    def __enter__(self) -> "IndexingBar":
        return self

    def __exit__(self, *_: object) -> None:
        self.hide()

    def show(self, status: Status, *, briefly: bool = False) -> None:
        """With `briefly`, the bar goes by itself unless it is shown again within a second or so."""
        if self._progress.disable:
            return
        self._cancel_hider()
        for root in [root for root in status.roots if root.state == "indexing"] or status.roots[:1]:
            if root.path not in self._bars:
                self._bars[root.path] = self._progress.add_task(ascii(root.path)[1:-1][-40:], total=None, figures="")
            done = root.files_read
            total = done + root.pending if root.pending else None
            self._progress.update(self._bars[root.path], completed=done, total=total, figures=figures(root))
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


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def figures(root: RootStatus) -> str:
    if not root.pending:
        return "checking the drive"
    left = f", {duration(root.time_left_s)} left" if root.time_left_s else ""
    return f"{root.pending:,} to go, {root.files_per_s:,.0f}/s{left}"
