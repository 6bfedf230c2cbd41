"""The buckets, batches and steps that a trainer will make of its dataset file, without running it."""

import math
from collections import defaultdict
from typing import NamedTuple, NotRequired, TypedDict

from dsindex.catalogue import CATALOGUE, UNREADABLE_IMAGE, Problem
from dsindex.check.rules.files import unreadable
from dsindex.errors import Invalid
from dsindex.model import Size
from dsindex.trainers.base import DryRun, VideoUse
from dsindex.wording import counted
from dsindex_client import Client, Policy, Sync

from . import JobError, retry_on_change
from .configs import Setup
from .indexed_folders import IndexedFolders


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
    steps_per_epoch: int  # on one process, with no gradient accumulation
    notes: list[str]
    offline: bool


class _Placed(NamedTuple):
    repeats: int
    crop: float
    is_upscaled: bool


def plan(client: Client, setup: Setup, sync: Sync | None) -> Plan:
    def attempt() -> Plan:
        folders = IndexedFolders(client, sync)
        config, runs = setup.dry_runs(folders)
        notes = _as_notes(config.problems)
        try:
            parts = [_dataset(client, run) for run in runs]
        except Invalid as error:
            raise JobError(str(error)) from error
        for run in runs:
            broken = filter(None, (unreadable(UNREADABLE_IMAGE, path, use.file) for path, use in run.uses.items()))
            notes += run.notes + _as_notes([*run.problems, *broken])
        images, batches = sum(part["images"] for part in parts), sum(part["batches"] for part in parts)
        if not batches:
            short = sum(len(part["video_use"]["too_short"]) for part in parts if part["video_use"])
            why = [f"{counted(short, 'video is', 'videos are')} too short for any of target_frames."] if short else []
            raise JobError(" ".join(["The trainer would find nothing to train on.", *why, *notes]))
        return Plan(trainer=setup.trainer.policy.name, datasets=parts, images=images, batches=batches,
                    steps_per_epoch=batches, offline=folders.offline, notes=list(dict.fromkeys(notes)))  # fmt: skip

    return retry_on_change(attempt)


def _as_notes(problems: list[Problem]) -> list[str]:
    """Raises JobError at one that makes a plan pointless."""
    for problem in problems:
        if problem.severity == "error" and not CATALOGUE[problem.kind].is_read_past:
            raise JobError(f"The trainer would stop at {problem.path}: {problem.message} {problem.remedy}")
    return [f"{problem.path}: {problem.message} {problem.remedy}" for problem in problems]


def _dataset(client: Client, run: DryRun) -> DatasetPlan:
    dataset, (items, policy, video_use) = run.dataset, run.trainer.plan(run)
    sizes = list({item.pixel_size for item in items})
    placements = dict(zip(sizes, client.assign(sizes, policy), strict=True))
    groups: dict[tuple[Size, int, str], list[_Placed]] = defaultdict(list)
    unassigned = []
    for item in items:
        if placement := placements[item.pixel_size]:
            width, height, resized_width, resized_height = placement
            crop = 1 - width * height / (resized_width * resized_height)
            is_upscaled = resized_width > item.pixel_size.width or resized_height > item.pixel_size.height
            groups[Size(width, height), item.frames, item.group].append(_Placed(item.repeats, crop, is_upscaled))
        else:
            unassigned.append(item.path)
    if unassigned:
        run.notes.append(
            f"{counted(len(unassigned), 'image gets', 'images get')} no bucket ({unassigned[0]}, say). "
            "The plan leaves such images out, and the trainer fails on them: move them away."
        )
    buckets = [_bucket(*key, groups[key], dataset.batch_size) for key in sorted(groups)]
    return DatasetPlan(
        sources=[subset.source for subset in dataset.subsets],
        policy=policy, batch_size=dataset.batch_size, unassigned=len(unassigned), images=len(items) - len(unassigned),
        samples=sum(each["samples"] for each in buckets), batches=sum(each["batches"] for each in buckets),
        buckets=buckets, video_use=video_use,
    )  # fmt: skip


def _bucket(size: Size, frames: int, group: str, members: list[_Placed], batch_size: int) -> PlannedBucket:
    samples, crops = sum(member.repeats for member in members), [member.crop for member in members]
    bucket = PlannedBucket(
        width=size.width, height=size.height, group=group or None, images=len(members), samples=samples,
        batches=math.ceil(samples / batch_size), remainder=samples % batch_size, mean_crop=sum(crops) / len(crops),
        worst_crop=max(crops), upscaled=sum(member.is_upscaled for member in members),
    )  # fmt: skip
    return bucket | {"frames": frames, "group": f"{frames} frames"} if frames else bucket
