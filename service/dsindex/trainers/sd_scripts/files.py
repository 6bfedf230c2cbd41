"""What sd-scripts makes of the names and sizes of its files."""

import os
from collections.abc import Iterable

from dsindex.formats.caches.names import as_latent
from dsindex.model import Size

from ..base import CacheLayout
from ..datasets import Sources, commonest, stem

EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".bmp")
_STRIDES = {"flux": 8, "sd3": 8, "lumina": 8, "hi": 32, "anima": 8}
CACHES = CacheLayout(
    ".npz", ("sd", "sdxl", *_STRIDES), _STRIDES, "latents_{cells}", text_endings={"sdxl": "_te_outputs"},
    legacy_models=("sd", "sdxl"), latent_marks=frozenset({"latents", "crop_ltrb"}), webp_error_px=1,
)  # fmt: skip
_BOTH_CASES = sorted(case(extension) for extension in EXTENSIONS for case in (str.lower, str.upper))


def header_size(path: str, sources: Sources) -> Size | None:
    """As the trainer's pinned `imagesize` reads it: one pixel short for an extended WebP."""
    if not (header := sources.header(path)):
        return None
    return CACHES.misread(header.pixel_size) if header.extended and header.width > 1 else header.pixel_size


def with_an_extension(base: str, sources: Sources) -> str | None:
    return next((base + extension for extension in _BOTH_CASES if sources.entry(base + extension)), None)


def latents_in(dir: str, model: str | None, sources: Sources) -> list[str]:
    """All that the trainer takes for latents. It misses them in a folder with [ ] in its path."""
    return sources.listed(dir, [f"_{model}{CACHES.extension}"]) if model and sources.can_be_globbed(dir) else []


def size_in_name(latent: str, sources: Sources) -> Size | None:
    if (named := as_latent(os.path.basename(latent))) and "_" not in named.model and min(named.pixel_size) > 0:
        return named.pixel_size
    sources.stop(latent, "stray_file", "The trainer takes it for a latent, and finds no size in its name.", "Move it.")
    return None


def models_in(dirs: Iterable[str], sources: Sources) -> list[str]:
    """The models that have latents in these folders, the commonest first."""
    found = []
    for dir in dirs:
        stems = set(map(stem, sources.listed(dir, EXTENSIONS)))
        for name in map(stem, sources.listed(dir, [CACHES.extension])):
            found.append("" if name in stems else name.rpartition("_")[2])
    known = [model for model in found if model in CACHES.models] or ["sdxl"] * ("" in found)
    first = commonest(known)
    return sorted(set(known), key=lambda model: (model != first, model))
