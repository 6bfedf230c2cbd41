"""Caches that are broken, left over, out of date or still to be made."""

import json
from fnmatch import fnmatchcase
from functools import lru_cache

from dsindex.formats.caches.safetensors import encoded_caption
from dsindex.formats.captions import as_read_whole
from dsindex.formats.video import is_video
from dsindex.model import File, Kind, Size, State
from dsindex.sidecars import Located
from dsindex.trainers import layout_of

from ..rule import ON_CACHES, ON_SOURCES_OF_A_RUN, Case, Run

_ENCODE_AGAIN = "Delete it and run the caching step again."

ON_CACHES.add_unreadable("corrupt_cache", "cache", _ENCODE_AGAIN)


@ON_CACHES.add("orphan_cache", "warning", "Delete it, or bring its source back.")
def orphan(case: Case) -> str | None:
    (file, _, name), group = case.located, case.group
    if file.state >= State.BAD or not name or not (layout := layout_of(file.name)):
        return None
    # A folder may hold a video's frames. In an index whose drive is away, a video may be of no known kind yet.
    others = (other.file for other in group.others)
    has_video = group.videos or any(other.kind == Kind.FOLDER or is_video(other.name) for other in others)
    if any(cache.parsed and cache.parsed.role == "video" for cache in group.caches) and name.role != "latent":
        if has_video or not case.context.videos_are_known or (group.images and name.role != "video"):
            return None
        return f"There is no video with the stem {name.stem}." if name.model in layout.models else None
    if group.images or (has_video and layout.is_the_dataset and name.role != "latent"):
        return None
    message = f"There is no image with the stem {name.stem}."
    if not layout.is_the_dataset:
        return message if name.role != "other" or layout.latent_marks <= set(json.loads(file.keys or "[]")) else None
    if name.model not in layout.models:
        return None
    if not case.context.images_are_known:
        return (
            f"There is no video with the stem {name.stem}."
            if name.role == "text" and case.context.videos_are_known
            else None
        )
    return f"{message} musubi-tuner trains on it all the same." if name.role == "latent" else message


@ON_CACHES.add("stale_cache", "warning", _ENCODE_AGAIN)
def stale(case: Case) -> str | None:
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
        first, sources = sources[0], [image for image in sources if _is_named_for(case.located, image)]
        if not sources:
            return f"It is named for {name.pixel_size}, but {first.name} is {first.pixel_size}."
    if file.mtime_ns is not None and all(_has_changed_since(source, file) for source in sources):
        return f"{sources[0].name} has changed since it was made, and the trainer would use it all the same."
    return None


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
