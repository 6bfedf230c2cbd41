"""The files that musubi-tuner finds for a dataset: its sources, and its latents."""

import os
from typing import NamedTuple

from dsindex.catalogue import BAD_LIST_FILE, EMPTY_DATASET, STRAY_FILE
from dsindex.formats import video
from dsindex.formats.caches.names import Latent, as_clip, as_latent
from dsindex.model import Kind
from dsindex.names import stem_of
from dsindex.wording import counted

from ..base import CacheLayout, Dataset, DryRun, Subset
from ..kohya.files import commonest, note_empty
from ..list_file import Record
from .buckets import STEPS
from .dataset_file import LATEST

IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".avif")
EXTENSIONS = {Kind.IMAGE: IMAGE_EXTENSIONS, Kind.VIDEO: tuple(f".{extension}" for extension in video.EXTENSIONS)}
# Pixels to a latent cell. Those of k5 and i4 are not known.
STRIDES = (
    dict.fromkeys(("hv", "wan", "fp", "fk", "qi", "qie", "qil", "zi", "kr2"), 8)
    | dict.fromkeys(("hv15", "f2d", "f2k4b", "f2k9b"), 16)
    | {"ho1": 32}
)
CACHES = CacheLayout(".safetensors", tuple(STEPS), caption_key="caption1", is_the_dataset=True)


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


def is_of_videos(dataset: Dataset) -> bool:
    return dataset.kinds == (Kind.VIDEO,)


def is_old(run: DryRun) -> bool:
    """Whether it is known to be before 0.3.5, which changed how videos are found and cached."""
    return (run.options.version or LATEST) < LATEST


def sources_of(run: DryRun) -> list[Source]:
    if list_file := run.dataset.subsets[0].list_file:
        return _listed(run, list_file, "video_path" if is_of_videos(run.dataset) else "image_path")
    return [Source(path) for subset in run.dataset.subsets for path in _in_folder(run, subset)]


def _in_folder(run: DryRun, subset: Subset) -> list[str]:
    is_video, paths = is_of_videos(run.dataset), list(run.list_sources(subset, *run.dataset.kinds))
    if not paths:
        note_empty(run, subset.source, "videos" if is_video else "images")
    if not paths and not run.dataset.is_plain:
        _name_wrong_key(run, subset, is_video)
    if not subset.caption_extension:
        return paths
    # musubi's own test, by which an ending with two dots finds no caption.
    ending = os.path.normcase(subset.caption_extension)
    captioned = {stem_of(name) for name in run.folders.names(subset.source) if os.path.normcase(name).endswith(ending)}
    kept = [path for path in paths if stem_of(path) in captioned]
    run.uncaptioned |= set(paths).difference(kept)
    if dropped := len(paths) - len(kept):
        verb, noun = ("stops at", "video") if is_video else ("skips", "image")
        run.notes.append(
            f"In {subset.source}, musubi {verb} {counted(dropped, noun)} with no {subset.caption_extension} caption."
        )
    may_be_listed = run.dataset.is_plain and not kept  # A folder with no caption at all may have them in a list.
    return paths if is_video or may_be_listed else kept


def _name_wrong_key(run: DryRun, subset: Subset, is_video: bool) -> None:
    given, other = ("video", Kind.IMAGE) if is_video else ("image", Kind.VIDEO)
    if run.folders.ending_in(subset.source, EXTENSIONS[other]):
        wanted = other.name.lower()
        message = f"It holds only {wanted}s, but it is given as {given}_directory."
        run.report(EMPTY_DATASET, subset.source, message, f"Write {wanted}_directory instead.")


def _listed(run: DryRun, list_file: str, key: str) -> list[Source]:
    found, is_lenient = [], is_of_videos(run.dataset) and not is_old(run)
    for record in run.records(list_file, by_line=True, skips_blanks=is_lenient):
        path = record.fields.get(key, record.fields.get("image_path_0") if key == "image_path" else None)
        if is_path(path):
            found.append(Source(located(run, str(path)), record))
        else:
            run.report(BAD_LIST_FILE, list_file, f"{record.where} has no `{key}`.", "Add it.")
    return found


def located(run: DryRun, path: str) -> str:
    """A path in a list of videos that leads nowhere from the working directory may start at the list's folder."""
    if is_old(run) or not is_of_videos(run.dataset) or os.path.exists(path):
        return path
    beside = os.path.join(os.path.dirname(run.dataset.subsets[0].source), path)
    return beside if run.folders.exists(beside) else path


def is_path(value: object) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value


def architectures_in(run: DryRun) -> list[str]:
    """One for each file in its cache folder that is named like a latent."""
    paths = run.folders.ending_in(run.dataset.cache_dir or "", [CACHES.extension])
    endings = (stem_of(path).rpartition("_") for path in paths)
    return [model for rest, _, model in endings if model in STEPS and as_latent(f"{rest}{CACHES.extension}")]


def architecture_of(run: DryRun) -> str | None:
    """By default, the one with most latents."""
    found = [] if run.options.model else architectures_in(run)
    if len(set(found)) > 1:
        run.notes.append(
            f"{run.dataset.cache_dir} has caches for several models. This is for {commonest(found)}; "
            "choose another with --architecture."
        )
    return run.options.model or commonest(found)


def text_cache(run: DryRun, source_stem: str) -> str:
    return os.path.join(run.dataset.cache_dir or "", source_stem + CACHES.text_ending(run.model or ""))


def cached(run: DryRun) -> list[Cached]:
    dataset, is_video, found = run.dataset, is_of_videos(run.dataset), []
    endings = [f"_{run.model}{CACHES.extension}"] if run.model else []
    for path in run.folders.ending_in(dataset.cache_dir or "", endings):
        latent = as_latent(os.path.basename(path))
        clip = as_clip(latent.stem) if latent and is_video else None
        if latent and latent.model == run.model and (clip or not is_video):
            source_stem, frames = clip or (latent.stem, 0)
            found.append(
                Cached(path, latent, source_stem, frames, bool(run.folders.file(text_cache(run, source_stem))))
            )
        elif not (latent and is_video and dataset.is_plain):  # That is the latent of an image beside the videos.
            message = "The trainer takes it for a latent, and can't read its name. The caching script would delete it."
            run.report(STRAY_FILE, path, message, "Move it out of the cache folder.")
    return found
