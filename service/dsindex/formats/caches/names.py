"""Which image a cache belongs to, and what its name says. Pairing is by exact stem, from the right."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable
from typing import Literal, NamedTuple

from dsindex.model import Size

# A model suffix is any run of words that holds no other size. The greedy stem takes the last size.
_LATENT = re.compile(r"(.+)_([0-9]{1,9})x([0-9]{1,9})(?:_([\w.+-]+))?", re.DOTALL)
_VIDEO = re.compile(r"(.+)_[0-9]{5,}-[0-9]{3,}(?:-[0-9]{4,})?", re.DOTALL)
_TEXT = re.compile(r"(.+)_(te_outputs)|(.+)_([^_]+)_te", re.DOTALL)


class CacheName(NamedTuple):
    """`model` is the suffix without its decoration (`flux`, `qi`), or empty where the name has none."""

    stem: str
    role: Literal["latent", "text", "video", "other"]
    model: str = ""
    pixel_size: Size | None = None


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def parse(name: str, image_stems: Container[str]) -> CacheName:
    """Read a cache's name beside these images. The stem that comes back need not be one of theirs."""
    base = stem_of(name)
    if base in image_stems:
        return CacheName(base, "latent" if name.endswith(".npz") else "other")  # sd-scripts' legacy form
    if text := _TEXT.fullmatch(base):
        return CacheName(text[1] or text[3], "text", text[4] or "sdxl")
    latent = _LATENT.fullmatch(base)
    # `a_512x512_flip.npz` may be the cache of `a_512x512.png`, and then says nothing about `a.png`.
    end = len(base)
    while (end := base.rfind("_", latent.end(3) if latent else 1, end)) > 0:
        if base[:end] in image_stems:
            return CacheName(base[:end], "other")
    if not latent:
        return CacheName(base, "other")
    if name.endswith(".safetensors") and (video := _VIDEO.fullmatch(latent[1])):
        # The size in a video latent's name is its bucket. An image can be named like a clip, though.
        if latent[1] in image_stems:
            return CacheName(latent[1], "latent", latent[4] or "")
        return CacheName(video[1], "video", latent[4] or "")
    return CacheName(latent[1], "latent", latent[4] or "", Size(int(latent[2]), int(latent[3])))


def sizes_from_names(images: Collection[str], caches: Iterable[str]) -> dict[str, Size]:
    """Image name -> size, for each image that has its stem to itself and whose caches name one size."""
    stems = Counter(map(stem_of, images))
    sizes: dict[str, Size | None] = {}
    in_npz = set()
    for name in caches:
        stem, _, _, size = parse(name, stems)
        if size and stems.get(stem) == 1:
            sizes[stem] = size if sizes.get(stem, size) == size and min(size) > 0 else None
            if name.endswith(".npz"):
                in_npz.add(stem)
    return {
        image: size
        for image in images
        if (size := sizes.get(stem := stem_of(image)))
        # sd-scripts names an extended WebP's cache one pixel short, and only the header tells which are.
        and not (stem in in_npz and image.lower().endswith(".webp"))
    }
