"""The files that musubi-tuner finds for a dataset: its sources, and its latents."""

import glob
import os

from dsindex.formats import video
from dsindex.formats.caches.names import Latent, as_latent
from dsindex.model import Invalid, counted

from ..base import CacheLayout, Dataset, Sources, commonest
from .buckets import STEPS

IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".avif")
VIDEO_EXTENSIONS = tuple(f".{extension}" for extension in video.EXTENSIONS)
CACHES = CacheLayout(".safetensors", tuple(STEPS), {"qi": 8}, "latents_1x{cells}_*", is_the_dataset=True)


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def source_paths(dataset: Dataset, sources: Sources) -> list[str]:
    subset = dataset.subsets[0]
    if subset.list_file:
        return list(sources.read_list(subset.list_file, by_line=True))
    dir = subset.image_dir or ""
    paths = sources.listed(dir, VIDEO_EXTENSIONS if dataset.is_video else IMAGE_EXTENSIONS)
    if not paths:
        sources.note_empty(dir, "videos" if dataset.is_video else "images")
    if subset.caption_extension is None:
        return paths
    # musubi's own test, by which an ending with two dots finds no caption.
    ending = os.path.normcase(subset.caption_extension)
    captioned = {stem(name) for name in sources.folder(dir) if os.path.normcase(name).endswith(ending)}
    kept = [path for path in paths if stem(path) in captioned]
    if dropped := len(paths) - len(kept):
        verb, noun = ("stops at", "video") if dataset.is_video else ("skips", "image")
        sources.notes.append(
            f"In {dir}, musubi {verb} {counted(dropped, noun)} with no {subset.caption_extension} caption."
        )
    return paths if dataset.is_video else kept


def latents(dataset: Dataset, sources: Sources, architecture: str | None) -> tuple[str | None, list[Latent]]:
    """The architecture, which is by default the one with most latents, and those."""
    cache_dir = dataset.cache_dir or ""
    if "[" in cache_dir and glob.has_magic(cache_dir):
        raise Invalid(f"musubi finds no caches in {cache_dir}, because of the [ ] in it. Rename the folder.")
    names = (name for name in sources.folder(cache_dir, "cache") if name.endswith(CACHES.extension))
    found = [latent for latent in map(as_latent, names) if latent]
    architectures = [latent.model for latent in found if latent.model in STEPS]
    if architecture is None:
        architecture = commonest(architectures)
        if len(set(architectures)) > 1:
            sources.notes.append(
                f"{cache_dir} has caches for several models. This is for {architecture}; "
                "choose another with --architecture."
            )
    return architecture, [latent for latent in found if latent.model == architecture]
