"""dsindex run"""

from typing import Annotated

import typer

from dsindex.own.launch import prepare
from dsindex_client.launcher import Launch, launch
from dsindex_client.paths import parse_map

from . import common

CONTEXT_SETTINGS = {"allow_interspersed_args": False}


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What you would type anyway.")],
    roots: Annotated[
        list[str] | None,
        typer.Option("--root", metavar="DIR", help="A dataset folder that the command doesn't name. Repeatable."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail where the index can't answer.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Ask the drive too, and report each difference.")] = False,
    sync: common.SyncOption = "exact",
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Start an unmodified trainer, and answer its dataset set-up from the index."""
    launch(prepare(Launch(command, roots or [], url, parse_map(maps) if maps else None, sync, strict, verify)))
