"""Caches that are broken, left over, out of date or still to be made."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from dsindex.buckets import Params, Policy
from dsindex.buckets.musubi import STEPS
from dsindex.formats.caches.names import CacheName
from dsindex.model import File, Folder, Invalid, State

from .families import Family, Member
from .faults import WARNING, Problem, problem, unread

Size = tuple[int, int]
KINDS = frozenset({"corrupt_cache", "orphan_cache", "stale_cache", "missing_cache"})
SD_SCRIPTS_MODELS = ("sd", "sdxl", "flux", "sd3", "lumina", "hi", "anima")
# Pixels to a latent cell, for the models whose key names tell which bucket a latent was made for.
_STRIDES = {"flux": 8, "sd3": 8, "lumina": 8, "anima": 8, "hi": 32, "qi": 8}
_VIDEOS = (".mp4", ".webm", ".avi", ".mkv", ".mov", ".flv", ".wmv", ".m4v", ".mpg", ".mpeg")
_ENCODE_AGAIN = "Delete it and run the caching step again."


def trainer_of(model: str) -> str:
    if model not in (*SD_SCRIPTS_MODELS, *STEPS):
        raise Invalid(
            f"model: {model!r} is no suffix of cache names. sd-scripts has {', '.join(SD_SCRIPTS_MODELS)}; "
            f"musubi-tuner has {', '.join(STEPS)}."
        )
    return "sd-scripts" if model in SD_SCRIPTS_MODELS else "musubi"


@dataclass(frozen=True)
class Run:
    """The run whose caches should exist. `params` and `buckets` stand for `policy` in comparisons."""

    model: str
    params: Params
    buckets: tuple[Size, ...]
    policy: Policy = field(compare=False)

    @property
    def extension(self) -> str:
        return ".npz" if self.model in SD_SCRIPTS_MODELS else ".safetensors"

    @property
    def text_ending(self) -> str:
        return "_te_outputs.npz" if self.model == "sdxl" else f"_{self.model}_te{self.extension}"


def of_caches(family: Family, captions: Sequence[Member], *, images_are_known: bool) -> Iterator[Problem]:
    """Without `images_are_known`, these may be musubi's caches of images that lie elsewhere."""
    is_video = any(name.role == "video" for *_, name in family.caches) or any(
        file.name.lower().endswith(_VIDEOS) for file, _ in family.others
    )
    for file, folder, name in family.caches:
        member = file, folder
        if file.state >= State.BAD and (file.state != State.OVERSIZE or name.role != "other"):
            yield unread(member, "corrupt_cache", "cache", _ENCODE_AGAIN)
        elif family.images:
            if why := _why_stale(file, name, family, captions):
                yield problem(member, "stale_cache", WARNING, why, _ENCODE_AGAIN)
        elif not is_video and _is_an_images_cache(file, name, images_are_known):
            message = f"There is no image with the stem {name.stem}."
            if name.role == "latent" and not file.name.endswith(".npz"):
                message += " musubi-tuner trains on it all the same."
            yield problem(member, "orphan_cache", WARNING, message, "Delete it, or bring the image back.")


def _is_an_images_cache(file: File, name: CacheName, images_are_known: bool) -> bool:
    if file.name.endswith(".npz"):
        return name.role != "other" or {"latents", "crop_ltrb"} <= set(json.loads(file.keys or "[]"))
    return images_are_known and name.model in STEPS


def _sizes_in_names(image: File, cache: File) -> list[Size]:
    """sd-scripts reads an extended WebP one pixel short, and names its cache so."""
    if not (size := image.pixel_size):
        return []
    return [size, (size[0] - 1, size[1] - 1)] if image.extended and cache.name.endswith(".npz") else [size]


def _why_stale(file: File, name: CacheName, family: Family, captions: Sequence[Member]) -> str | None:
    sources = [source for source, _ in (family.images if name.role == "latent" else captions)]
    if name.role not in ("latent", "text") or not sources:
        return None
    if name.pixel_size and all(image.pixel_size for image in sources):
        image = sources[0]
        sources = [image for image in sources if name.pixel_size in _sizes_in_names(image, file)]
        if not sources:
            width, height = name.pixel_size
            return f"It is named for {width}x{height}, but {image.name} is {image.width}x{image.height}."
    if file.mtime_ns is not None and all((source.mtime_ns or 0) > file.mtime_ns for source in sources):
        return f"It is older than {sources[0].name}, and the trainer would use it all the same."
    return None


def missing(family: Family, run: Run, place: Folder, *, needs_text: bool) -> Iterator[Problem]:
    """One problem for each image that needs encoding. Caches count only in the folder `place`."""
    caches = [(file, name) for file, folder, name in family.caches if folder is place]
    has_text = any(file.name == family.stem + run.text_ending for file, _ in caches)
    for member in family.images:
        if member[0].pixel_size:
            lacks = [_lacking_latent(member[0], caches, run), needs_text and not has_text and "text cache"]
            if what := " and no ".join(lack for lack in lacks if lack):
                message = f"It has no {what} for {run.model}."
                yield problem(member, "missing_cache", WARNING, message, "Run the trainer's caching step on it.")


def _lacking_latent(image: File, caches: list[tuple[File, CacheName]], run: Run) -> str | None:
    lack = "latent"
    for file, name in caches:
        if name.role != "latent" or not file.name.endswith(run.extension):
            continue
        if run.model in ("sd", "sdxl") and not (name.model or name.pixel_size):
            return None  # the legacy form, which these two prefer
        if name.model == run.model and name.pixel_size and name.pixel_size in _sizes_in_names(image, file):
            stride, (width, height) = _STRIDES.get(run.model), _bucket(run, name.pixel_size)
            if not (stride and width and file.keys):
                return None
            if _has_latent(file.keys, f"{height // stride}x{width // stride}"):
                return None
            lack = f"{width}x{height} latent"
    return lack


@lru_cache(maxsize=4096)
def _bucket(run: Run, size: Size) -> Size:
    placed = run.policy.place(*np.array(size, np.int64).reshape(2, 1))
    return int(placed.bucket_width[0]), int(placed.bucket_height[0])


def _has_latent(keys: str, cells: str) -> bool:
    """sd-scripts' key is `latents_HxW`, and musubi's `latents_1xHxW_DTYPE`."""
    return any(key == f"latents_{cells}" or key.startswith(f"latents_1x{cells}_") for key in json.loads(keys))
