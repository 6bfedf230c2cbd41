"""What the dashboard shows beyond the bucket summary. None of it waits for indexing."""

import asyncio
import time
from typing import NamedTuple

import numpy as np

from dsindex.buckets import Histogram, Policy
from dsindex.formats.caches.names import stem_of
from dsindex.model import File, Folder, Scope, State
from dsindex.store import files, lookups
from dsindex.store.database import Database

from . import faults
from .faults import Problem
from .problems import Report
from .surveys import Options, Surveys, is_read

_WORST_SHOWN, _EXAMPLES_SHOWN = 12, 5
_SIZES_AT_ONCE = 20_000
_LEAST_CROP = 0.005
_CAPTION_BYTES = 600
# What has not been surveyed yet is done now only so far as it is quick.
_SURVEY_S, _SURVEY_FILES = 0.4, 20_000


class Cropped(NamedTuple):
    """`kept` is the share of the width and of the height that stays."""

    folder: str
    name: str
    pixel_size: tuple[int, int]
    bucket: tuple[int, int]
    crop: float
    kept: tuple[float, float]
    caption: str
    is_inside: bool


class KindOfProblem(NamedTuple):
    kind: str
    severity: str
    total: int
    examples: list[Problem]


async def worst_cropped(db: Database, scope: Scope, policy: Policy, found: Histogram, turn: bool) -> list[Cropped]:
    """The worst sizes, then the folders that hold them, then names."""
    found = await _worst_sizes(policy, found)
    placed = policy.place(found.width, found.height)
    crop = placed.crop
    places_left, rows = _WORST_SHOWN, {}
    for i in range(len(crop)):
        if places_left > 0 and crop[i] >= _LEAST_CROP:
            rows[int(found.width[i]), int(found.height[i])] = i
            places_left -= int(found.images[i])
    by_id = {folder.id: folder for folder in scope.folders}
    shown: list[Cropped] = []
    # The last size may have more images than there are places, so it takes those that are left.
    for sizes in filter(None, (list(rows)[:-1], list(rows)[-1:])):
        for id, images in (await lookups.count_of_sizes(db, by_id, sizes, turn=turn)).items():
            if not (limit := min(images, _WORST_SHOWN - len(shown))):
                break
            for name, width, height in await lookups.images_of_sizes(db, id, sizes, "", limit, turn=turn):
                i = rows[width, height]
                bucket_width, bucket_height, resized_width, resized_height = (int(side[i]) for side in placed)
                kept = bucket_width / resized_width, bucket_height / resized_height
                place = (width, height), (bucket_width, bucket_height), float(crop[i]), kept
                shown.append(Cropped(by_id[id].path, name, *place, *await _content(db, scope, by_id[id], name)))
    return sorted(shown, key=lambda image: (-image.crop, image.folder, image.name))


async def _worst_sizes(policy: Policy, found: Histogram) -> Histogram:
    """In slices, since placing a million sizes at once takes over 100 MB."""
    crop = np.empty(len(found.images))
    for start in range(0, len(crop), _SIZES_AT_ONCE):
        part = slice(start, start + _SIZES_AT_ONCE)
        crop[part] = policy.place(found.width[part], found.height[part]).crop
        await asyncio.sleep(0)
    worst = np.argsort(-crop, kind="stable")[:_WORST_SHOWN]
    return Histogram(*(column[worst] for column in found))


async def _content(db: Database, scope: Scope, folder: Folder, name: str) -> tuple[str, bool]:
    """The start of an image's caption, and whether its pixels may be served."""

    def is_inside(file: File) -> bool:
        return scope.is_inside(file.target or folder.real)

    names = [stem_of(name) + extension for extension in (".txt", ".caption")]
    found = await files.named(db, folder.id, [name, *names], content=True)
    captions = [file for each in names if (file := found.get(each)) and file.state == State.READ]
    text = next((file.content for file in captions if file.content and is_inside(file)), b"")
    return text[:_CAPTION_BYTES].decode("utf-8-sig", "replace"), name in found and is_inside(found[name])


async def problems_by_kind(db: Database, scope: Scope, policy: Policy, turn: bool) -> tuple[list[KindOfProblem], int]:
    """Errors first. The number is of the folders that are left out, not having been checked yet."""
    surveys, report, unchecked = await Surveys.of(db), Report(db), 0
    deadline = time.monotonic() + _SURVEY_S
    for folder in scope.folders:
        if surveys.has_default(folder) or (
            time.monotonic() < deadline and is_read(folder) and sum(folder.tally.values()) <= _SURVEY_FILES
        ):
            await report.add_folder(folder, Options())
        else:
            unchecked += 1
    report.add_splits(scope)
    await report.add_unassigned(scope, policy, turn)
    kinds: dict[str, KindOfProblem] = {}
    for (kind, severity), n in sorted(report.counts().items()):  # a kind's errors come before its warnings
        if kind not in kinds:
            kinds[kind] = KindOfProblem(kind, severity, 0, (await report.page(_EXAMPLES_SHOWN, kind=kind))[0])
        kinds[kind] = kinds[kind]._replace(total=kinds[kind].total + n)
    return sorted(kinds.values(), key=lambda each: (each.severity != faults.ERROR, -each.total)), unchecked
