"""Caches that are broken, left over, out of date or still to be made."""

import json
from fnmatch import fnmatchcase
from functools import lru_cache

from dsindex import remedies
from dsindex.formats.caches.safetensors import encoded_caption
from dsindex.formats.captions import as_read_whole
from dsindex.model import File, Kind, Size, State
from dsindex.sidecars import Located
from dsindex.trainers import layout_of

from ..rule import ON_CACHES, ON_SOURCES_OF_A_RUN, Case, Finding, Run

# What lies beside a source under its stem. Any other such file may be a source that we can't read.
_SIDECARS = "txt caption captions cap tag tags json jsonl yaml yml toml csv xml xmp aae md npy pt pth bak tmp"


def _remedy_of_corrupt(case: Case) -> str:
    is_named_as_a_cache = case.located.parsed and case.located.parsed.role != "other"
    return remedies.CACHE_AGAIN if is_named_as_a_cache else "Replace it with a good copy, or delete it."


ON_CACHES.add_unreadable("corrupt_cache", "cache", _remedy_of_corrupt)


def _has_unread_source(case: Case) -> bool:
    endings = *(f".{extension}" for extension in _SIDECARS.split()), case.context.options.caption_ending or "/"
    others = (other.file for other in case.group.others if other.file.kind not in (Kind.CAPTION, Kind.FOLDER))
    return any(not other.name.lower().endswith(endings) for other in others)


@ON_CACHES.add("orphan_cache", "warning", remedies.REMOVE)
def orphan(case: Case) -> Finding | None:
    if case.group.images or _has_unread_source(case) or not (message := _without_source(case)):
        return None
    context = case.context
    is_proved = not context.is_apart and (context.images_are_known or context.videos_are_known)
    return Finding(message, None if is_proved else remedies.REMOVE_IF_UNUSED)


def _without_source(case: Case) -> str | None:
    (file, _, name), group = case.located, case.group
    if file.state >= State.BAD or not name or not (layout := layout_of(file.name)):
        return None
    has_video = group.videos or any(other.file.kind == Kind.FOLDER for other in group.others)  # which may hold frames
    no_video, no_image = (f"There is no {noun} with the stem {name.stem}." for noun in ("video", "image"))
    if any(cache.parsed and cache.parsed.role == "video" for cache in group.caches) and name.role != "latent":
        return no_video if not has_video and case.context.videos_are_known and name.model in layout.models else None
    if has_video and layout.is_the_dataset and name.role != "latent":
        return None
    if not layout.is_the_dataset:
        return no_image if name.role != "other" or layout.latent_marks <= set(json.loads(file.keys or "[]")) else None
    if name.model not in layout.models:
        return None
    if not case.context.images_are_known:
        return no_video if name.role == "text" and case.context.videos_are_known else None
    return f"{no_image} musubi-tuner trains on it all the same." if name.role == "latent" else no_image


@ON_CACHES.add("stale_cache", "warning", remedies.CACHE_AGAIN)
def stale(case: Case) -> str | Finding | None:
    file, _, name = case.located
    images, videos = case.group.images, case.group.videos
    if not name or file.state >= State.BAD:
        return None
    made_from = {"latent": images, "video": videos, "text": case.captions}.get(name.role, [])
    if not (sources := [source.file for source in made_from]):
        return None
    if name.role == "text" and (encoded := encoded_caption(json.loads(file.content or "{}"))) is not None:
        texts = [as_read_whole(source.content) for source in sources if source.content is not None]
        if len(texts) == len(sources):
            return None if encoded in texts else f"It was made from another text than {sources[0].name} has now."
    if name.pixel_size and all(image.pixel_size for image in sources):
        if not (named_for := [image for image in sources if _is_named_for(case.located, image)]):
            message = f"It is named for {name.pixel_size}, but {sources[0].name} is {sources[0].pixel_size}."
            return Finding(message, remedies.CACHE_AGAIN_IF_UNUSED if _may_be_anothers(case, sources) else None)
        sources = named_for
    if file.mtime_ns is not None and all(_has_changed_since(source, file) for source in sources):
        return f"{sources[0].name} has changed since it was made, and the trainer would use it all the same."
    return None


def _may_be_anothers(case: Case, images: list[File]) -> bool:
    """Whether a latent of another size than these images may be that of a namesake that we don't see."""
    if _has_unread_source(case):
        return True
    if not case.context.is_apart:
        return False
    if not all(_has_changed_since(image, case.located.file) for image in images):
        return True
    was_seen_to_change = all(image.changed_ns for image in images)
    return not was_seen_to_change and any(
        _is_named_for(cache, image) for cache in case.group.caches for image in images
    )


def _has_changed_since(source: File, cache: File) -> bool:
    """Files that were put in place together, as from a backup, go by when they were written."""
    written_ns = min(source.mtime_ns or 0, source.content_time_ns)
    return written_ns > (cache.mtime_ns or 0) or source.content_time_ns > cache.content_time_ns


@ON_SOURCES_OF_A_RUN.add("missing_cache", "warning", "Run the trainer's caching step on it.")
def missing(case: Case) -> str | None:
    run, image = case.context.options.run, case.located.file
    if not (run and image.pixel_size) or (image.kind == Kind.VIDEO and not run.caches.is_the_dataset):
        return None
    caches = [cache for cache in case.group.caches if cache.file.name.endswith(run.caches.extension)]
    needs_text = run.caches.is_the_dataset or case.context.has_text_caches
    has_text = any(cache.file.name == case.group.stem + run.caches.text_ending(run.model) for cache in caches)
    lacks = [_lacking_latent(image, caches, run), "text cache" if needs_text and not has_text else None]
    return f"It has no {' and no '.join(filter(None, lacks))} for {run.model}." if any(lacks) else None


def _is_named_for(cache: Located, image: File) -> bool:
    size, layout = image.pixel_size, layout_of(cache.file.name)
    if not (size and cache.parsed):
        return False
    return cache.parsed.pixel_size in (size, layout.misread(size) if layout and image.extended else size)


def _lacking_latent(image: File, caches: list[Located], run: Run) -> str | None:
    lack = "latent"
    if image.kind == Kind.VIDEO:  # Which clips it should have, only a dataset file tells.
        names = (cache.parsed for cache in caches if cache.parsed)
        return None if any((name.role, name.model) == ("video", run.model) for name in names) else lack
    for cache in caches:
        if not (name := cache.parsed) or name.role != "latent":
            continue
        if run.model in run.caches.legacy_models and not (name.model or name.pixel_size):
            return None
        if name.model == run.model and name.pixel_size and _is_named_for(cache, image):
            stride, bucket = run.caches.strides.get(run.model), _bucket(run, name.pixel_size)
            if not (stride and bucket.width and cache.file.keys):
                return None
            wanted = run.caches.latent_key.format(cells=f"{bucket.height // stride}x{bucket.width // stride}")
            if any(fnmatchcase(key, wanted) for key in json.loads(cache.file.keys)):
                return None
            lack = f"{bucket} latent"
    return lack


@lru_cache(maxsize=4096)
def _bucket(run: Run, size: Size) -> Size:
    return run.bucketing.place_one(size)[0]
