"""dsindex tags"""

from functools import partial
from typing import Annotated

import typer

from dsindex.wording import counted
from dsindex_client import Filters, Policy
from dsindex_client.records import Json

from . import common
from .common import bar, connect, new_table, out, print_json, say, warn_of_caveats
from .filters import takes_filters
from .policy import takes_policy
from .printable import printable

_SHOWN, _BAR_CELLS = 50, 24


@takes_policy()
@takes_filters
def tags(
    policy: Policy,
    filters: Filters,
    dir: Annotated[str, typer.Argument(help="A dataset folder.")],
    limit: Annotated[int | None, typer.Option(min=1, help=f"How many to show: {_SHOWN}, or 100,000 as JSON.")] = None,
    videos: Annotated[bool, typer.Option("--videos", help="Count the videos, though there are images too.")] = False,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Count the images by tag. A tag is a comma-separated part of a caption."""
    most = limit or (None if as_json else _SHOWN)
    with connect(url, maps, dir) as client:
        ask = partial(client.tags, dir, recursive=recursive, sync=sync, policy=policy, filters=filters, limit=most)
        answer = ask(videos=videos)
        if not (videos or answer["images"]):
            there = client.buckets(dir, recursive=recursive, sync="none")
            answer = ask(videos=True) if there["videos"] and not there["images"] else answer
    (print_json if as_json else _print_table)(answer)
    warn_of_caveats(answer)


def _print_table(answer: Json) -> None:
    noun = "video" if "videos" in answer else "image"
    files, table = answer[f"{noun}s"], new_table("tag", f"{noun}s", "", "share")
    table.columns[0].justify = "left"
    for each in answer["tags"]:
        count, most = each[f"{noun}s"], answer["tags"][0][f"{noun}s"]
        table.add_row(printable(each["tag"]), f"{count:,}", bar(count / most, _BAR_CELLS), f"{count / files:.0%}")
    if answer["tags"]:
        out.print(table)
    bare = (
        f", of which {counted(files - answer['captioned'], 'has', 'have')} none" if answer["captioned"] < files else ""
    )
    more = " --limit shows more." if answer["distinct"] > len(answer["tags"]) else ""
    say(f"{counted(answer['distinct'], 'tag')} in {counted(files, noun)}{bare}.{more}")
