"""The files that musubi-tuner finds for a dataset: its sources, and its latents."""

import os
from typing import NamedTuple

from dsindex.formats import video
from dsindex.formats.caches.names import Latent, as_clip, as_latent
from dsindex.wording import counted

from ..base import CacheLayout
from ..datasets import BAD_LIST, Dataset, Record, Sources, commonest, stem
from .buckets import STEPS

IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".avif")
VIDEO_EXTENSIONS = tuple(f".{extension}" for extension in video.EXTENSIONS)
# Pixels to a latent cell. Those of k5 and i4 are not known.
STRIDES = (
    dict.fromkeys(("hv", "wan", "fp", "fk", "qi", "qie", "qil", "zi", "kr2"), 8)
    | dict.fromkeys(("hv15", "f2d", "f2k4b", "f2k9b"), 16)
    | {"ho1": 32}
)
CACHES = CacheLayout(".safetensors", tuple(STEPS), {"qi": STRIDES["qi"]}, "latents_1x{cells}_*", is_the_dataset=True)


class Source(NamedTuple):
    """An image or video. `record` is its line in a list."""

    path: str
    record: Record | None = None


class Cached(NamedTuple):
    """A latent. `stem` is its source's, and `frames` is 0 for an image's."""

    path: str
    latent: Latent
    stem: str
    frames: int
    has_text: bool


def extensions_of(dataset: Dataset) -> tuple[str, ...]:
    return VIDEO_EXTENSIONS if dataset.is_video else IMAGE_EXTENSIONS


def sources_of(dataset: Dataset, sources: Sources) -> list[Source]:
    subset = dataset.subsets[0]
    if subset.list_file:
        return _listed(subset.list_file, "video_path" if dataset.is_video else "image_path", sources)
    paths = sources.listed(subset.source, extensions_of(dataset))
    if not paths:
        sources.note_empty(subset.source, "videos" if dataset.is_video else "images")
    if subset.caption_extension is None:
        return list(map(Source, paths))
    # musubi's own test, by which an ending with two dots finds no caption.
    ending = os.path.normcase(subset.caption_extension)
    captioned = {stem(name) for name in sources.folder(subset.source) if os.path.normcase(name).endswith(ending)}
    kept = [path for path in paths if stem(path) in captioned]
    if dropped := len(paths) - len(kept):
        verb, noun = ("stops at", "video") if dataset.is_video else ("skips", "image")
        sources.notes.append(
            f"In {subset.source}, musubi {verb} {counted(dropped, noun)} with no {subset.caption_extension} caption."
        )
    return list(map(Source, paths if dataset.is_video else kept))


def _listed(list_file: str, key: str, sources: Sources) -> list[Source]:
    found = []
    for record in sources.records(list_file, by_line=True):
        path = record.fields.get(key, record.fields.get("image_path_0") if key == "image_path" else None)
        if is_path(path):
            found.append(Source(str(path), record))
        else:
            sources.stop(list_file, BAD_LIST, f"{record.where} has no `{key}`.", "Add it.")
    return found


def is_path(value: object) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value


def architectures_in(cache_dir: str, sources: Sources) -> list[str]:
    """One for each file that is named like a latent."""
    endings = (stem(path).rpartition("_") for path in sources.listed(cache_dir, [CACHES.extension]))
    return [model for rest, _, model in endings if model in STEPS and as_latent(f"{rest}{CACHES.extension}")]


def architecture_of(dataset: Dataset, sources: Sources, given: str | None) -> str | None:
    """By default, the one with most latents."""
    found = [] if given else architectures_in(dataset.cache_dir or "", sources)
    if len(set(found)) > 1:
        sources.notes.append(
            f"{dataset.cache_dir} has caches for several models. This is for {commonest(found)}; "
            "choose another with --architecture."
        )
    return given or commonest(found)


def text_cache(dataset: Dataset, source_stem: str, architecture: str) -> str:
    return os.path.join(dataset.cache_dir or "", source_stem + CACHES.text_ending(architecture))


def cached(dataset: Dataset, sources: Sources, architecture: str | None) -> list[Cached]:
    found = []
    for path in sources.listed(dataset.cache_dir or "", [f"_{architecture}{CACHES.extension}"]) if architecture else ():
        latent = as_latent(os.path.basename(path))
        clip = as_clip(latent.stem) if latent and dataset.is_video else None
        if not latent or latent.model != architecture or (dataset.is_video and not clip):
            message = "The trainer takes it for a latent, and can't read its name. The caching script would delete it."
            sources.stop(path, "stray_file", message, "Move it out of the cache folder.")
            continue
        source_stem, frames = clip or (latent.stem, 0)
        has_text = sources.entry(text_cache(dataset, source_stem, latent.model)) is not None
        found.append(Cached(path, latent, source_stem, frames, has_text))
    return found
