"""dsindex status"""

import math
import time
from contextlib import suppress
from typing import Annotated

import typer
from rich.console import Group
from rich.live import Live
from rich.text import Text

from dsindex.own import choice, control
from dsindex.status import FileCounts, Status
from dsindex.wording import duration
from dsindex_client import Client, DsindexError, NotReady, Offline, Unreachable, drives, own

from .common import JsonOption, MapOption, SyncOption, UrlOption, bare_table, err, out, print_json, say
from .printable import printable
from .progress import IndexingBar, figures

_COLOURS = {"ready": "green", "indexing": "yellow", "offline": "red", "degraded": "red"}
_REFRESH_S = 0.2
# A job script may start the daemon and wait for it in the next line.
_DAEMON_START_S = 15
_RETURN_S = 2  # A drive that is away is tried each second.


def status(
    wait: Annotated[bool, typer.Option("--wait", help="Block until every root is ready.")] = False,
    timeout: Annotated[float | None, typer.Option(min=0, help="With --wait: fail after this many seconds.")] = None,
    live: Annotated[bool, typer.Option("--live", help="Keep refreshing, until Ctrl-C.")] = False,
    as_json: JsonOption = False,
    sync: SyncOption = "none",
    url: UrlOption = None,
    maps: MapOption = None,
) -> None:
    """Show what the daemon is doing. It starts none."""
    named = choice.named_url(url)
    if wait:
        _wait_until_ready(named, timeout)
    client = _client(named)
    for root in Status.of(client.status()).roots if sync != "none" else ():
        client.sync(root.path, sync=sync)
    if as_json:
        print_json(client.status())
    elif not live:
        out.print(_render(client))
        if _is_own(named):
            say(f"This is your own daemon. Its log is {own.folder() / control.LOG}.", "dim")
        elif not named and own.running():
            say("Your own daemon runs too: add --url own.", "dim")
    else:
        with Live(_render(client), console=out) as display:
            while True:
                time.sleep(5 * _REFRESH_S)
                display.update(_render(client))


def _client(named: str | None) -> Client:
    return Client(named, path_map={}, wait=math.inf)


def _is_own(named: str | None) -> bool:
    return (named or next(iter(own.all_running()), None)) == own.URL


def _wait_until_ready(named: str | None, timeout_s: float | None) -> None:
    """A folder that is away may never return. Only a `dsindex serve` is given until the timeout to get it back."""
    started, woken = time.monotonic(), set[str]()
    with IndexingBar(err) as bar:
        while True:
            waited_s = time.monotonic() - started
            is_late = timeout_s is not None and waited_s >= timeout_s
            try:
                report = Status.of(_client(named).status())
            except Unreachable:
                if is_late or waited_s > _DAEMON_START_S:
                    raise
            else:
                if idle := {root.path for root in report.roots if root.idle} - woken:
                    _wake(named, idle)
                    woken |= idle
                    continue
                if report.state == "ready":
                    return
                is_done = waited_s > _RETURN_S and not any(root.state == "indexing" for root in report.roots)
                if report.state == "degraded" and (is_late or (is_done and (timeout_s is None or _is_own(named)))):
                    raise Offline(_why_degraded(report, _is_own(named)))
                if is_late:
                    raise NotReady(f"Still indexing after {timeout_s:g} seconds. Allow a longer --timeout.")
                bar.show(report)
            time.sleep(_REFRESH_S)


def _wake(named: str | None, roots: set[str]) -> None:
    for root in roots:
        with suppress(DsindexError):  # The next status says what is wrong.
            Client(named, path_map={}, wait=0).sync(root, recursive=False, sync="none")


def _why_degraded(report: Status, is_own: bool) -> str:
    causes = [root.last_error or root.path for root in report.roots if root.offline_folders] or report.warnings[:1]
    if is_own and any(root.state == "offline" for root in report.roots):
        causes.append("To stop serving a folder, run `dsindex roots remove` on it.")
    return " ".join(causes)


def _render(client: Client) -> Group:
    report = Status.of(client.status())
    table = bare_table()
    table.add_column("root", overflow="fold")
    present = {noun for root in report.roots for noun, count in root.counts.items() if count}
    nouns = [noun for noun in FileCounts().counts if noun in present or noun == "images"]
    for title in ("state", "watch", *nouns, "checked", "swept"):
        table.add_column(title, justify="left" if title in ("state", "watch") else "right", no_wrap=True)
    notes = [Text(printable(warning), "yellow") for warning in report.warnings]
    for root in report.roots:
        path = printable(root.path)
        table.add_row(
            Text(path),
            Text(root.state, _COLOURS[root.state]),
            root.watch,
            *(f"{root.counts[noun]:,}" for noun in nouns),
            duration(root.last_check_age_s),
            duration(root.last_sweep_age_s),
        )
        if root.state == "indexing":
            notes.append(Text(f"{path}: {figures(root)}"))
        if root.idle:
            notes.append(Text(f"{path}: idle until the next question, so that its drive can sleep.", "dim"))
        if root.unreadable:
            notes.append(Text(f"{path}: {root.unreadable:,} unreadable. `dsindex check` names them.", "yellow"))
        reads = "answered from the index" if drives.is_answered(root.drive, drives.setting()) else "left to read it"
        notes.append(Text(f"{path} is on a {root.drive}. Trainers on its host are {reads}.", "dim"))
        notes += [Text(f"{path} ({root.file_system}): {limit}", "dim") for limit in root.limits]
        if root.last_error and root.last_error not in report.warnings:
            notes.append(Text(f"Last error: {printable(root.last_error)}", "red" if root.offline_folders else "dim"))
    headline = Text.assemble(f"dsindex {report.version} is ", (report.state, _COLOURS[report.state]))
    return Group(headline, table, *notes)
