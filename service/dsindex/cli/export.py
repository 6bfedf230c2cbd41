"""dsindex export"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from dsindex.jobs import exports
from dsindex.jobs.atomic import STDOUT
from dsindex.jobs.exports.request import Request
from dsindex_client import Filters, Policy

from . import common
from .common import connect, say
from .filters import takes_filters
from .policy import takes_policy


@takes_policy(without=["min_side", "max_side", "no_upscale", "enable_bucket", "min_ar", "max_ar", "exif"])
@takes_filters
def export(
    policy: Policy,
    filters: Filters,
    format: Annotated[Literal[tuple(exports.FORMATS)], typer.Argument(help="What to write.")],  # type: ignore[valid-type]
    dir: Annotated[Path, typer.Argument(readable=False, help="A dataset folder.")],
    out: Annotated[
        Path, typer.Option(help="The file to write, or - for stdout; a folder for dinov2 and tfrecord-index.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace what is there.")] = False,
    caption_extension: Annotated[str | None, typer.Option(help="By default .txt, then .caption.")] = None,
    link_tree: Annotated[
        Path | None, typer.Option(help="For dinov2: make links here, with the names that it expects.")
    ] = None,
    videos: Annotated[bool, typer.Option("--videos", help="List the videos, though there are images too.")] = False,
    sync: common.SyncOption = "exact",
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Write the index's view of a folder as a file for a trainer or another tool.

    With --policy custom or optimal, the format musubi is a dataset file that trains on those buckets.
    """
    warn = partial(say, style="yellow", console=common.err)
    with connect(url, maps, dir, is_report=False) as client:
        summary = exports.export(
            format, Request(client, dir, out, force, sync, caption_extension, policy, link_tree, warn, videos, filters)
        )
    say(summary, console=common.err if out == STDOUT else common.out)
