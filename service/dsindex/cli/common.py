"""Options and output that the commands share."""

import json
import math
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dsindex.own import choice
from dsindex.status import Status
from dsindex_client import Client, DsindexWarning, Sync, caveats, own
from dsindex_client.client import StrPath
from dsindex_client.paths import parse_map

from .printable import printable
from .progress import IndexingBar

# File names and captions are printed as they are: never as markup, emoji codes or highlighted numbers.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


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
    _daemon("--sync", help="How much to check against the drive first. By default exact, or none while it is away."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ExifOption = Annotated[str, typer.Option(help="apply swaps the sides of rotated images.")]
RecursiveOption = Annotated[bool, typer.Option("--recursive/--no-recursive", help="Include sub-folders.")]


@contextmanager
def connect(
    url: str | None,
    maps: list[str] | None,
    dir: StrPath | None = None,
    *,
    also: Sequence[str] = (),
    is_report: bool = True,
) -> Iterator[Client]:
    """A client that waits for as long as the daemon is indexing, behind a progress bar.

    The user's own daemon takes on `dir`, and those folders of `also` that exist. A report counts the folders that
    can't be read, where any other command is refused.
    """
    path_map, dirs = parse_map(maps) if maps else None, [] if dir is None else [os.fspath(dir)]
    url = choice.choose(url, path_map, [*dirs, *also])
    if url == own.URL:
        choice.start(lambda line: say(line, "dim", err))
        choice.take_on(dirs, must_exist=True)
        choice.take_on(also, must_exist=False)
    warnings.simplefilter("ignore", DsindexWarning)  # Each command says that in its own place.
    with IndexingBar(err) as progress:
        client = Client(
            url,
            path_map=path_map,
            wait=math.inf,
            on_wait=lambda: progress.show(Status.of(client.status()), briefly=True),
            allow_unreadable=is_report,
        )
        yield client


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


def warn_of_caveats(answer: Mapping[str, Any]) -> None:
    for sentence in caveats.in_words(answer):
        say(sentence, "yellow", err)
