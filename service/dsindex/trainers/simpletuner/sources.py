"""The files of one back end, and the buckets that are left of them. It logs a file that it can't use, and goes on."""

import math
import os
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from dsindex.catalogue import (
    EMPTY_DATASET,
    NEVER_BATCHED,
    NO_BUCKET,
    NO_STEP,
    NOT_CHECKED,
    TOO_SHORT_VIDEO,
    ProblemKind,
)
from dsindex.formats import images
from dsindex.formats.video import Motion
from dsindex.model import File, Kind, Size, Trait
from dsindex.names import extension_of
from dsindex.wording import counted, no_such_folder

from ..base import DryRun, Item, Placed, Subset, Table
from ..batches import spread
from .models import usable_frames

OUTSIDE_LIMITS = ProblemKind("outside_limits", "warning", "Change the limit, or move it away.")
SKIPPED_FOLDERS = (".Spotlight-V100", ".Trashes", ".fseventsd", ".TemporaryItems", ".zfs", ".ipynb_checkpoints")

Buckets = Mapping[float, Sequence[Item]]  # by rounded ratio


def listed(run: DryRun, subset: Subset) -> dict[str, Kind]:
    """It lists a folder once, by whichever link it comes to it first."""
    found = run.walk(subset, lambda folder: folder.name not in SKIPPED_FOLDERS)
    dirs = sorted(set(map(os.path.dirname, found)), key=lambda dir: (dir.count(os.sep), dir), reverse=True)
    first = set({os.path.realpath(dir): dir for dir in dirs}.values())
    return {path: kind for path, kind in found.items() if os.path.dirname(path) in first}


def is_there(run: DryRun, backend: Table) -> bool:
    if not (found := run.folders.is_folder(backend["dir"])):
        run.report(EMPTY_DATASET, backend["dir"], no_such_folder(backend["dir"]), stops=True)
    return found


def is_readable(file: File) -> bool:
    return bool(file.pixel_size and not (file.traits or 0) & Trait.CUT_SHORT)


def chosen(backend: Table, paths: Sequence[str]) -> list[str]:
    """max_num_samples draws them, with the id as its seed."""
    most, shuffled = int(backend["max_num_samples"] or len(paths)), sorted(paths)
    random.Random(backend["id"]).shuffle(shuffled)
    return sorted(shuffled[:most])


def bucketed(run: DryRun, backend: Table, paths: Sequence[str]) -> Buckets:
    """Each of the `paths` has been taken."""
    rule, buckets = backend["rule"], defaultdict[float, list[Item]](list)
    for path in paths:
        file = run.uses[path].file
        if file.error and file.kind == Kind.IMAGE and extension_of(path) not in images.EXTENSIONS:
            run.report(NOT_CHECKED, path, "dsindex can't read it, but SimpleTuner may.", "Convert it to PNG or JPEG.")
            run.is_partial = True
        if not (size := file.pixel_size) or not is_readable(file) or not _is_within_limits(run, backend, path, size):
            continue
        if not (bucket := rule.bucket(size)):
            why = "a ratio in crop_aspect_buckets has no decimal point" if rule.ratios else "it is too narrow"
            remedy = "Write 1.0 for 1." if rule.ratios else "Move it away."
            run.report(NO_BUCKET, path, f"At {size} it gets no bucket, since {why}.", remedy, stops=False)
            continue
        alike = buckets[rule.ratio(bucket)]
        if rule.by_area and alike and alike[0].placed:  # The first size of a ratio stands for all.
            bucket = alike[0].placed.bucket
        alike.append(Item(path, size, backend["repeats"] + 1, placed=Placed.covering(bucket, size)))
    return {ratio: items for ratio, items in buckets.items() if _is_allowed(run, backend, ratio, items)}


def _is_within_limits(run: DryRun, backend: Table, path: str, size: Size) -> bool:
    file, least, rule = run.uses[path].file, backend["minimum_image_size"] or 0, backend["rule"]
    if backend["dataset_type"] == "conditioning":
        return True
    if file.kind == Kind.VIDEO and "min_frames" in backend:
        frames, most = Motion.of(file).frames, (backend["video"] or {}).get("max_frames") or math.inf
        if usable_frames(frames) < backend["min_frames"]:
            message = f"It has {counted(frames, 'frame')} and needs {backend['min_frames']}, so it never trains."
            run.report(TOO_SHORT_VIDEO, path, message, "Lower num_frames and min_frames, or move it away.")
            return False
        if usable_frames(frames) > most:
            run.report(OUTSIDE_LIMITS, path, f"It has {frames:,} frames, more than max_frames, so it never trains.")
            return False
    if rule.by_area:
        least_side = math.floor(math.sqrt(max(least, 0) * 1e6)) if rule.crops_square else 0
        is_large_enough = size.area >= least * 1e6 and min(size) >= least_side
    else:
        is_large_enough = min(size) >= least
    if not is_large_enough:
        effect = "SimpleTuner deletes it" if backend["delete_unwanted_images"] else "it never trains"
        run.report(OUTSIDE_LIMITS, path, f"At {size} it is below minimum_image_size, so {effect}.")
    return is_large_enough


def _is_allowed(run: DryRun, backend: Table, ratio: float, items: Sequence[Item]) -> bool:
    least, most = backend["minimum_aspect_ratio"] or 0, backend["maximum_aspect_ratio"] or math.inf
    if least <= ratio <= most:
        return True
    limit = "below minimum_aspect_ratio" if ratio < least else "above maximum_aspect_ratio"
    for item in items:
        run.report(OUTSIDE_LIMITS, item.path, f"Its bucket's ratio of {ratio} is {limit}, so it never trains.")
    return False


def batched(run: DryRun, backend: Table, buckets: Buckets) -> Buckets:
    """It removes a bucket that is too small only if there is a minimum_image_size. Else it stops, or fills it up."""
    batch_size, is_for_eval = backend["train_batch_size"], backend["dataset_type"] == "eval"
    needed = 1 if is_for_eval else batch_size * max(backend["gradient_accumulation_steps"], 1)
    kept = {}
    for ratio, items in buckets.items():
        samples = sum(item.repeats for item in items)
        is_removed = samples < batch_size and backend["minimum_image_size"] and not backend["disable_bucket_pruning"]
        if samples >= needed:
            kept[ratio] = items
        elif not is_removed and backend["allow_dataset_oversubscription"] and not backend["repeats"]:
            repeated = samples * math.ceil(needed / samples)
            kept[ratio] = spread(items, math.ceil(repeated / needed) * needed)
        else:
            _name_unbatched(run, items, samples, batch_size if is_removed else needed, stops=not is_removed)
    if not (kept or is_for_eval or run.is_partial):
        message = f"Nothing in it is left to fill a batch of {batch_size:,}, which stops SimpleTuner."
        run.report(NO_STEP if buckets else EMPTY_DATASET, backend["dir"], message, stops=True)
    return kept


def _name_unbatched(run: DryRun, items: Sequence[Item], samples: int, needed: int, *, stops: bool) -> None:
    effect = "which stops SimpleTuner" if stops else "so it never trains"
    remedy = "Use smaller batches, more repeats or crop, or set allow_dataset_oversubscription." * stops
    for item in items:
        assert item.placed
        message = f"Its bucket of {item.placed.bucket} has {counted(samples, 'sample')}, and a step takes {needed:,}"
        run.report(NEVER_BATCHED, item.path, f"{message}, {effect}.", remedy, stops=stops)
