"""Options and output that the commands share."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dsindex.formats.video import NO_READER
from dsindex.model import Status
from dsindex.own import choice
from dsindex.wording import counted
from dsindex_client import Client, Filters, Offline, Sync, own
from dsindex_client.client import StrPath
from dsindex_client.paths import parse_map

from .printable import printable
from .progress import IndexingBar

# File names and captions are printed as they are: never as markup, emoji codes or highlighted numbers.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
_T = TypeVar("_T")


def _daemon(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Daemon", **options)


UrlOption = Annotated[
    str | None, _daemon("--url", envvar="DSINDEX_URL", help="Where the daemon listens, or `own` for your own.")
]
MapOption = Annotated[
    list[str] | None,
    _daemon("--map", metavar="LOCAL=DAEMON", help="A path prefix that the daemon sees elsewhere (or DSINDEX_MAP)."),
]
SyncOption = Annotated[Sync, _daemon("--sync", help="How much to check against the drive first.")]
ReportSyncOption = Annotated[
    Sync | None,
    _daemon("--sync", help="How much to check against the drive first. By default folders, or none while it is away."),
]
ExactSyncOption = Annotated[
    Sync | None,
    _daemon("--sync", help="How much to check against the drive first. By default exact, or none while it is away."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ExifOption = Annotated[str, typer.Option(help="apply swaps the sides of rotated images.")]
RecursiveOption = Annotated[bool, typer.Option("--recursive/--no-recursive", help="Include sub-folders.")]


@contextmanager
def connect(
    url: str | None, maps: list[str] | None, dir: StrPath | None = None, *, also: Sequence[str] = ()
) -> Iterator[Client]:
    """A client that waits for as long as the daemon is indexing, behind a progress bar.

    The user's own daemon takes on `dir`, and those folders of `also` that exist.
    """
    path_map, dirs = parse_map(maps) if maps else None, [] if dir is None else [os.fspath(dir)]
    url = choice.choose(url, path_map, [*dirs, *also])
    if url == own.URL:
        choice.start(lambda line: say(line, "dim", err))
        choice.take_on(dirs, must_exist=True)
        choice.take_on(also, must_exist=False)
    with IndexingBar(err) as progress:
        client = Client(
            url,
            path_map=path_map,
            wait=math.inf,
            on_wait=lambda: progress.show(Status.of(client.status()), briefly=True),
        )
        yield client


def or_last_known(ask: Callable[[Sync], _T], sync: Sync | None, default: Sync = "folders") -> _T:
    """Unless the user has chosen a sync, a drive that is away gives an answer with a flag, and no error."""
    try:
        return ask(sync or default)
    except Offline:
        if sync:
            raise
        return ask("none")


def say(text: str, style: str = "", console: Console = out) -> None:
    """One line, never wrapped."""
    console.print(Text(printable(text), style), soft_wrap=True)


def print_paths(paths: Iterable[str], end: str = "\n") -> None:
    """For a pipe, as the bytes that name the files. A terminal gets them as `printable` makes them."""
    if sys.stdout.isatty():
        sys.stdout.writelines(printable(path) + end for path in paths)
    else:
        sys.stdout.buffer.writelines(os.fsencode(path + end) for path in paths)
    sys.stdout.flush()


def bar(share: float, cells: int) -> Text:
    return Text("█" * max(1, round(cells * share)), "cyan")


def bare_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def new_table(first: str, *others: str) -> Table:
    """A column with no title is for bars."""
    table = bare_table()
    for title in (first, *others):
        table.add_column(title, justify="right" if title else "left", no_wrap=title != first)
    return table


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def warn_of_unread_captions(client: Client, dir: StrPath, filters: Filters) -> None:
    if filters:
        warn_of_caveats({"unread_captions": client.buckets(dir, filters=filters)["unread_captions"]})


def warn_of_caveats(answer: Mapping[str, Any]) -> None:
    if answer.get("offline"):
        say("The drive is offline, so this is what was last known.", "yellow", err)
    if count := answer.get("unreadable_folders"):
        say(
            f"{counted(count, 'folder')} can't be read in full, and may be out of date. `dsindex check` names them.",
            "yellow",
            err,
        )
    if count := answer.get("skipped_videos"):
        say(f"{counted(count, 'video is', 'videos are')} left out. {NO_READER}", "yellow", err)
    if count := answer.get("unread_captions"):
        captions = counted(count, "caption can't be read, or lies", "captions can't be read, or lie")
        say(f"{captions} outside the roots. Their images pass no filter of tags or text.", "yellow", err)
    if count := answer.get("unverified"):
        say(
            f"{counted(count, 'size comes', 'sizes come')} from cache names. --sync exact reads their headers first.",
            "dim",
            err,
        )
