"""Follow diffusion-pipe from its directories to a batch."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from dsindex.catalogue import (
    BAD_SETTING,
    CONTROL_SIZE,
    EMPTY_DATASET,
    MISSING_CONTROL,
    MIXED_SHAPES,
    NO_BUCKET,
    NO_STEP,
    NOT_CHECKED,
    SKIPPED_BY_TRAINER,
    TOO_SHORT_VIDEO,
)
from dsindex.formats.video import Motion
from dsindex.model import Kind
from dsindex.wording import counted, no_such_folder

from ..base import DryRun, Item, Placed, Subset
from ..batches import name_unbatched, report_no_step, spread
from . import caches, models, sources
from .shapes import Shape, Shapes, nearest_batch_size
from .sources import Source

_CLIP_MODES = ("single_beginning", "single_middle")
_Members = dict[Shape, list[Source]]


def dry_run(runs: Sequence[DryRun]) -> None:
    for run in runs:
        if not run.dataset.is_plain:
            _follow(run)
            continue
        for subset in run.dataset.subsets:
            for source in sources.of(run, subset, sources.candidates(run, subset)):
                source.use.is_opened = True


def _follow(run: DryRun) -> None:
    settings = run.dataset.settings
    filled = [(subset, _of_directory(run, subset)) for subset in run.dataset.subsets if _is_there(run, subset)]
    shapes = {shape for _, members in filled for shape in members}
    sharing = Counter((shape.size, shape.frames) for shape in shapes)
    controlled: dict[Shape, set[bool]] = defaultdict(set)
    for subset, members in filled:
        caches.add_to(run, subset, members)
        for shape, some in members.items():
            group = f"ratio {shape.ratio:g}" if shape.ratio and sharing[shape.size, shape.frames] > 1 else ""
            run.items += _items(run, subset, shape, group, some)
            controlled[shape].add(subset.control_dir is not None)
    for shape in (shape for shape in shapes if len(controlled[shape]) > 1 and _batch_size(run, shape) > 1):
        message = (
            f"Directories with and without control_path share the bucket of {shape.size}, and can't share a batch."
        )
        run.report(MIXED_SHAPES, settings["file"], message, "Give all of them controls, or set the batch size to 1.")
    run.samples, batches = sum(item.repeats for item in run.items), name_unbatched(run)
    run.steps = min(batches, int(batches * (settings["subsample_ratio"] or 1)))
    if not batches:
        report_no_step(run)
    if not (run.items or run.is_partial) and settings["is_eval"]:
        run.report(EMPTY_DATASET, settings["file"], "It gives nothing to evaluate on.", stops=True)
    elif batches and run.steps <= 0 and not run.is_partial:
        message = f"subsample_ratio leaves none of its {counted(batches, 'step')}."
        run.report(NO_STEP, settings["file"], message, "Raise it.")
    if settings["is_eval"]:
        run.steps = 0


def _is_there(run: DryRun, subset: Subset) -> bool:
    named = {key: subset.settings[key] for key in ("path", "mask_path", "control_path") if key in subset.settings}
    absent = [dir for dir in named.values() if not run.folders.is_folder(dir or ".")]
    for dir in absent:
        run.report(EMPTY_DATASET, dir, no_such_folder(dir), stops=True)
    if (mask := subset.settings.get("default_mask_file")) is not None and not run.folders.is_file(mask):
        run.report(BAD_SETTING, mask, "There is no such file, and it is a default_mask_file.")
    return not absent


def _of_directory(run: DryRun, subset: Subset) -> _Members:
    shapes: Shapes = subset.settings["shapes"]
    members: _Members = defaultdict(list)
    if not (paths := sources.candidates(run, subset)):
        run.report(EMPTY_DATASET, subset.source, "It holds no images or videos. Sub-folders don't count.", stops=True)
    shapes_of = cache(shapes.of)
    for source in sources.of(run, subset, paths):
        size = source.use.file.pixel_size
        if not size or (frames := _frames(run, source)) is None:
            continue
        if found := shapes_of(size, frames):
            _open(run, subset, source)
        else:
            _name_skipped(run, source, frames, shapes)
        for shape in found:
            members[shape].append(source)
    if members and subset.settings["num_repeats"] <= 0:
        run.report(BAD_SETTING, subset.source, "Its num_repeats should be above 0.")
    if run.dataset.settings["model"] is None and Kind.VIDEO in paths.values():
        message = "Which videos are too short depends on the model. Only those that are so for all are named."
        run.report(NOT_CHECKED, subset.source, message, "Give the main file, or --model.")
    return members


def _frames(run: DryRun, source: Source) -> int | None:
    """At the model's rate."""
    if source.use.file.kind != Kind.VIDEO:
        return 1
    motion, fps = Motion.of(source.use.file), (run.dataset.settings["model"] or models.UNKNOWN).fps
    if not fps:
        run.report(SKIPPED_BY_TRAINER, source.path, "This model takes no videos, so it is skipped.", "Move it away.")
        return None
    return int(motion.frames * fps / (motion.fps or fps))


