"""Masks, controls and references. Each has the very name of its source, extension and all, in a folder of its own."""

import os
from collections.abc import Collection, Sequence

from dsindex.catalogue import BAD_SETTING, MISSING_CONTROL, MIXED_SHAPES, NO_STEP, NOT_CHECKED

from ..base import DryRun, Item, Subset, Table
from . import backends, caches, captions, sources

_IN_THEIR_SOURCES_BUCKETS = ("mask", "reference_strict")


def follow(run: DryRun, companion: Table, buckets: sources.Buckets, is_drawn: bool) -> None:
    """`buckets` are those of the dataset that it belongs to."""
    if not sources.is_there(run, companion):
        return
    of_sources = dict(run.listed)
    listed = sources.listed(run, Subset(companion["dir"]))
    run.listed = of_sources  # No rule is to take them for sources.
    for path, kind in listed.items():
        run.take(path, kind)
    own = _set_up(run, companion, list(listed), buckets)
    if captions.reads_files(companion) and companion["conditioning_type"] != "mask":
        captions.require(run, listed)
    if backends.has_latents(companion):
        caches.add_to(run, companion, list(listed), own)
    for source in [path for path, use in run.uses.items() if use.is_source]:
        if (path := os.path.join(companion["dir"], os.path.basename(source))) in listed:
            run.pair(source, path)
    for items in buckets.values() if is_drawn else ():
        _check_pairs(run, companion, items, own)


def _set_up(run: DryRun, companion: Table, paths: Sequence[str], buckets: sources.Buckets) -> sources.Buckets:
    """Its own buckets, if it has any."""
    if companion["conditioning_type"] in _IN_THEIR_SOURCES_BUCKETS:
        fullest = max((sum(item.repeats for item in items) for items in buckets.values()), default=0)
        if 0 < fullest < companion["train_batch_size"]:
            message = "No bucket fills a batch of this back end's own size, which stops SimpleTuner."
            run.report(NO_STEP, companion["dir"], message, "Give it the train_batch_size of its dataset.")
        return {}
    if not backends.has_latents(companion):
        message = "SimpleTuner finds no files of the conditioning_type controlnet for this model, and stops."
        run.report(BAD_SETTING, companion["dir"], message, "Set controlnet, or use a `conditioning` block.")
        return {}
    return sources.batched(run, companion, sources.bucketed(run, companion, paths))


def _check_pairs(run: DryRun, companion: Table, items: Sequence[Item], own: sources.Buckets) -> None:
    """A batch in which none has one goes on without, except for a ControlNet."""
    backend = run.dataset.settings
    pairs = {item.path: os.path.join(companion["dir"], os.path.basename(item.path)) for item in items}
    found = [path for path in pairs.values() if path in run.uses and sources.is_readable(run.uses[path].file)]
    stops = bool(backend["controlnet"] or (found and backend["train_batch_size"] > 1))
    for source, path in pairs.items():
        if path not in found:
            effect = "which stops SimpleTuner" if stops else "so it trains without"
            run.report(MISSING_CONTROL, source, f"There is no readable {path}, {effect}.", stops=stops)
        elif os.path.relpath(path, companion["dir"]) != os.path.relpath(source, backend["dir"]):
            message = f"SimpleTuner takes {path} for it, as it looks in no sub-folder, and then stops."
            run.report(MISSING_CONTROL, source, message, "Keep such a dataset in one folder.")
    if captions.reads_files(companion):
        captions.require(run, found)
    _check_latents(run, companion, found, own)


def _check_latents(run: DryRun, companion: Table, paths: Collection[str], own: sources.Buckets) -> None:
    if not (own and companion["model"].encodes_controls):
        return
    ratios = {item.path: ratio for ratio, items in own.items() for item in items}
    if dropped := next((path for path in paths if path not in ratios), None):
        run.report(NOT_CHECKED, dropped, "It is in no bucket of its own back end, so it may get no latent.")
    is_stacked = companion["conditioning_type"] != "reference_loose" and run.dataset.batch_size > 1
    if is_stacked and len({ratios[path] for path in paths if path in ratios}) > 1:
        message = "Its files for one bucket of sources have several shapes, and those can't share a batch."
        run.report(MIXED_SHAPES, companion["dir"], message, "Give each the shape of its source.")
