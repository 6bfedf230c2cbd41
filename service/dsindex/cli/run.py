"""dsindex run"""

from typing import Annotated

import typer

from dsindex_client.launcher import launch
from dsindex_client.paths import parse_map

from . import common

CONTEXT_SETTINGS = {"allow_interspersed_args": False}


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What you would type anyway.")],
    strict: Annotated[bool, typer.Option("--strict", help="Fail where the index can't answer.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Ask the drive too, and report each difference.")] = False,
    sync: common.SyncOption = "exact",
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Start an unmodified trainer, and answer its dataset set-up from the index."""
    launch(command, url=url, path_map=parse_map(maps) if maps else None, sync=sync, strict=strict, verify=verify)
