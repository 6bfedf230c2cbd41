"""The one judge of caches: which are broken, left over, out of date or still to be made.

It also says which `dsindex clean` takes. What rests on these settings being the only ones, or on our model of the
trainer, is merely unused.
"""

import os
from collections.abc import Iterator
from dataclasses import replace

from dsindex.catalogue import (
    CACHE_AGAIN,
    CORRUPT_CACHE,
    REMOVE,
    START_AGAIN,
    UNFIT_CACHE,
    Problem,
    ProblemKind,
    ProblemScope,
)
from dsindex.formats.captions import text_of
from dsindex.model import File, Kind, State, may_be_a_source
from dsindex.names import stem_of
from dsindex.sidecars import Located
from dsindex.trainers.base import Cache
from dsindex.trainers.registry import layout_of, maker_of

from ..rule import Case, Context, rule
from .files import unreadable

ORPHAN_CACHE = ProblemKind("orphan_cache", "warning", REMOVE, ProblemScope.CACHES)
STALE_CACHE = ProblemKind("stale_cache", "warning", CACHE_AGAIN, ProblemScope.CACHES)
MISSING_CACHE = ProblemKind("missing_cache", "warning", "Run the trainer's caching step on it.", ProblemScope.CACHES)


def is_in_question(cache: Located, context: Context) -> bool:
    """A run is about its trainer's caches alone, and only the model's if the user has named that."""
    if not (run := context.run) or cache.path in context.uses:
        return True
    is_the_models = not run.options.model or (cache.parsed and cache.parsed.model in (run.options.model, ""))
    return bool(run.trainer.caches and cache.file.name.endswith(run.trainer.caches.extension) and is_the_models)


@rule(CORRUPT_CACHE, Kind.CACHE)
def corrupt(case: Case) -> Problem | None:
    if not (problem := unreadable(CORRUPT_CACHE, case.path, case.file)) or case.file.state != State.BAD:
        return problem
    if case.use or (case.located.parsed and case.located.parsed.role != "other"):
        return CORRUPT_CACHE.to_clean(case.path, problem.message, "proved")
    return CORRUPT_CACHE.at(case.path, problem.message, "Replace it with a good copy, or delete it.")


@rule(ORPHAN_CACHE, Kind.CACHE)
def orphan(case: Case) -> Problem | None:
    context, name, maker = case.context, case.located.parsed, maker_of(case.file.name)
    if not (name and maker and maker.caches) or name.stem in context.sources:
        return None
    if case.use and not maker.caches.is_the_dataset:  # The trainer takes it for some image.
        return None
    is_trained = maker.caches.is_the_dataset and name.role != "text"
    effect = f" {maker.title} trains on it all the same." * is_trained
    if not (case.group.images or _has_unread_source(case)) and (noun := _lost_source(case)):
        is_proved = not context.is_apart and (context.has_images or context.has_videos)
        message = f"There is no {noun} with the stem {name.stem}.{effect}"
        return ORPHAN_CACHE.to_clean(case.path, message, "proved" if is_proved else "unused")
    is_the_runs = context.run and maker.caches.is_the_dataset and name.model == context.run.model
    if is_the_runs and name.role != "other":
        return ORPHAN_CACHE.to_clean(
            case.path, f"The dataset takes nothing with the stem {name.stem}.{effect}", "unused"
        )
    return None


def _has_unread_source(case: Case) -> bool:
    return any(may_be_a_source(other.file, case.context.caption_ending) for other in case.group.others)


def _lost_source(case: Case) -> str | None:
    """Whether it is an image or a video that is gone, for a cache with no image of its stem."""
    file, name, group, context = case.file, case.located.parsed, case.group, case.context
    if file.state >= State.BAD or not name or not (layout := layout_of(file.name)):
        return None
    has_video = group.videos or any(other.file.kind == Kind.FOLDER for other in group.others)  # which may hold frames
    if any(cache.parsed and cache.parsed.role == "video" for cache in group.caches) and name.role != "latent":
        return "video" if not has_video and context.has_videos and name.model in layout.models else None
    if not layout.is_the_dataset:
        return "image" if name.role != "other" or layout.latent_marks <= set(file.key_names) else None
    if (has_video and name.role != "latent") or name.model not in layout.models:
        return None
    if context.has_images:
        return "image"
    return "video" if name.role == "text" and context.has_videos else None


@rule(STALE_CACHE, Kind.CACHE)
def stale(case: Case) -> Problem | None:
    name = case.located.parsed
    if name and case.file.state < State.BAD:
        if name.role == "text":
            return _stale_text(case, name.stem)
        sources = {"latent": case.group.images, "video": case.group.videos}.get(name.role, [])
        if problem := _stale_latent(case, [source.file for source in sources]):
            return problem
        others = (file for use in case.context.sources.get(name.stem, ()) for file in use.made_with)
        if sources and (problem := next(filter(None, (_if_changed(case, [file]) for file in others)), None)):
            return problem
    if not (name and case.use and case.use.is_left_over):
        return None
    fault = "Its video now gives no such clip." if name.role == "video" else "Its image now has another size."
    return STALE_CACHE.to_clean(case.path, fault, "unused")


