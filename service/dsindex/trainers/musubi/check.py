"""Where musubi-tuner would stop, in its caching scripts or in training, and what it would lose without a word."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence

from dsindex.errors import Invalid
from dsindex.formats.captions import as_read_whole

from ..datasets import BAD_LIST, Dataset, Item, Launch, Sources, Verdict, bucket_keys, checks, commonest, stem
from ..datasets.schema import BAD_SETTING
from . import controls, files, plan, video_check
from .buckets import POLICY
from .cache_check import CacheFolder
from .files import Source

_LAYERED, _KONTEXT = "qil", "fk"


def verdict_on(datasets: Sequence[Dataset], sources: Sources, launch: Launch) -> Verdict:
    cache_dirs = [dataset.cache_dir or "" for dataset in datasets]
    cached = [] if launch.model else [each for dir in cache_dirs for each in files.architectures_in(dir, sources)]
    architecture, verdict = launch.model or commonest(cached), Verdict(has_several_models=len(set(cached)) > 1)
    if verdict.has_several_models:
        message = f"There are caches for several models, and only {architecture}'s were checked in full."
        verdict.warn(cache_dirs[0], "not_checked", message, "Give --model.")
    subsets = [dataset.subsets[0] for dataset in datasets]
    dirs = (*cache_dirs, *(dir for subset in subsets for dir in (subset.image_dir, subset.control_dir)))
    used = {os.path.abspath(dir) for dir in dirs if dir}
    for dataset in datasets:
        try:
            _check(dataset, used, sources, architecture, verdict)
        except Invalid as error:
            verdict.fail(dataset.subsets[0].source, BAD_SETTING, str(error), "Change it in the file.")
    return verdict


def _check(dataset: Dataset, used: Collection[str], sources: Sources, arch: str | None, verdict: Verdict) -> None:
    subset, found = dataset.subsets[0], files.sources_of(dataset, sources)
    if not subset.list_file:
        verdict.problems += checks.passed_over(subset.source, files.extensions_of(dataset), used, sources)
    elif not found:
        verdict.warn(subset.list_file, checks.EMPTY, "It lists nothing.", "Make the list again.")
    captions = {source.path: _caption(dataset, source, sources, verdict) for source in found}
    _check_stems(found, verdict)
    expected = (video_check.check if dataset.is_video else _check_images)(dataset, found, sources, arch, verdict)
    CacheFolder(dataset, sources, arch, verdict, captions).check(expected)


def _caption(dataset: Dataset, source: Source, sources: Sources, verdict: Verdict) -> str | None:
    subset, extension = dataset.subsets[0], dataset.subsets[0].caption_extension
    if source.record:
        if not isinstance(caption := source.record.fields.get("caption"), str):
            verdict.fail(subset.source, BAD_LIST, f"{source.record.where} has no `caption`.", "Add it, as a text.")
            return None
        if not caption.strip():
            verdict.warn(subset.source, "empty_caption", f"{source.record.where} has an empty caption.", "Write it.")
        return caption
    path = os.path.splitext(source.path)[0] + (extension or "")
    if not extension or not (extension.startswith(".") or sources.entry(path)):
        fault = f"has caption_extension = {extension!r}, with no dot" if extension else "has no caption_extension"
        message = f"Its dataset {fault}, so caching stops at the first caption."
        verdict.fail(subset.source, BAD_SETTING, message, 'Set caption_extension = ".txt".')
    elif dataset.is_video and not sources.entry(path):
        remedy = "Write one beside it: musubi-tuner's caching stops at a video without."
        verdict.fail(source.path, "uncaptioned_video", f"It has no {extension} caption.", remedy)
    elif (content := checks.open_caption(path, sources, verdict, minds=())) is not None:
        return as_read_whole(content)
    return None


def _check_stems(found: Sequence[Source], verdict: Verdict) -> None:
    by_stem: dict[str, dict[str, None]] = defaultdict(dict)
    for path, _ in found:
        by_stem[stem(path)][path] = None
    for first, *others in by_stem.values():
        for path, twin in ((first, others[0]), *((other, first) for other in others)) if others else ():
            message = f"It has the same stem as {twin}, so they share caches, and one of them may never train."
            verdict.warn(path, "shared_stem", message, "Rename one of them, or remove the duplicate.")


def _check_images(
    dataset: Dataset, found: Sequence[Source], sources: Sources, architecture: str | None, verdict: Verdict
) -> dict[str, Item]:
    """Returns what caching would make, by the latent's name."""
    subset, layers = dataset.subsets[0], controls.targets(dataset, found, sources)
    paired = controls.of_images(dataset, found, sources, architecture)
    sizes = {}
    for path, _ in found:
        if size := checks.open_image(path, sources, verdict):
            sizes[path] = size
        for layer in layers.get(path, ()):
            checks.open_image(layer, sources, verdict)
        for control in paired.get(path, ()):
            size = checks.open_image(control, sources, verdict)
            if size and min(controls.resized(dataset, size, architecture) or size) <= 0:
                message = f"At {size}, the trainer finds no size to give it."
                verdict.fail(control, "no_bucket", message, "Enlarge it, or raise control_resolution.")
        if architecture == _LAYERED:
            verdict.keeps_alpha.update([path, *layers.get(path, ())])
            for layer in filter(sources.lacks_alpha, layers.get(path, ())):
                verdict.fail(layer, "missing_layer", "This layer has no alpha channel.", "Save it as RGBA.")
            if not layers.get(path):
                remedy = "Set multiple_target = true, and name its layers like a_1.png."
                verdict.fail(path, "missing_layer", f"It has no layers, which {_LAYERED} needs.", remedy)
    if architecture == _KONTEXT and found and not paired:
        message = f"Its images have no controls, which {_KONTEXT} needs."
        verdict.fail(subset.source, controls.MISSING, message, "Set control_directory, or control_path in a list.")
    if architecture is None and paired and not all(paired.values()) and subset.list_file:
        message = "Only some of its images have a control, which stops all but a few models."
        verdict.warn(subset.list_file, "not_checked", message, "Give --model.")
    if not subset.list_file and subset.caption_extension:
        listed = sources.listed(subset.source, files.IMAGE_EXTENSIONS)
        bare = [path for path in listed if path not in verdict.taken]
        effect = "musubi-tuner leaves the image out"
        verdict.problems += checks.uncaptioned(subset.source, bare, len(listed), subset.caption_extension, effect)
    bucketing = bucket_keys.bucketing_of(POLICY, plan.policy_for(dataset, architecture))
    verdict.problems += checks.badly_placed(sizes, bucketing)
    return plan.uncached_images(dataset, found, sources, architecture)
