"""What sd-scripts makes of the names and sizes of its files."""

import os
from collections.abc import Iterable

from dsindex.catalogue import STRAY_FILE
from dsindex.formats.caches.names import as_latent
from dsindex.model import Kind, Size
from dsindex.names import in_both_cases, stem_of

from ..base import CacheLayout, DryRun, Folders
from ..kohya.files import can_be_globbed, commonest

IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".bmp")
EXTENSIONS = {Kind.IMAGE: IMAGE_EXTENSIONS}
STRIDES = {"sd": 8, "sdxl": 8, "flux": 8, "sd3": 8, "lumina": 8, "hi": 32, "anima": 8}  # pixels to a latent cell
LEGACY_MODELS = ("sd", "sdxl")  # They prefer a latent that is named by its stem alone.
CACHES = CacheLayout(
    ".npz", tuple(STRIDES), {"sdxl": "_te_outputs"}, frozenset({"latents", "crop_ltrb"}), webp_error_px=1
)
_BOTH_CASES = sorted(in_both_cases(IMAGE_EXTENSIONS))


def header_size(run: DryRun, path: str) -> Size | None:
    """As the trainer's pinned `imagesize` reads it: one pixel short for an extended WebP."""
    file = run.read_header(path)
    size = file.pixel_size
    return CACHES.misread(size) if size and file.extended and size.width > 1 else size


def with_an_extension(base: str, folders: Folders) -> str | None:
    return next((base + extension for extension in _BOTH_CASES if folders.file(base + extension)), None)


def latents_in(dir: str, model: str | None, folders: Folders) -> list[str]:
    """All that the trainer takes for latents. It misses them in a folder with [ ] in its path."""
    return folders.ending_in(dir, [f"_{model}{CACHES.extension}"]) if model and can_be_globbed(dir) else []


def size_in_name(run: DryRun, latent: str) -> Size | None:
    if (named := as_latent(os.path.basename(latent))) and "_" not in named.model and min(named.pixel_size) > 0:
        return named.pixel_size
    run.report(STRAY_FILE, latent, "The trainer takes it for a latent, and finds no size in its name.", "Move it.")
    return None


def models_in(dirs: Iterable[str], folders: Folders) -> list[str]:
    """The models that have latents in these folders, the commonest first."""
    found = []
    for dir in dirs:
        stems = set(map(stem_of, folders.ending_in(dir, IMAGE_EXTENSIONS)))
        for name in map(stem_of, folders.ending_in(dir, [CACHES.extension])):
            found.append("" if name in stems else name.rpartition("_")[2])
    known = [model for model in found if model in CACHES.models] or ["sdxl"] * ("" in found)
    first = commonest(known)
    return sorted(set(known), key=lambda model: (model != first, model))
