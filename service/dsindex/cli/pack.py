"""dsindex pack"""

from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.progress import MofNCompleteColumn, Progress

from dsindex.formats.shards import FORMATS
from dsindex.jobs import JobError
from dsindex.jobs import pack as job
from dsindex.jobs.atomic import refuse_stdout
from dsindex.jobs.pack.plan import parse_bytes
from dsindex.wording import counted
from dsindex_client import Filters, Policy

from . import common
from .common import connect, err, say
from .filters import takes_filters
from .policy import takes_policy


@takes_policy(without=["exif"])
@takes_filters
def pack(
    policy: Policy,
    filters: Filters,
    format: Annotated[Literal[tuple(FORMATS)], typer.Argument(help="The shards' format.")],  # type: ignore[valid-type]
    dir: Annotated[Path, typer.Argument(help="A folder of images.")],
    out: Annotated[Path, typer.Option(help="An empty folder, or that of an interrupted run.")],
    shard_size: Annotated[str | None, typer.Option(help="Close a shard before this size. 64MB by default.")] = None,
    shard_samples: Annotated[int | None, typer.Option(min=1, help="Close a shard at this many samples.")] = None,
    by_bucket: Annotated[bool, typer.Option("--by-bucket", help="Give each shard one bucket.")] = False,
    writers: Annotated[int, typer.Option(min=1, max=256, help="Shards written at once.")] = 4,
    sync: common.SyncOption = "exact",
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Write images, captions and labels as a few big shards. Run it again to finish an interrupted run."""
    if shard_size is not None and shard_samples:
        raise JobError("Give --shard-size or --shard-samples, not both.")
    refuse_stdout(out, "Shards")
    shard_bytes = parse_bytes("64MB" if shard_size is None else shard_size)
    options = job.Options(format, policy, shard_samples, shard_bytes, by_bucket, writers, filters)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=err, transient=True, disable=not err.is_terminal)
    task = bar.add_task("Packing")

    def show(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()  # not before, since the wait for the index has a bar of its own

    try:
        with connect(url, maps, dir, is_report=False) as client:
            summary = job.pack(client, dir, out, options, sync=sync, progress=show)
            if videos := client.buckets(dir, sync="none", filters=filters)["videos"]:
                summary += f" {counted(videos, 'video is', 'videos are')} left out: only images are packed."
    finally:
        if bar.live.is_started:
            bar.stop()
    say(summary)
