"""Follow ai-toolkit from its datasets to a batch.

It drops a source that it can't decode. Where a mask, a control or a cache fails later on, it takes another source of
the same bucket, and stops only if ten more fail too.
"""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from dsindex.buckets import Bucketing, Params
from dsindex.catalogue import (
    BAD_LIST_FILE,
    BAD_SETTING,
    EMPTY_DATASET,
    MIXED_SHAPES,
    NO_BUCKET,
    SKIPPED_BY_TRAINER,
    ProblemKind,
)
from dsindex.formats.video import Motion
from dsindex.model import File, Kind, Link, Size
from dsindex.wording import counted, no_such_folder

from ..base import DryRun, Item
from ..batches import Bucket, buckets_of, placements
from . import buckets, caches, companions
from .companions import Companions
from .config import CACHING
from .models import MODELS, Model

CONTROLS = "_controls"
OWN_FOLDERS = (CONTROLS, *caches.FOLDERS)
_TRIES, _USUAL_DRAWS = 10, 2000
_FAILING_BUCKET = ProblemKind("failing_bucket", "error", "Mend what the warnings name.", is_read_past=True)
_READ_ONLY = ProblemKind("read_only_folder", "error", "Give write permission, or train on a copy.", is_read_past=True)


def dry_run(runs: Sequence[DryRun]) -> None:
    loaders: dict[tuple[int, bool], list[DryRun]] = defaultdict(list)
    for run in runs:
        if run.dataset.is_plain:
            _follow_plainly(run)
        else:
            _follow(run)
            loaders[run.dataset.settings["process"], bool(run.dataset.settings.get("is_reg"))].append(run)
    for (process, is_reg), together in loaders.items():
        if not together[0].dataset.settings["buckets"]:
            _batch_together(together)
        if is_reg and (process, False) in loaders:
            together[0].notes.append("Regularisation batches come on top of these steps: every other one is such.")
            for run in together:
                run.steps = 0


def _follow_plainly(run: DryRun) -> None:
    for subset in (subset for subset in run.dataset.subsets if os.path.basename(subset.source) != CONTROLS):
        for path, kind in run.walk(subset, lambda _: False).items():
            if run.take_source(path, kind).is_whole:
                run.open_caption(path, subset.caption_extension or "")
            else:
                run.uses[path].pixel_size = None


def _follow(run: DryRun) -> None:
    settings, subset = run.dataset.settings, run.dataset.subsets[0]
    model = MODELS.get(settings["model"], Model())
    run.most_tokens, flips = model.most_tokens, 2 ** sum(bool(settings.get(key)) for key in ("flip_x", "flip_y"))
    sources = {path: kind for path, kind in _sources(run).items() if run.take_source(path, kind).is_whole}
    run.items = _placed(run, [_item(run, path, kind, model, subset.repeats * flips) for path, kind in sources.items()])
    run.samples = sum(item.repeats for item in run.items)
    _check_folder(run, bool(sources))
    found = {item.path: companions.of(run, item.path, item.pixel_size) for item in run.items}
    failing = {path for path, each in found.items() if each.is_faulty}
    controls = {path: each.controls for path, each in found.items() if model.encodes_controls}
    failing |= caches.add_to(run, flips, controls)
    _open_captions(run, sources if settings["cache_text_embeddings"] else sources.keys() - failing)
    if not settings["buckets"]:
        failing |= _needing_buckets(run, found, model)
    items = run.items if settings["buckets"] else [item._replace(frames=0) for item in run.items]
    in_buckets = buckets_of(items, run.dataset.batch_size)
    loading = [bucket for bucket in in_buckets if any(item.path not in failing for item in bucket.items)]
    for bucket in in_buckets:
        if bucket in loading:
            companions.check_batch(run, bucket, [found[i.path] for i in bucket.items if i.path not in failing], model)
        if (lost := [item for item in bucket.items if item.path in failing]) and _gives_up(bucket, lost, loading):
            message = f"Too many sources in its bucket of {bucket.size} can't be loaded, such as {lost[0].path}."
            run.report(_FAILING_BUCKET, subset.source, message)


def _gives_up(bucket: Bucket, lost: Sequence[Item], loading: Sequence[Bucket]) -> bool:
    """Whether that is to be expected in a run of the usual length."""
    if bucket.samples == 1:  # It then looks in the whole dataset, and takes any shape.
        return not loading or (bucket.batch_size > 1 and len(loading) > 1)
    failing = sum(item.repeats for item in lost)
    return failing / bucket.samples * ((failing - 1) / (bucket.samples - 1)) ** _TRIES * _USUAL_DRAWS >= 1


def _sources(run: DryRun) -> Mapping[str, Kind]:
    subset, kinds = run.dataset.subsets[0], run.dataset.kinds
    if subset.list_file:
        keys = (record.key or "" for record in run.records(subset.list_file, by_line=False, bare="text"))
        found = {key: kinds[-1] if run.trainer.lists(key, Kind.VIDEO) else Kind.IMAGE for key in keys}
    else:
        found = run.walk(subset, _is_entered)
    return {path: kind for path, kind in found.items() if os.path.basename(os.path.dirname(path)) != CONTROLS}


def _is_entered(folder: File) -> bool:
    return folder.name[0] != "." and folder.name not in caches.FOLDERS and folder.link != Link.SYMBOLIC


