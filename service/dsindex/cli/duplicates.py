"""dsindex duplicates"""

from typing import Annotated

import typer
from rich.filesize import decimal
from rich.progress import track

from dsindex.jobs import duplicates as job
from dsindex.jobs import retry_on_change
from dsindex.wording import counted

from . import common
from .common import connect, err, print_json, say, warn_of_caveats


def duplicates(
    dir: Annotated[str, typer.Argument(help="A dataset folder.")],
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.SyncOption = "exact",
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Find the images and videos that are the same byte for byte. Exits 1 if one could not be read."""
    with connect(url, maps, dir) as client:
        answer = retry_on_change(lambda: client.duplicate_candidates(dir, recursive=recursive, sync=sync))
    found = job.find(
        answer["files"],
        lambda work, total: track(work, "Comparing", total, console=err, transient=True, disable=not err.is_terminal),
    )
    if as_json:
        groups = [sorted(path for copy in group for path in copy.paths) for group in found.groups]
        links = {path: copy.paths[0] for group in found.groups for copy in group for path in copy.paths[1:]}
        print_json({"groups": groups, "links": links, "bytes": found.spare_bytes, "unread": found.unread})
    else:
        _print_groups(found)
    for path, why in found.unread.items():
        say(f"Could not read {path}: {why}.", "red", err)
    warn_of_caveats(answer)
    raise typer.Exit(1 if found.unread else 0)


def _print_groups(found: job.Duplicates) -> None:
    for group in found.groups:
        for (first, *links), _ in group:
            say(first)
            for link in links:
                say(f"{link} (a link to the one above)" if link == links[0] else f"{link} (another link)", "dim")
        say("")
    if not found.groups:
        say("No duplicates found.", "green")
        return
    copies = sum(len(group) - 1 for group in found.groups)
    linked = sum(len(copy.paths) - 1 for group in found.groups for copy in group)
    spare = f"{counted(copies, 'spare copy', 'spare copies')} ({decimal(found.spare_bytes)})"
    say(f"{counted(len(found.groups), 'group')}, with {spare} and {counted(linked, 'link')}.", "bold")
