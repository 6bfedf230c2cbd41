"""dsindex find"""

import json
from collections.abc import Iterable
from itertools import chain
from typing import Annotated

import typer

from dsindex_client import Filters, Image, Sync, Video
from dsindex_client.records import Json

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
    """Print the paths of the images and videos that pass the filters."""
    if null and as_json:
        raise typer.BadParameter("Give -0 or --json, not both.")
    with connect(url, maps, dir) as client:

        def ask(level: Sync) -> tuple[Json, Iterable[Video]]:
            summary = client.buckets(dir, {"exif": exif}, recursive=recursive, sync=level, filters=filters)
            has_videos = client.buckets(dir, recursive=recursive)["videos"] and not summary["skipped_videos"]
            return summary, list(
                client.videos(dir, recursive=recursive, sync=level, filters=filters) if has_videos else ()
            )

        summary, videos = common.or_last_known(ask, sync)
    found = chain[Image | Video](client.images(dir, recursive=recursive, exif=exif, filters=filters), videos)
    if as_json:
        _print_array(found)
    else:
        print_paths((each.path for each in found), "\0" if null else "\n")
    warn_of_caveats(summary)


def _print_array(records: Iterable[Image | Video]) -> None:
    """As they come, one to a line."""
    print("[", end="")
    for place, record in enumerate(records):
        print(",\n" if place else "\n", json.dumps(record._asdict()), sep="", end="")
    print("\n]")