def _check_folder(run: DryRun, has_sources: bool) -> None:
    subset, folders = run.dataset.subsets[0], run.folders
    names = ((dir, name) for dir in run.listed if Kind.VIDEO not in run.dataset.kinds for name in folders.names(dir))
    videos = [os.path.join(dir, name) for dir, name in names if run.trainer.lists(name, Kind.VIDEO)]
    remedy = "Set num_frames above 1, or auto_frame_count: true."
    if videos and not has_sources:
        message = f"It has {counted(len(videos), 'video')} and no image, but num_frames is 1."
        run.report(BAD_SETTING, subset.source, message, remedy)
        return
    for path in videos:
        run.report(SKIPPED_BY_TRAINER, path, "With num_frames at 1, ai-toolkit passes over videos.", remedy)
    if not (subset.list_file or folders.is_folder(subset.source)):
        run.report(EMPTY_DATASET, subset.source, no_such_folder(subset.source), stops=True)
    elif not (has_sources or run.is_partial):
        run.report(EMPTY_DATASET, subset.source, "It gives no image or video that ai-toolkit can use.", stops=True)
    elif os.path.isdir(home := subset.image_dir or os.path.dirname(subset.source)) and not os.access(home, os.W_OK):
        run.report(_READ_ONLY, home, "ai-toolkit writes .aitk_size.json here at each start, and you may not.")


def _item(run: DryRun, path: str, kind: Kind, model: Model, repeats: int) -> Item:
    file, settings = run.uses[path].file, run.dataset.settings
    assert file.pixel_size
    if kind == Kind.IMAGE:
        return Item(path, file.pixel_size.turned(file.orientation), repeats)
    motion, frames = Motion.of(file), int(settings["num_frames"])
    if settings["auto_frame_count"]:
        wanted = int(motion.frames / (motion.fps or 1) * settings["fps"]) - bool(settings["trim_auto_frame_count_tail"])
        frames = max(wanted, 0) // model.frames_per_latent * model.frames_per_latent + 1
        if settings["model"].startswith("minimax"):
            run.notes.append("This model rounds the lengths of clips in its own way, so its buckets may differ.")
    size = file.pixel_size.turned() if motion.rotation % 180 else file.pixel_size
    return Item(path, size, repeats, frames=frames if frames > 1 else 0)


def _placed(run: DryRun, items: list[Item]) -> list[Item]:
    settings = run.dataset.settings
    resolution, scale = settings["resolution"], settings["scale"]
    if settings["buckets"] and not settings.get("square_crop"):
        rule = partial(buckets.place, resolution * resolution, run.dataset.policy["step"])
    else:
        rule = partial(buckets.to_square, int(resolution))
    scaled = {item.path: Size(*(int(min(side * scale, 1e9)) for side in item.pixel_size)) for item in items}
    placed = placements(Bucketing(Params(), [], rule), (size for size in scaled.values() if min(size) > 0))
    for item in (item for item in items if scaled[item.path] not in placed):
        run.report(NO_BUCKET, item.path, f"At {item.pixel_size}, a scale of {scale} leaves nothing.", "Raise scale.")
    return [item._replace(placed=placed[size]) for item in items if (size := scaled[item.path]) in placed]


def _open_captions(run: DryRun, paths: Collection[str]) -> None:
    subset, settings = run.dataset.subsets[0], run.dataset.settings
    records = run.records(subset.list_file, by_line=False, bare="text") if subset.list_file else ()
    listed = {record.key: record.fields["caption"] for record in records if "caption" in record.fields}
    for path in paths:
        if path not in listed:
            run.open_caption(path, subset.caption_extension or "")
        elif not isinstance(listed[path], str | None):
            run.report(BAD_LIST_FILE, subset.source, f"The caption of {path} is no text.", "Put it in quotes.")
    if settings.get("default_caption") or settings.get("trigger_word"):
        run.uncaptioned.clear()


def _needing_buckets(run: DryRun, found: Mapping[str, Companions], model: Model) -> set[str]:
    settings = run.dataset.settings
    resized = settings["full_size_control_images"] and not model.raw_controls
    videos = {path for path in found if run.uses[path].file.kind == Kind.VIDEO}
    needing = videos | {path for path, each in found.items() if each.has_mask or (each.controls and resized)}
    message = "With buckets off, ai-toolkit can't load a video, a mask or a control."
    for path in needing:
        stops = path in videos and any(map(settings.get, CACHING))
        run.report(SKIPPED_BY_TRAINER, path, message, "Set buckets: true.", stops=stops)
    return needing


def _batch_together(runs: Sequence[DryRun]) -> None:
    """Without buckets, any two samples of these datasets may meet in a batch."""
    first = runs[0]
    for run in runs:
        run.steps = 0
    first.steps = math.ceil(sum(run.samples for run in runs) / first.dataset.batch_size)
    shapes, cached_at = set(), dict[str, float]()
    for run in runs:
        resolution, source = run.dataset.settings["resolution"], run.dataset.subsets[0].source
        if run.dataset.settings.get("cache_latents_to_disk"):  # Without buckets, a latent's name has no resolution.
            resolution = cached_at.setdefault(source, resolution)
        shapes.add((resolution, any(map(run.dataset.settings.get, CACHING))))
    if len(shapes) > 1 and first.dataset.batch_size > 1:
        message = "With buckets off, datasets with different resolutions, or of which only some cache, share batches."
        first.report(MIXED_SHAPES, "", message, "Set buckets: true.")