def _stale_text(case: Case, stem: str) -> Problem | None:
    context, layout, texts = case.context, layout_of(case.file.name), dict[str, str | None]()
    if context.run:
        sources = context.sources.get(stem, [])
        captions = [context.run.folders.read(use.caption_path, Kind.CAPTION) for use in sources if use.caption_path]
        texts = {use.file.name: use.listed_caption for use in sources if use.listed_caption is not None}
    else:
        has_source = case.group.images or case.group.videos
        captions = [each.file for each in case.group.captions(context.caption_ending) if has_source]
    texts |= {each.name: None if each.content is None else text_of(each.content, keep_mark=True) for each in captions}
    encoded = case.file.metadata.get(layout.caption_key) if layout and layout.caption_key else None
    if not (isinstance(encoded, str) and texts) or None in texts.values():
        return _if_changed(case, captions)
    message = f"It was made from another text than {next(iter(texts))} has now."
    return None if encoded in texts.values() else STALE_CACHE.to_clean(case.path, message, "proved")


def _stale_latent(case: Case, sources: list[File]) -> Problem | None:
    size = case.located.parsed and case.located.parsed.pixel_size
    if size and sources and all(image.pixel_size for image in sources):
        if not (named_for := [image for image in sources if is_named_for(case.located, image)]):
            message = f"It is named for {size}, but {sources[0].name} is {sources[0].pixel_size}."
            return STALE_CACHE.to_clean(case.path, message, "unused" if _may_be_anothers(case, sources) else "proved")
        sources = named_for
    return _if_changed(case, sources)


def _if_changed(case: Case, sources: list[File]) -> Problem | None:
    if not sources or case.file.mtime_ns is None or not all(_has_changed_since(each, case.file) for each in sources):
        return None
    message = f"{sources[0].name} has changed since it was made, and the trainer would use it all the same."
    return STALE_CACHE.to_clean(case.path, message, "proved")


def is_named_for(cache: Located, image: File) -> bool:
    size, layout = image.pixel_size, layout_of(cache.file.name)
    if not (size and cache.parsed):
        return False
    return cache.parsed.pixel_size in (size, layout.misread(size) if layout and image.extended else size)


def _may_be_anothers(case: Case, images: list[File]) -> bool:
    """Whether a latent of another size than these images may be that of a namesake that we don't see."""
    if _has_unread_source(case):
        return True
    if not case.context.is_apart:
        return False
    if case.file.mtime_ns is None or not all(_has_changed_since(image, case.file) for image in images):
        return True
    was_seen_to_change = all(image.changed_ns for image in images)
    return not was_seen_to_change and any(is_named_for(cache, image) for cache in case.group.caches for image in images)


def _has_changed_since(source: File, cache: File) -> bool:
    """Files that were put in place together, as from a backup, go by when they were written."""
    written_ns = min(source.mtime_ns or 0, source.content_time_ns)
    return written_ns > (cache.mtime_ns or 0) or source.content_time_ns > cache.content_time_ns


def of_trainer(cache: Cache, has_sources: bool = True) -> Problem | None:
    """For one that its trainer's package describes. Without `has_sources`, they may all have been moved elsewhere."""
    path, file = cache.path, cache.file
    if damaged := unreadable(CORRUPT_CACHE, path, file):
        stops = cache.stops and cache.is_used is not False and not cache.lost
        if file.state != State.BAD:
            return CORRUPT_CACHE.at(path, damaged.message, damaged.remedy, stops=stops)
        return replace(CORRUPT_CACHE.to_clean(path, damaged.message, "proved", stops=stops), remedy=START_AGAIN)
    if cache.lost:
        return ORPHAN_CACHE.to_clean(path, cache.lost, "proved" if has_sources and not cache.is_apart else "unused")
    changed = (each.name for each in cache.sources if file.mtime_ns is not None and _has_changed_since(each, file))
    fault = cache.outdated or next((f"{name} has changed since it was made." for name in changed), "")
    if not fault:
        return None
    effect = " That stops the trainer." if cache.is_short else " The trainer would use it all the same."
    message = fault + effect if cache.is_used else fault
    return replace(STALE_CACHE.to_clean(path, message, "proved", stops=cache.is_short), remedy=START_AGAIN)


def spare(cache: Cache) -> Problem:
    """For `clean --unused` alone. These trainers keep the caches of other settings on purpose."""
    return UNFIT_CACHE.to_clean(cache.path, "These settings have no use for it.", "unused")


def missing(context: Context) -> Iterator[Problem]:
    """The run's sources whose caches are still to be made."""
    run = context.run
    if not (run and run.model and (layout := run.trainer.caches)):
        return
    needs_text = layout.is_the_dataset or context.has_text_caches
    for path, use in context.uses.items():
        if use.lacks_latents is not None:
            has_text = run.folders.file(os.path.join(context.dir, stem_of(path) + layout.text_ending(run.model)))
            if lacks := [*filter(None, [use.lacks_latents]), *["its text cache"] * (needs_text and not has_text)]:
                yield MISSING_CACHE.at(path, f"It lacks {' and '.join(lacks)} for {run.model}.")
