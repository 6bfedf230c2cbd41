"""The buckets, batches and steps that a trainer will make of its dataset file, without running it."""

from collections import Counter
from typing import NotRequired, TypedDict

from dsindex.catalogue import CATALOGUE, UNREADABLE_IMAGE, Problem
from dsindex.check.rules.files import unreadable
from dsindex.errors import Invalid
from dsindex.model import Kind, Size
from dsindex.trainers.base import DryRun, Placed, Training, VideoUse
from dsindex.trainers.batches import Bucket, buckets_of
from dsindex.wording import counted
from dsindex_client import Client, Policy, Sync

from . import JobError, retry_on_change
from .configs import Setup
from .indexed_folders import IndexedFolders

_NOTES_PER_KIND = 10


class PlannedBucket(TypedDict):
    width: int
    height: int
    frames: NotRequired[int]
    group: str | None
    images: int
    samples: int
    batches: int
    remainder: int
    mean_crop: float
    worst_crop: float
    upscaled: int


class DatasetPlan(TypedDict):
    sources: list[str]
    policy: Policy
    batch_size: int
    unassigned: int
    images: int
    samples: int
    batches: int
    buckets: list[PlannedBucket]
    video_use: VideoUse | None


class Plan(TypedDict):
    trainer: str
    datasets: list[DatasetPlan]
    images: int
    batches: int
    steps_per_epoch: int  # on one process, with each batch as a step
    notes: list[str]
    offline: bool


def plan(client: Client, setup: Setup, sync: Sync | None) -> Plan:
    def attempt() -> Plan:
        folders = IndexedFolders(client, sync, for_check=not setup.trainer.plans_from_headers)
        config, runs = setup.dry_runs(folders)
        notes = [*config.notes, *_as_notes(config.problems, config.path)]
        try:
            trainings = setup.trainer.plan(runs) if runs else []
        except Invalid as error:
            raise JobError(str(error)) from error
        parts, steps = [], 0
        for run, training in zip(runs, trainings, strict=True):
            parts.append(_dataset(client, run, training))
            steps += parts[-1]["batches"] if training.steps is None else training.steps
            opened = {path: use.file for path, use in run.uses.items() if use.is_opened and use.file.kind != Kind.CACHE}
            broken = filter(None, (unreadable(UNREADABLE_IMAGE, path, file) for path, file in opened.items()))
            notes += run.notes + _as_notes([*run.problems, *broken], config.path)
        images, batches = sum(part["images"] for part in parts), sum(part["batches"] for part in parts)
        if not steps:
            short = sum(len(part["video_use"]["too_short"]) for part in parts if part["video_use"])
            why = [f"{counted(short, 'video is', 'videos are')} too short for any of target_frames."] if short else []
            is_partial = config.is_partial or any(run.is_partial for run in runs)
            nothing = "dsindex finds nothing to plan." if is_partial else "The trainer would find nothing to train on."
            raise JobError(" ".join([nothing, *why, *notes]))
        return Plan(trainer=setup.trainer.policy.name, datasets=parts, images=images, batches=batches,
                    steps_per_epoch=steps, offline=folders.offline, notes=list(dict.fromkeys(notes)))  # fmt: skip

    return retry_on_change(attempt)


def _as_notes(problems: list[Problem], config_path: str) -> list[str]:
    """Raises JobError at one that makes a plan pointless."""
    notes, seen = [], Counter[str]()
    for problem in dict.fromkeys(problems):
        said = f"{problem.path or config_path}: {problem.message} {problem.remedy}"
        if problem.severity == "error" and not CATALOGUE[problem.kind].is_read_past:
            raise JobError(f"The trainer would stop at {said}")
        seen[problem.kind] += 1
        notes += [said] * (seen[problem.kind] <= _NOTES_PER_KIND)
    more = sum(max(count - _NOTES_PER_KIND, 0) for count in seen.values())
    return notes + [f"And {more:,} more of these. `dsindex check` names them."] * bool(more)


def _dataset(client: Client, run: DryRun, training: Training) -> DatasetPlan:
    dataset, items = run.dataset, training.items
    if sizes := list({item.pixel_size for item in items if not item.placed}):
        rows = zip(sizes, client.assign(sizes, training.policy), strict=True)
        placed = {size: Placed(Size(*row[:2]), Size(*row[2:])) for size, row in rows if row}
        items = [item._replace(placed=placed.get(item.pixel_size)) for item in items]
    if unassigned := [item.path for item in items if not item.placed]:
        run.notes.append(
            f"{counted(len(unassigned), 'image gets', 'images get')} no bucket ({unassigned[0]}, say). "
            "The plan leaves such images out, and the trainer fails on them: move them away."
        )
    buckets = [_bucket(run, bucket) for bucket in buckets_of(items, dataset.batch_size)]
    return DatasetPlan(
        sources=[subset.source for subset in dataset.subsets], policy=training.policy, batch_size=dataset.batch_size,
        unassigned=len(unassigned), images=len(items) - len(unassigned),
        samples=sum(each["samples"] for each in buckets), batches=sum(each["batches"] for each in buckets),
        buckets=buckets, video_use=training.video_use,
    )  # fmt: skip


def _bucket(run: DryRun, bucket: Bucket) -> PlannedBucket:
    sizes = [(item.pixel_size, item.placed.resized) for item in bucket.items if item.placed]
    crops = [1 - bucket.size.area / resized.area for _, resized in sizes]
    planned = PlannedBucket(
        width=bucket.size.width, height=bucket.size.height, group=bucket.group or None, images=len(sizes),
        samples=bucket.samples, batches=bucket.batches(run), remainder=bucket.samples % bucket.batch_size,
        mean_crop=sum(crops) / len(crops), worst_crop=max(crops),
        upscaled=sum(resized.width > size.width or resized.height > size.height for size, resized in sizes),
    )  # fmt: skip
    return planned | {"frames": bucket.frames, "group": f"{bucket.frames} frames"} if bucket.frames else planned
