"""What a cache's name says: the only parser of such names. Stems are found from the right."""

import re
from collections.abc import Container
from typing import Literal, NamedTuple

from dsindex.model import Size
from dsindex.names import stem_of

# A model suffix is any run of words that holds no other size. The greedy stem takes the last size.
_LATENT = re.compile(r"(.+)_([0-9]{1,9})x([0-9]{1,9})(?:_([\w.+-]+))?", re.DOTALL)
_CLIP = re.compile(r"(.+)_[0-9]{5,}-([0-9]{3,})(?:-[0-9]{4,})?", re.DOTALL)
_TEXT = re.compile(r"(.+)_(te_outputs)|(.+)_([^_]+)_te", re.DOTALL)


class CacheName(NamedTuple):
    """`model` is the suffix without its decoration (`flux`, `qi`), or empty where the name has none."""

    stem: str
    role: Literal["latent", "text", "video", "other"]
    model: str = ""
    pixel_size: Size | None = None


class Latent(NamedTuple):
    """`STEM_WxH_MODEL.EXT`"""

    name: str
    stem: str
    pixel_size: Size
    model: str


class ClipName(NamedTuple):
    stem: str
    frames: int


def as_latent(name: str) -> Latent | None:
    match = _LATENT.fullmatch(stem_of(name))
    return Latent(name, match[1], Size(int(match[2]), int(match[3])), match[4] or "") if match else None


def as_clip(latent_stem: str) -> ClipName | None:
    match = _CLIP.fullmatch(latent_stem)
    return ClipName(match[1], int(match[2])) if match else None


def parse(name: str, image_stems: Container[str]) -> CacheName:
    """Read a cache's name beside these images. The stem that comes back need not be one of theirs."""
    base = stem_of(name)
    if base in image_stems:
        return CacheName(base, "latent" if name.endswith(".npz") else "other")  # the legacy form
    if text := _TEXT.fullmatch(base):
        return CacheName(text[1] or text[3], "text", text[4] or "sdxl")
    latent = as_latent(name)
    # `a_512x512_flip.npz` may be the cache of `a_512x512.png`, and then says nothing about `a.png`.
    prefix = base.rpartition("_")[0]
    while len(prefix) > (len(latent.stem) if latent else 0):
        if prefix in image_stems:
            return CacheName(prefix, "other")
        prefix = prefix.rpartition("_")[0]
    if not latent:
        return CacheName(base, "other")
    if name.endswith(".safetensors") and (clip := as_clip(latent.stem)):
        # The size in a video latent's name is its bucket. An image can be named like a clip, though.
        is_image = latent.stem in image_stems
        return (
            CacheName(latent.stem, "latent", latent.model) if is_image else CacheName(clip.stem, "video", latent.model)
        )
    return CacheName(latent.stem, "latent", latent.model, latent.pixel_size)
