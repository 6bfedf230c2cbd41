"""dsindex buckets"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from dsindex.jobs.plan import Plan, plan
from dsindex.jobs.repeats import with_repeats
from dsindex.jobs.video_summary import VideoSize, by_size
from dsindex.trainers.base import VideoUse
from dsindex.wording import counted, duration
from dsindex_client import Filters, Policy

from . import common
from .checking import DirArgument
from .common import bar, connect, new_table, out, print_json, say, warn_of_caveats
from .filters import takes_filters
from .policy import takes_policy
from .printable import printable
from .trainer import TrainerOptions, takes_trainer

_BAR_CELLS, _SHORT_VIDEOS_SHOWN = 24, 10


@takes_policy()
@takes_filters
@takes_trainer
def buckets(
    policy: Policy,
    filters: Filters,
    trainer: TrainerOptions,
    dir: DirArgument = None,
    shards: Annotated[bool, typer.Option("--shards", help="Also count the samples in shards.")] = False,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Show which buckets the images land in, and how much is cropped; for videos, their sizes and lengths."""
    if setup := trainer.setup(dir, policy):
        if shards or filters:
            raise typer.BadParameter("--shards and filters go with a folder. A trainer takes all that its file names.")
        with connect(url, maps, also=setup.folders) as client:
            (print_json if as_json else _print_plan)(plan(client, setup, sync))
        return
    folder = dir or "."
    with connect(url, maps, folder) as client:
        scope: dict[str, Any] = {"recursive": recursive, "sync": sync, "filters": filters}
        summary = client.buckets(folder, policy, batch_size=trainer.batch_size, shards=shards, **scope)
        if (summary["videos"] or summary["unreadable_videos"]) and not summary["skipped_videos"]:
            summary["video_sizes"] = by_size(client.videos(folder, **scope))
            summary["videos"] = sum(size["videos"] for size in summary["video_sizes"])
            summary["unreadable_videos"] = client.buckets(folder, recursive=recursive, sync="none")["unreadable_videos"]
        if recursive and not filters and (repeated := with_repeats(client, folder, policy, summary)):
            summary["train_data_dir"] = repeated
    (print_json if as_json else _print_summary)(summary)


def _print_table(used: Sequence[Mapping[str, Any]], counts: list[str], nouns: str = "images") -> None:
    table = new_table("bucket", nouns, "", "mean crop", "worst", *counts)
    most = max((bucket["images"] for bucket in used), default=1)
    has_groups = any(bucket.get("group") for bucket in used)  # Such as "25 frames", which the bars make room for.
    cells = _BAR_CELLS - 7 * (len(counts) - 1) - 6 * has_groups
    for bucket in used:
        table.add_row(
            printable(f"{bucket['width']}x{bucket['height']} {bucket.get('group') or ''}".strip()),
            f"{bucket['images']:,}",
            bar(bucket["images"] / most, cells),
            f"{bucket['mean_crop']:.1%}",
            f"{bucket['worst_crop']:.1%}",
            *(f"{bucket[key]:,}" for key in counts),
        )
    if used:
        out.print(table)


def _print_plan(plan: Plan) -> None:
    for number, dataset in enumerate(plan["datasets"], 1):
        say(f"Dataset {number}: {', '.join(dataset['sources'])}", "bold")
        noun = "clip" if any("frames" in bucket for bucket in dataset["buckets"]) else "image"
        _print_table(dataset["buckets"], ["samples", "batches", "remainder"], f"{noun}s")
        say(
            f"{counted(dataset['images'], noun)}, {dataset['samples']:,} with repeats, in "
            f"{counted(dataset['batches'], 'batch', 'batches')} of up to {dataset['batch_size']} "
            f"(resolution {dataset['policy']['resolution']})"
        )
        if dataset["video_use"]:
            _print_video_use(dataset["video_use"])
        out.print()
    steps = f"{counted(plan['steps_per_epoch'], 'step')} per epoch"
    say(f"{plan['trainer']}: {steps}, on one process, with each batch as a step", "bold")
    for note in plan["notes"]:
        say(note, "yellow")
    warn_of_caveats(plan)


