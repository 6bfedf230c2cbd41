"""dsindex find"""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer

from dsindex_client import Filters, Image, Video

from . import common
from .common import connect, print_paths, warn_of_caveats
from .filters import takes_filters


@takes_filters
def find(
    filters: Filters,
    dir: Annotated[str, typer.Argument(help="A dataset folder.")],
    exif: common.ExifOption = "ignore",
    null: Annotated[bool, typer.Option("-0", "--null", help="End each path with a NUL, for xargs -0.")] = False,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Print the paths of the images and videos that pass the filters. Exits 1 if a caption could not be judged."""
    if null and as_json:
        raise typer.BadParameter("Give -0 or --json, not both.")
    with connect(url, maps, dir, is_report=False) as client:
        which: dict[str, Any] = {"recursive": recursive, "filters": filters}

        def found() -> Iterator[Image | Video]:
            yield from client.images(dir, exif=exif, sync=sync, **which)
            there = client.buckets(dir, recursive=recursive, sync="none")
            if (there["videos"] or there["unreadable_videos"]) and not there["skipped_videos"]:
                yield from client.videos(dir, sync=sync, **which)

        if as_json:
            _print_array(found())
        else:
            print_paths((each.path for each in found()), "\0" if null else "\n")
        summary = client.buckets(dir, {"exif": exif}, sync="none", **which)
    warn_of_caveats(summary)
    raise typer.Exit(1 if summary.get("unread_captions") else 0)


def _print_array(records: Iterable[Image | Video]) -> None:
    """As they come, one to a line."""
    place = -1
    for place, record in enumerate(records):
        print(",\n" if place else "[\n", json.dumps(record._asdict()), sep="", end="")
    print("\n]" if place >= 0 else "[\n]")
