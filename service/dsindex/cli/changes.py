"""dsindex changes"""

from typing import Annotated

import typer

from . import common
from .common import connect, err, print_json, print_paths, say, warn_of_caveats


def changes(
    dir: Annotated[str, typer.Argument(help="A dataset folder.")],
    since: Annotated[str | None, typer.Option(metavar="CURSOR", help="The cursor that an earlier run printed.")] = None,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """List the files that were added or changed (+) or removed (-) since a cursor, and print the next cursor."""
    with connect(url, maps, dir) as client:
        found = client.changes(dir, since, recursive=recursive, sync=sync)
    if as_json:
        print_json(found._asdict() | {"files": [change._asdict() for change in found.files]})
    else:
        print_paths(f"{'+' if exists else '-'} {path}" for path, exists in found.files)
        say(f"cursor {found.cursor}")
    if found.fresh and since:
        say("That cursor has expired, or is of another index. So these are all the files.", "yellow", err)
    warn_of_caveats(found._asdict())
