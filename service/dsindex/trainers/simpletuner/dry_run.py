"""Follow SimpleTuner from its data back ends to a batch."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from dsindex.catalogue import BAD_SETTING, EMPTY_DATASET, MIXED_SHAPES, STRAY_FILE
from dsindex.formats.video import Motion
from dsindex.model import Kind

from ..base import DryRun, Item, Table
from . import caches, captions, conditioning, sources


class _Found(NamedTuple):
    buckets: sources.Buckets
    texts: Collection[str]  # that it encodes


def dry_run(runs: Sequence[DryRun]) -> None:
    if runs[0].dataset.is_plain:
        for run in runs:
            _take_files(run)
        return
    found = [_set_up(run) for run in runs]
    encoded = defaultdict[object, set[str]](set)  # by text cache
    for run, each in zip(runs, found, strict=True):
        encoded[run.dataset.settings["text_embeds"]].update(each.texts)
    for run, each in zip(runs, found, strict=True):
        backend = run.dataset.settings
        is_drawn = backend["dataset_type"] != "eval" and (backend["probability"] is None or backend["probability"] > 0)
        for companion in backend["companions"]:
            conditioning.follow(run, companion, each.buckets, is_drawn)
        if is_drawn:
            _draw(run, backend, each.buckets, encoded[backend["text_embeds"]])
        if backend["unfollowed"] or any(each["unfollowed"] for each in backend["companions"]):
            _spare(run)


def _take_files(run: DryRun) -> None:
    """With its defaults no file stops it, so none counts as opened."""
    for subset in run.dataset.subsets:
        for path, kind in run.walk(subset, lambda _: False).items():
            use = run.take_source(path, kind)
            if run.folders.exists(caption := captions.beside(path)):
                use.caption_path = caption
                run.take(caption, Kind.CAPTION)
            else:
                run.uncaptioned.add(path)


def _set_up(run: DryRun) -> _Found:
    backend = run.dataset.settings
    if not sources.is_there(run, backend):
        return _Found({}, ())
    listed = sources.listed(run, run.dataset.subsets[0])
    for path, kind in listed.items():
        run.take_source(path, kind)
    everything = [*listed, *captions.sounds_in(run)]
    chosen = [path for path in sources.chosen(backend, everything) if path in listed]
    if len(chosen) < len(listed):
        run.notes.append(f"max_num_samples leaves {len(chosen):,} of the {len(listed):,} files in {backend['dir']}.")
    buckets = sources.batched(run, backend, sources.bucketed(run, backend, chosen))
    kept = [item.path for items in buckets.values() for item in items]
    if captions.reads_files(backend):  # It wants one even for a file that it has passed over.
        captions.require(run, kept if backend["max_num_samples"] or captions.is_on_demand(backend) else everything)
    captions.warn_of_unread(run, backend, listed)
    with_texts = kept if backend["max_num_samples"] else listed
    texts = {text.strip() for path in with_texts for text in captions.texts_of(run, backend, path) or ()} - {""}
    caches.add_to(run, backend, everything, buckets)
    return _Found(buckets, texts | {""} if backend["caption_dropout_probability"] > 0 else texts)


def _draw(run: DryRun, backend: Table, buckets: sources.Buckets, encoded: Collection[str]) -> None:
    batch_size, passes = backend["train_batch_size"], backend["repeats"] + 1
    run.items = [item for items in buckets.values() for item in items]
    run.samples = sum(item.repeats for item in run.items)
    totals = [sum(item.repeats for item in items) for items in buckets.values()]
    run.steps = sum(run.trainer.batches(total, batch_size) for total in totals)
    if (drawn := passes * sum(math.ceil(total / passes / batch_size) for total in totals)) != run.steps:
        counts = f"SimpleTuner counts {run.steps:,} batches for {backend['dir']}, and goes by that."
        run.notes.append(f"{counts} It fills up a bucket's last batch at each repeat, so an epoch has {drawn:,}.")
    wanted = Kind.VIDEO if backend["dataset_type"] == "video" else Kind.IMAGE
    for item in run.items:
        captions.check_drawn(run, backend, item.path, encoded)
        if (kind := run.uses[item.path].file.kind) != wanted:
            noun, other = ("a video", "images") if kind == Kind.VIDEO else ("an image", "videos")
            message = f"It is {noun} in a dataset of {other}. SimpleTuner fails to encode it, and stops at its batch."
            run.report(STRAY_FILE, item.path, message, "Move it to a dataset of its own kind.")
    if not all(caches.is_encoded(backend, item.path) for item in run.items):
        message = (
            "SimpleTuner fails to encode some files here, because this path is relative, and stops at their batch."
        )
        run.report(BAD_SETTING, backend["dir"], message, "Write instance_data_dir as an absolute path.")
    if batch_size > 1:
        _check_shapes(run, backend, buckets)


def _check_shapes(run: DryRun, backend: Table, buckets: sources.Buckets) -> None:
    """Two files of one stem have one latent, which is made from either."""
    shapes = defaultdict[str, set[object]](set)
    for item in run.items:
        shapes[caches.latent_of(backend, item.path)].add(_shape(run, backend, item))
    for items in (items for items in buckets.values() if len(items) > 1):
        latents = {caches.latent_of(backend, item.path): item for item in items}
        if len(latents) < 2 or len(set().union(*(shapes[latent] for latent in latents))) < 2:
            continue
        if twin := next((item for latent, item in latents.items() if len(shapes[latent]) > 1), None):
            message = "It shares its latent with a file of the same stem and another shape, which can stop a batch."
            run.report(MIXED_SHAPES, twin.path, message, "Rename one of them.")
        else:
            odd = next(item for item in items if _shape(run, backend, item) != _shape(run, backend, items[0]))
            message = f"It shares batches with {os.path.basename(items[0].path)}, but has another size or length."
            run.report(MIXED_SHAPES, odd.path, message, "Set num_frames for videos, or else use pixel_area or crop.")


def _shape(run: DryRun, backend: Table, item: Item) -> object:
    file, latent_frames = run.uses[item.path].file, 0
    if file.kind == Kind.VIDEO and "min_frames" in backend:
        frames = Motion.of(file).frames
        frames = min(frames, (backend["video"] or {}).get("num_frames", frames))
        latent_frames = (frames - 1) // backend["model"].frames_per_latent
    return item.placed and item.placed.bucket, latent_frames


def _spare(run: DryRun) -> None:
    """Under a setting that dsindex doesn't follow, only a missing folder is sure to stop the trainer."""
    run.is_partial = True
    for number, problem in enumerate(run.problems):
        if problem.kind != EMPTY_DATASET.name or run.folders.is_folder(problem.path):
            run.problems[number] = replace(problem, severity="warning")
    for use in run.uses.values():
        use.is_opened = False
    run.caches = [cache._replace(stops=False) for cache in run.caches]
