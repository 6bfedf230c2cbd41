"""dsindex roots"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from dsindex.own import choice
from dsindex.status import Status
from dsindex.wording import counted
from dsindex_client import Client, own
from dsindex_client.paths import parse_map

from .common import JsonOption, MapOption, UrlOption, connect, print_json, say

roots = typer.Typer(help="List the folders that the daemon serves, or add and remove some.")
_Dirs = Annotated[list[str], typer.Argument(metavar="DIR...", help="Dataset folders.")]


@roots.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: JsonOption = False, url: UrlOption = None, maps: MapOption = None) -> None:
    if context.invoked_subcommand:
        return
    with connect(_chosen(url, maps), maps) as client:
        status = client.status()
    if as_json:
        print_json({"roots": status["roots"]})
        return
    for root in Status.of(status).roots:
        say(f"{root.path}: {root.state}, {counted(root.images, 'image')}")
    if not status["roots"]:
        say("No folder is served. Add one with `dsindex roots add DIR`.")


@roots.command()
def add(context: typer.Context, dirs: _Dirs, url: UrlOption = None, maps: MapOption = None) -> None:
    """Serve folders, from now on and after a restart."""
    with _connected(context, url, maps) as (client, is_own):
        for dir in dirs:
            answer = client.add_root(choice.as_root(dir) if is_own else dir)
            say(f"Serving {answer['root']}." if answer["added"] else f"{dir} is served already, in {answer['root']}.")


@roots.command()
def remove(context: typer.Context, dirs: _Dirs, url: UrlOption = None, maps: MapOption = None) -> None:
    """Stop serving roots. No file is touched, and the index keeps what it knows until `dsindex forget`."""
    with _connected(context, url, maps) as (client, _):
        for dir in dirs:
            say(f"No longer serving {client.remove_root(dir)['root']}.")


@contextmanager
def _connected(context: typer.Context, url: str | None, maps: list[str] | None) -> Iterator[tuple[Client, bool]]:
    """The options may also stand before `add` or `remove`."""
    before = context.parent.params if context.parent else {}
    maps = maps or list(before.get("maps") or ())
    is_typed_here = url and url != os.environ.get("DSINDEX_URL")
    url = _chosen(url if is_typed_here else before.get("url"), maps)
    with connect(url, maps) as client:
        yield client, url == own.URL


def _chosen(url: str | None, maps: list[str] | None) -> str:
    """Here the user's own daemon comes first, since `dsindex serve` seldom takes new roots."""
    chosen = choice.choose(url, path_map := parse_map(maps or ()))
    return own.URL if own.running() and not (path_map or choice.named_url(url)) else chosen
