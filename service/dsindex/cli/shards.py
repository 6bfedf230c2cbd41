"""dsindex shards"""

from itertools import groupby
from typing import Annotated, Any

import typer

from dsindex.formats.shards.base import in_words
from dsindex.wording import counted

from . import common
from .common import connect, print_json, say, warn_of_caveats

_LINES = 20


def shards(
    dir: Annotated[str, typer.Argument(help="A dataset folder.")],
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Show sets of WebDataset, TFRecord and litdata shards, and which shards to write again."""
    with connect(url, maps, dir) as client:
        answer = client.shards(dir, recursive=recursive, sync=sync)
    if as_json:
        print_json(answer)
        return
    for found in answer["sets"]:
        _print_set(found)
    if not answer["sets"]:
        say(f"{dir} holds no TFRecord shards, litdata chunks or WebDataset tars.")
    warn_of_caveats(answer)


def _print_set(found: dict[str, Any]) -> None:
    faulty = [shard for shard in found["shards"] if shard["state"] != "ok"]
    total = len(found["shards"])
    say(f"{found['name']} ({found['format']}) in {found['dir']}", "bold")
    say(f"  {counted(found['samples'], 'sample')}, {total - len(faulty):,} of {counted(total, 'shard')} ok")
    if found["fields"]:
        say(f"  Fields: {', '.join(found['fields'])}")
    _print_some(
        [f"{s['name']} is {in_words(s['state'])}{': ' + s['reason'] if s['reason'] else ''}" for s in faulty], "red"
    )
    _print_some(found["notes"], "yellow")
    if found["next_number"] is not None:
        redo = f"Redo {_ranges(found['redo'])}. " if found["redo"] else ""
        say(f"  {redo}The next number is {found['next_number']}.")


def _print_some(lines: list[str], style: str) -> None:
    for line in lines[:_LINES]:
        say(f"  {line}", style)
    if lines[_LINES:]:
        say(f"  ... and {len(lines) - _LINES:,} more. --json lists them all.", style)


def _ranges(numbers: list[int]) -> str:
    """`1-3, 7` for 1, 2, 3 and 7."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
