"""What musubi-tuner trains on: the latents in its cache folder or, before any exist, what it will cache."""

import glob
import os
import re

from dsindex.formats.caches.names import Latent, as_clip, as_latent
from dsindex.model import Invalid, counted

from ..base import CacheLayout, Dataset, Item, Sources, Training, commonest
from .buckets import STEPS

EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".avif")
CACHES = CacheLayout(".safetensors", tuple(STEPS), {"qi": 8}, "latents_1x{cells}_*", is_the_dataset=True)
_DTYPE = re.compile(r"_(b?float|u?int|bool)[a-z0-9_]*$")


def training(dataset: Dataset, sources: Sources, architecture: str | None) -> Training:
    cache_dir = dataset.cache_dir or ""
    if "[" in cache_dir and glob.has_magic(cache_dir):
        raise Invalid(f"musubi finds no caches in {cache_dir}, because of the [ ] in it. Rename the folder.")
    names = (name for name in sources.folder(cache_dir, "cache") if name.endswith(CACHES.extension))
    latents = [latent for latent in map(as_latent, names) if latent]
    architectures = [latent.model for latent in latents if latent.model in STEPS]
    if architecture is None:
        architecture = commonest(architectures)
        if len(set(architectures)) > 1:
            sources.notes.append(
                f"{cache_dir} has caches for several models. This plan is for {architecture}; "
                "choose another with --architecture."
            )
    policy = dataset.policy.copy()
    if architecture:
        policy["architecture"] = architecture
    if dataset.subsets[0].repeats < 1:
        return Training([], policy)
    if latents := [latent for latent in latents if latent.model == architecture]:
        return Training(_cached(dataset, cache_dir, latents, sources), policy)
    if dataset.is_video:
        sources.notes.append(f"{cache_dir} has no latents yet, so its videos are not counted.")
        return Training([], policy)
    if dataset.has_controls:
        sources.notes.append("Control images may split these buckets. Plan again after caching.")
    # Images with the same stem and size share a latent, and train as one.
    paths = {(_stem(path), sources.header(path).pixel_size): path for path in _source_images(dataset, sources)}
    return Training([Item(path, size, dataset.subsets[0].repeats) for (_, size), path in paths.items()], policy)


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _source_images(dataset: Dataset, sources: Sources) -> list[str]:
    subset = dataset.subsets[0]
    if subset.list_file:
        return list(sources.read_list(subset.list_file, by_line=True))
    dir = subset.image_dir or ""
    paths = sources.images(dir, EXTENSIONS)
    if subset.caption_extension is None:
        return paths
    # musubi's own test, by which an ending with two dots finds no caption.
    ending = os.path.normcase(subset.caption_extension)
    captioned = {_stem(name) for name in sources.folder(dir) if os.path.normcase(name).endswith(ending)}
    kept = [path for path in paths if _stem(path) in captioned]
    if dropped := len(paths) - len(kept):
        sources.notes.append(
            f"In {dir}, musubi skips {counted(dropped, 'image')} with no {subset.caption_extension} caption."
        )
    return kept


def _cached(dataset: Dataset, cache_dir: str, latents: list[Latent], sources: Sources) -> list[Item]:
    entries = sources.folder(cache_dir, "cache")
    found, stems = [], set()
    for latent in latents:
        path, stem = os.path.join(cache_dir, latent.name), latent.stem
        if dataset.is_video:
            if not (clip := as_clip(stem)):
                raise Invalid(f"The trainer would stop at {path}, which is not named like a clip. Move it.")
            stem, group = clip.stem, f"{clip.frames} frames"
        else:
            controls = sorted(k for k in entries[latent.name].keys or () if k.startswith("latents_control_"))
            group = ", ".join(_DTYPE.sub("", key).removeprefix("latents_") for key in controls)
        if stem + CACHES.text_ending(latent.model) in entries:
            stems.add(stem)
            found.append(Item(path, latent.pixel_size, dataset.subsets[0].repeats, group))
    if len(found) < len(latents):
        sources.notes.append(
            f"In {cache_dir}, musubi skips {counted(len(latents) - len(found), 'latent')} with no text cache."
        )
    if not dataset.is_video:
        listed = set(map(_stem, _source_images(dataset, sources)))
        missing, stale = len(listed - stems), len(found) - len(listed & stems)
        if missing or stale:
            sources.notes.append(
                f"musubi trains on what is cached in {cache_dir}, where "
                f"{counted(missing, 'image is', 'images are')} missing and "
                f"{counted(stale, 'latent is', 'latents are')} left over. Run its caching scripts, then plan again."
            )
    return found
