"""dsindex buckets"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from dsindex.jobs import JobError
from dsindex.jobs.dataset_config import folders_of, read_dataset_config
from dsindex.jobs.plans import Plan, plan
from dsindex.jobs.video_summary import VideoSize, by_size
from dsindex.model import counted
from dsindex.trainers.base import VideoUse
from dsindex_client import Policy, Sync

from . import common
from .common import connect, out, print_json, say, warn_of_caveats
from .policy import takes_policy
from .progress import duration

_BAR_CELLS, _SHORT_VIDEOS_SHOWN = 24, 10
# Our options that stand for a trainer's own flags, and the key that each fills in its dataset file.
_TRAINER_KEYS = {
    "resolution": "resolution",
    "batch_size": "batch_size",
    "enable_bucket": "enable_bucket",
    "no_upscale": "bucket_no_upscale",
    "step": "bucket_reso_steps",
    "min_side": "min_bucket_reso",
    "max_side": "max_bucket_reso",
}


@takes_policy()
def buckets(
    policy: Policy,
    dir: Annotated[str | None, typer.Argument(help="A dataset folder.")] = None,
    dataset_config: Annotated[
        Path | None, typer.Option(help="Instead of a folder: plan an sd-scripts or musubi dataset file.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Also count batches of this size.")] = None,
    shards: Annotated[bool, typer.Option("--shards", help="Also count the samples in shards.")] = False,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    sync: common.ReportSyncOption = None,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """Show which buckets the images land in, and how much is cropped; for videos, their sizes and lengths."""
    if (dir is None) == (dataset_config is None):
        raise typer.BadParameter("Give either a folder or --dataset-config.")
    if dataset_config and (shards or policy.keys() - {*_TRAINER_KEYS, "architecture"}):
        raise JobError("The dataset file decides the policy. To try another, give the folder instead.")
    if dataset_config:
        given = {**policy, "batch_size": batch_size}
        flags = {key: given[name] for name, key in _TRAINER_KEYS.items() if given.get(name) is not None}
        datasets = read_dataset_config(dataset_config, flags)
        with connect(url, maps, also=folders_of(dataset_config, datasets)) as client:
            planned = plan(client, datasets, architecture=policy.get("architecture"), sync=sync)
        (print_json if as_json else _print_plan)(planned)
        return
    with connect(url, maps, dir or ".") as client:

        def ask(level: Sync) -> dict[str, Any]:
            scope: dict[str, Any] = {"recursive": recursive, "sync": level}
            summary = client.buckets(dir or ".", policy, batch_size=batch_size, shards=shards, **scope)
            if summary.get("videos") and not summary["skipped_videos"]:
                summary["video_sizes"] = by_size(client.videos(dir or ".", **scope))
                summary["videos"] = sum(size["videos"] for size in summary["video_sizes"])
            return summary

        summary = common.or_last_known(ask, sync)
    (print_json if as_json else _print_summary)(summary)


def _new_table(first: str, *others: str) -> Table:
    """A column with no title is for bars."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in (first, *others):
        table.add_column(title, justify="right" if title else "left", no_wrap=title != first)
    return table


def _bar(share: float, cells: int) -> Text:
    return Text("█" * max(1, round(cells * share)), "cyan")


def _print_table(used: Sequence[Mapping[str, Any]], counts: list[str], nouns: str = "images") -> None:
    table = _new_table("bucket", nouns, "", "mean crop", "worst", *counts)
    most = max((bucket["images"] for bucket in used), default=1)
    has_groups = any(bucket.get("group") for bucket in used)  # Such as "25 frames", which the bars make room for.
    cells = _BAR_CELLS - 7 * (len(counts) - 1) - 6 * has_groups
    for bucket in used:
        table.add_row(
            common.printable(f"{bucket['width']}x{bucket['height']} {bucket.get('group') or ''}".strip()),
            f"{bucket['images']:,}",
            _bar(bucket["images"] / most, cells),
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
    say(f"{plan['trainer']}: {steps}, on one process with no gradient accumulation", "bold")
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
    if summary["images"] or not summary.get("videos"):
        _print_images(summary)
    if sizes := summary.get("video_sizes"):
        _print_videos(sizes)
    elif summary.get("video_sizes") == []:
        say("No video can be read. `dsindex check` says why.", "yellow")
    warn_of_caveats(summary)


def _print_videos(sizes: list[VideoSize]) -> None:
    table = _new_table("size", "videos", "", "shortest", "median", "longest", "fps")
    most = max(size["videos"] for size in sizes)
    for size in sizes:
        rates = dict.fromkeys(f"{fps:.4g}" for fps in (*size["fps"][:1], *size["fps"][-1:]))
        lengths = size["min_frames"], size["median_frames"], size["max_frames"]
        table.add_row(
            f"{size['width']}x{size['height']}",
            f"{size['videos']:,}",
            _bar(size["videos"] / most, _BAR_CELLS - 7),
            *(f"{frames:,}" for frames in lengths),
            " to ".join(rates),
        )
    out.print(table)
    videos, seconds = sum(size["videos"] for size in sizes), sum(size["seconds"] for size in sizes)
    say(
        f"{counted(videos, 'video')}, lasting {duration(seconds)}. Lengths are in frames. "
        "--dataset-config plans their clips."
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
    if summary["unassigned"]:
        say(
            f"{counted(summary['unassigned'], 'image gets', 'images get')} no bucket. `dsindex check` names them.",
            "yellow",
        )
