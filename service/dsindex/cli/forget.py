"""dsindex forget"""

import os
from contextlib import suppress
from typing import Annotated

import typer

from dsindex.wording import counted
from dsindex_client import NotFound, Offline

from .common import JsonOption, MapOption, SyncOption, UrlOption, connect, print_json, say


def forget(
    root: Annotated[str, typer.Argument(help="A drive that is offline, or a root that is no longer served.")],
    as_json: JsonOption = False,
    sync: SyncOption = "none",
    url: UrlOption = None,
    maps: MapOption = None,
) -> None:
    """Drop what the index knows of a dataset that is gone for good, and leave no trace of its captions."""
    with connect(url, maps) as client:
        try:
            report = client.forget(root)
        except NotFound:
            if os.path.realpath(root) == os.path.abspath(root):
                raise
            report = client.forget(os.path.realpath(root))  # as your own daemon spells its roots
        if sync != "none":
            with suppress(NotFound, Offline):  # nothing has taken its place
                client.sync(root, sync=sync)
    if as_json:
        print_json(report)
    else:
        say(f"Forgot {counted(report['forgotten'], 'image')} in {root}.")
