"""Options and output that the commands share."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from dsindex.model import Status
from dsindex_client import Client, Sync
from dsindex_client.paths import parse_map

from .progress import IndexingBar

# File names and captions are printed as they are: never as markup, emoji codes or highlighted numbers.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def _daemon(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Daemon", **options)


UrlOption = Annotated[str | None, _daemon("--url", envvar="DSINDEX_URL", help="Where the daemon listens.")]
MapOption = Annotated[
    list[str] | None,
    _daemon("--map", metavar="LOCAL=DAEMON", help="A path prefix that the daemon sees elsewhere (or DSINDEX_MAP)."),
]
SyncOption = Annotated[Sync, _daemon("--sync", help="How much to check against the drive first.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RecursiveOption = Annotated[bool, typer.Option("--recursive/--no-recursive", help="Include sub-folders.")]


@contextmanager
def connect(url: str | None, maps: list[str] | None) -> Iterator[Client]:
    """A client that waits for as long as the daemon is indexing, behind a progress bar."""
    with IndexingBar(err) as bar:
        client = Client(
            url,
            path_map=parse_map(maps) if maps else None,
            wait=math.inf,
            on_wait=lambda: bar.show(Status.of(client.status()), briefly=True),
        )
        yield client


def printable(text: object) -> str:
    """Show control characters and non-UTF-8 bytes as escapes, so that a name can't drive the terminal."""
    return _UNPRINTABLE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", str(text))


def say(text: str, style: str = "", console: Console = out) -> None:
    """One line, never wrapped."""
    console.print(Text(printable(text), style), soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def warn_of_caveats(answer: dict[str, Any]) -> None:
    if answer.get("offline"):
        say("The drive is offline, so this is what was last known.", "yellow", err)
    if count := answer.get("unreadable_folders"):
        say(
            f"{count:,} folders can't be read in full, and may be out of date. `dsindex check` names them.",
            "yellow",
            err,
        )
    if count := answer.get("unverified"):
        say(f"{count:,} sizes come from cache names. --sync exact reads their headers first.", "dim", err)
