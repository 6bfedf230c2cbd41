"""dsindex classes"""

from typing import Annotated

import typer
from rich.cells import cell_len, set_cell_size

from dsindex.wording import counted

from . import common
from .common import connect, err, print_json, say, warn_of_caveats
from .printable import printable


def classes(
    dir: Annotated[str, typer.Argument(help="A folder whose sub-folders are classes.")],
    skip_hidden: Annotated[
        bool, typer.Option("--skip-hidden", help="Leave out hidden folders, which ImageFolder doesn't.")
    ] = False,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """List class folders with the indices that torchvision's ImageFolder gives them."""
    with connect(url, maps, dir) as client:
        answer = client.classes(dir, sync=sync, skip_hidden=skip_hidden)
    if as_json:
        print_json(answer)
        return
    found = answer["classes"]
    # No table: it would cut long names short, and take seconds over ImageNet-21k.
    cells = max(cell_len(printable(class_id)) for class_id in ("folder", *(row["id"] for row in found)))
    if found:
        say(f"index   images  {'folder':{cells}}  name", "bold")
    for row in found:
        folder = set_cell_size(printable(row["id"]), cells)
        say(f"{row['index']:5}  {row['images']:7,}  {folder}  {row['name']}")
    say(f"{counted(sum(row['images'] for row in found), 'image')} in {counted(len(found), 'class', 'classes')}")
    if answer["unreadable"]:
        say(f"Unreadable files left out: {answer['unreadable']:,}. `dsindex check` names them.", "yellow", err)
    for warning in answer["warnings"]:
        say(warning, "yellow", err)
    warn_of_caveats(answer | {"unreadable_images": 0})