def _name_skipped(run: DryRun, source: Source, frames: int, shapes: Shapes) -> None:
    key = "size_buckets" if shapes.fixed else "frame_buckets"
    if source.use.file.kind != Kind.VIDEO:
        message = "No bucket that the trainer tries has 1 frame, so it is skipped."
        run.report(SKIPPED_BY_TRAINER, source.path, message, f"Add one to {key}.")
        return
    motion, fps = Motion.of(source.use.file), (run.dataset.settings["model"] or models.UNKNOWN).fps
    shortest = min((shape.frames for shape in shapes.all() if shape.frames > 1), default=None)
    needed = f"The shortest bucket for videos has {shortest}" if shortest else "There is no bucket for videos"
    has = (
        f"It has {counted(motion.frames, 'frame')} at {motion.fps or fps:.4g} fps, and so {frames} at the model's {fps}"
    )
    run.report(TOO_SHORT_VIDEO, source.path, f"{has}. {needed}, so it is skipped.", f"Add a shorter length to {key}.")


def _open(run: DryRun, subset: Subset, source: Source) -> None:
    source.use.is_opened, size = True, source.use.file.pixel_size
    if source.use.file.kind == Kind.VIDEO and run.dataset.settings["clip_mode"] not in _CLIP_MODES:
        run.report(BAD_SETTING, "", f"video_clip_mode should be {' or '.join(_CLIP_MODES)}.")
    if source.mask and (theirs := run.open(source.mask).pixel_size) not in (None, size):
        run.report(CONTROL_SIZE, source.mask, f"It is {theirs}, and {source.use.file.name} is {size}.")
    if source.control:
        run.open(source.control, sources.kind_of(source.control) or Kind.IMAGE)
        run.uses[source.control].keeps_alpha = True
    if "mask_path" in subset.settings and not source.mask:
        message = f"There is no mask with its stem in {subset.settings['mask_path']}, so all of it trains."
        run.report(MISSING_CONTROL, source.path, message, "Add one, if it needs one.", stops=False)


def _batch_size(run: DryRun, shape: Shape) -> int:
    return nearest_batch_size(run.dataset.settings["image_batch" if shape.frames == 1 else "video_batch"], shape.size)


def _items(run: DryRun, subset: Subset, shape: Shape, group: str, members: Sequence[Source]) -> list[Item]:
    if not shape.size.area:
        run.report(NO_BUCKET, members[0].path, f"Its bucket is {shape.size}.", "Raise the resolution.")
        return []
    items, repeats = [], max(subset.settings["num_repeats"], 0)
    for path, use, captions, *_ in members:
        size = use.file.pixel_size or shape.size
        placed, frames = Placed.covering(shape.size, size), shape.frames if shape.frames > 1 else 0
        items.append(Item(path, size, int(captions * repeats), group, frames, placed, _batch_size(run, shape)))
    if repeats == int(repeats):
        return items
    run.notes.append(f"With num_repeats = {repeats}, the same samples of {subset.source} train less in each epoch.")
    return spread(items, int(sum(each.captions for each in members) * repeats))
