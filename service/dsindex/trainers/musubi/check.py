"""Follow musubi-tuner through its caching scripts and into training."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dsindex.catalogue import (
    BAD_LIST_FILE,
    BAD_SETTING,
    EMPTY_CAPTION,
    EMPTY_DATASET,
    MISSING_CONTROL,
    NO_BUCKET,
    NOT_CHECKED,
    SHARED_STEM,
)
from dsindex.errors import Invalid
from dsindex.model import Kind, Trait
from dsindex.names import stem_of

from ..base import DryRun, Item
from ..kohya import bucket_keys
from ..kohya.files import commonest
from . import cache_check, controls, files, plan, video_check
from .buckets import POLICY
from .files import Source

_LAYERED, _KONTEXT = "qil", "fk"
_MOST_TOKENS = {"wan": 512, _KONTEXT: 512}


def dry_run(runs: Sequence[DryRun]) -> None:
    given = runs[0].options.model
    cached = [] if given else [each for run in runs for each in files.architectures_in(run)]
    model = given or commonest(cached)
    for run in runs:
        run.model, run.has_several_models = model, len(set(cached)) > 1
        run.most_tokens = _MOST_TOKENS.get(model or "")
        try:
            run.bucketing = run.bucketing or bucket_keys.bucketing_of(POLICY, plan.policy_of(run))
            for kind in run.dataset.kinds:  # A plain folder may hold both, which a file would make two datasets of.
                part = replace(run, dataset=run.dataset._replace(kinds=(kind,)), samples=0)
                _follow(part)
                run.samples += part.samples
        except Invalid as error:
            run.report(BAD_SETTING, run.dataset.subsets[0].source, str(error))


def _follow(run: DryRun) -> None:
    list_file, found = run.dataset.subsets[0].list_file, files.sources_of(run)
    if list_file and not found:
        run.report(EMPTY_DATASET, list_file, "It lists nothing.", "Make the list again.")
    for source in found:
        run.take(source.path, *run.dataset.kinds).is_source = True
        _open_caption(run, source)
    _name_twins(run, found)
    expected = (video_check.open_all if files.is_of_videos(run.dataset) else _open_images)(run, found)
    cache_check.open_all(run, found, expected)


def _open_caption(run: DryRun, source: Source) -> None:
    subset, use = run.dataset.subsets[0], run.uses[source.path]
    if source.record:
        if not isinstance(caption := source.record.fields.get("caption"), str):
            run.report(BAD_LIST_FILE, subset.source, f"{source.record.where} has no `caption`.", "Add it, as a text.")
            return
        if not caption.strip():
            run.report(EMPTY_CAPTION, subset.source, f"{source.record.where} has an empty caption.", "Write it.")
        use.listed_caption = caption
        return
    extension = subset.caption_extension or ""
    path = os.path.splitext(source.path)[0] + extension
    if not extension or not (extension.startswith(".") or run.folders.file(path)):
        fault = f"has caption_extension = {extension!r}, with no dot" if extension else "has no caption_extension"
        message = f"Its dataset {fault}, so caching stops at the first caption."
        run.report(BAD_SETTING, subset.source, message, 'Set caption_extension = ".txt".')
    elif run.folders.file(path) or source.path not in run.uncaptioned:
        run.uncaptioned.discard(source.path)
        use.caption_path = path
        run.open(path, Kind.CAPTION)


def _name_twins(run: DryRun, found: Sequence[Source]) -> None:
    """Those in different folders. They share caches too, since those are named by the stem alone."""
    by_stem: dict[str, dict[str, str]] = defaultdict(dict)
    for path, _ in found:
        by_stem[stem_of(path)][os.path.dirname(path)] = path
    for first, *others in (by_folder.values() for by_folder in by_stem.values()):
        for path, twin in ((first, others[0]), *((other, first) for other in others)) if others else ():
            message = f"It has the same stem as {twin}, so they share caches, and one of them may never train."
            run.report(SHARED_STEM, path, message)


def _open_images(run: DryRun, found: Sequence[Source]) -> dict[str, Item]:
    """Returns what caching would make, by the latent's name."""
    subset, layers, paired = run.dataset.subsets[0], controls.targets(run, found), controls.of_images(run, found)
    for path, _ in found:
        run.uses[path].pixel_size = run.open(path).pixel_size
        _open_layers(run, path, layers.get(path, []))
        run.pair(path, *(others := [*layers.get(path, ()), *paired.get(path, ())]))
        run.uses[path].made_with = list(map(run.open, others))
        for control in paired.get(path, ()):
            size = run.open(control).pixel_size
            if size and min(controls.resized(run, size) or size) <= 0:
                message = f"At {size}, the trainer finds no size to give it."
                run.report(NO_BUCKET, control, message, "Enlarge it, or raise control_resolution.")
    if run.model == _KONTEXT and found and not (paired or run.dataset.is_plain):
        message = f"Its images have no controls, which {_KONTEXT} needs."
        run.report(MISSING_CONTROL, subset.source, message, "Set control_directory, or control_path in a list.")
    if run.model is None and paired and not all(paired.values()) and subset.list_file:
        message = "Only some of its images have a control, which stops all but a few models."
        run.report(NOT_CHECKED, subset.list_file, message, "Give --model.")
    return plan.uncached_images(run, found)


def _open_layers(run: DryRun, image: str, layers: Sequence[str]) -> None:
    opened = {path: run.open(path) for path in layers}
    run.uncaptioned -= set(layers)
    if run.model != _LAYERED:
        return
    for path in (image, *layers):
        run.uses[path].keeps_alpha = True
    for path, file in opened.items():
        if file.pixel_size and file.traits is not None and not file.traits & Trait.ALPHA:
            run.report(controls.MISSING_LAYER, path, "This layer has no alpha channel.", "Save it as RGBA.")
    if not (layers or run.dataset.is_plain):
        remedy = "Set multiple_target = true, and name its layers like a_1.png."
        run.report(controls.MISSING_LAYER, image, f"It has no layers, which {_LAYERED} needs.", remedy)