def _print_video_use(use: VideoUse) -> None:
    share = use["frames_used"] / max(use["frames"], 1)
    say(f"The clips use {share:.0%} of the {counted(use['frames'], 'frame')} in {counted(use['videos'], 'video')}.")
    if short := use["too_short"]:
        say(
            f"{counted(len(short), 'video is too short, and never trains', 'videos are too short, and never train')}:",
            "yellow",
        )
        for path in short[:_SHORT_VIDEOS_SHOWN]:
            say(f"  {path}")
        if len(short) > _SHORT_VIDEOS_SHOWN:
            say(f"  And {len(short) - _SHORT_VIDEOS_SHOWN:,} more. --json names them.", "dim")


def _print_summary(summary: dict[str, Any]) -> None:
    if summary["images"] or not summary["videos"]:
        _print_images(summary)
    if sizes := summary.get("video_sizes"):
        _print_videos(sizes)
    elif summary.get("video_sizes") == [] and not summary.get("filters"):
        say("No video can be read. `dsindex check` says why.", "yellow")
    warn_of_caveats(summary)


def _print_videos(sizes: list[VideoSize]) -> None:
    table = new_table("size", "videos", "", "shortest", "median", "longest", "fps")
    most = max(size["videos"] for size in sizes)
    for size in sizes:
        rates = dict.fromkeys(f"{fps:.4g}" for fps in (*size["fps"][:1], *size["fps"][-1:]))
        lengths = size["min_frames"], size["median_frames"], size["max_frames"]
        table.add_row(
            f"{size['width']}x{size['height']}",
            f"{size['videos']:,}",
            bar(size["videos"] / most, _BAR_CELLS - 7),
            *(f"{frames:,}" for frames in lengths),
            " to ".join(rates),
        )
    out.print(table)
    videos, seconds = sum(size["videos"] for size in sizes), sum(size["seconds"] for size in sizes)
    say(
        f"{counted(videos, 'video')}, lasting {duration(seconds)}. Lengths are in frames. "
        "Give a trainer's file to plan their clips."
    )


def _print_images(summary: dict[str, Any]) -> None:
    used = [bucket for bucket in summary["buckets"] if bucket["images"]]
    _print_table(used, ["upscaled", *(["batches", "remainder"] if "batches" in summary else [])])
    batches = ""
    if "batches" in summary:
        batches = f", {counted(summary['batches'], 'batch', 'batches')} of up to {summary['batch_size']}"
    say(
        f"{counted(summary['images'], 'image')} in {len(used)} of {counted(len(summary['buckets']), 'bucket')} "
        f"({summary['policy']}, {summary['resolution']}, step {summary['step']}), "
        f"mean crop {summary['mean_crop']:.2%}{batches}"
    )
    if default := summary.get("trainer_default"):
        say(f"{default['policy']}'s own {counted(default['buckets'], 'bucket')} would crop {default['mean_crop']:.2%}.")
    if short := sum(bucket["images"] for bucket in used if bucket["images"] < summary.get("batch_size", 0)):
        in_words = counted(short, "image is", "images are")
        say(f"{in_words} in buckets that never fill a batch. `dsindex check --drop-last` names them.", "dim")
    if repeated := summary.get("train_data_dir"):
        steps = f", in {counted(repeated['steps_per_epoch'], 'step')}" if repeated["steps_per_epoch"] else ""
        say(
            f"This counts each image once. With the repeats in the folders' names, the trainer's --train_data_dir has "
            f"{counted(repeated['samples'], 'sample')}{steps}. --train-data-dir gives its plan.",
            "yellow",
        )
    if summary["unassigned"]:
        say(
            f"{counted(summary['unassigned'], 'image gets', 'images get')} no bucket. `dsindex check` names them.",
            "yellow",
        )
