"""Which images sd-scripts trains on, how often, and at what size it believes them to be."""

import glob
import math
import os
import random
from collections.abc import Iterator
from typing import Any

from dsindex.formats.caches.names import as_latent
from dsindex.model import Invalid, Size, counted

from ..base import CacheLayout, Dataset, Item, Sources, Subset, Training, commonest

EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".bmp")
_STRIDES = {"flux": 8, "sd3": 8, "lumina": 8, "hi": 32, "anima": 8}
CACHES = CacheLayout(
    ".npz", ("sd", "sdxl", *_STRIDES), _STRIDES, "latents_{cells}", text_endings={"sdxl": "_te_outputs"},
    legacy_models=("sd", "sdxl"), latent_marks=frozenset({"latents", "crop_ltrb"}), webp_error_px=1,
)  # fmt: skip
_INFO_FILE = "metadata_cache.json"


def training(dataset: Dataset, sources: Sources, model: str | None) -> Training:
    trained: dict[str, Item] = {}
    regularising: list[Item] = []
    seen = set()
    for subset in dataset.subsets:
        if subset.repeats < 1 or (source := subset.list_file or subset.image_dir) in seen:
            continue
        seen.add(source)
        if subset.list_file:
            trained.update(_listed(subset, subset.list_file, sources))
            continue
        sizes = _folder_sizes(subset, sources, model)
        paths = list(sizes) if subset.is_reg else _training_share(list(sizes), dataset, sources)
        found = [Item(path, sizes[path] or _header_size(path, sources), subset.repeats) for path in paths]
        if subset.is_reg:
            regularising += found
        else:
            trained.update((item.path, item) for item in found)
    samples = sum(item.repeats for item in trained.values())
    return Training([*trained.values(), *_balanced(regularising, samples)], dataset.policy)


def _header_size(path: str, sources: Sources) -> Size:
    """As the trainer's pinned `imagesize` reads it: one pixel short for an extended WebP."""
    header = sources.header(path)
    return CACHES.misread(header.pixel_size) if header.extended and header.width > 1 else header.pixel_size


def _stated_size(value: Any, path: str, list_file: str) -> Size:
    if not (isinstance(value, list) and len(value) == 2 and all(type(n) is int and n > 0 for n in value)):
        raise Invalid(f"The size of {path} in {list_file} is {value!r}. Write it as [width, height].")
    return Size(*value)


def _listed(subset: Subset, list_file: str, sources: Sources) -> Iterator[tuple[str, Item]]:
    for key, record in sources.read_list(list_file, by_line=subset.by_line).items():
        if subset.image_dir is None and not os.path.isabs(key):
            raise Invalid(f"{list_file} has the relative path {key}, so its subset needs an image_dir.")
        path, stated = os.path.join(subset.image_dir or "", key), record.get("image_size")
        size = _header_size(path, sources) if stated is None else _stated_size(stated, key, list_file)
        yield key, Item(path, size, subset.repeats)


def _folder_sizes(subset: Subset, sources: Sources, model: str | None) -> dict[str, Size | None]:
    """The subset's images in the trainer's order, each with the size it has before any header is read."""
    dir = subset.image_dir or ""
    if subset.cache_info and _INFO_FILE in sources.folder(dir):
        info_file = os.path.join(dir, _INFO_FILE)
        sources.notes.append(f"cache_info is on, so {info_file} decides what is trained, not the folder.")
        records = sources.read_list(info_file, by_line=False).items()
        return {path: _stated_size(record.get("resolution"), path, info_file) for path, record in records}
    sizes: dict[str, Size | None] = dict.fromkeys(sources.listed(dir, EXTENSIONS))
    if not sizes:
        sources.note_empty(dir, "images")
    if not subset.cache_info and not glob.has_magic(dir):
        sizes.update(_sizes_from_latents(dir, list(sizes), sources, model))
    return sizes


def _sizes_from_latents(dir: str, paths: list[str], sources: Sources, model: str | None) -> dict[str, Size]:
    """The trainer walks both sorted lists and matches by prefix, so an image may get a neighbour's size."""
    entries = sources.folder(dir)
    named = (as_latent(name) for name in entries if name.endswith(CACHES.extension))
    latents = [latent for latent in named if latent and latent.model.isalnum()]
    model = model or commonest(latent.model for latent in latents)
    # Last first, so that passing over one is a pop.
    waiting = sorted((latent for latent in latents if latent.model == model), key=lambda latent: latent.stem)[::-1]
    sizes, wrong = {}, []
    for path in paths:
        name = os.path.basename(path)
        stem = os.path.splitext(name)[0]
        while waiting and waiting[-1].name[: len(stem)] < stem:
            waiting.pop()
        if waiting and waiting[-1].name.startswith(stem):
            sizes[path], true_size = waiting[-1].pixel_size, entries[name].size
            if true_size and sizes[path] not in (true_size, CACHES.misread(Size(*true_size))):
                wrong.append(f"{path} from {waiting[-1].name}")
    if wrong:
        sources.notes.append(
            f"The trainer takes a wrong size from a cache's name for {counted(len(wrong), 'image')} "
            f"({wrong[0]}, say), and the plan follows it."
        )
    return sizes


def _training_share(paths: list[str], dataset: Dataset, sources: Sources) -> list[str]:
    if not dataset.validation_split:
        return paths
    if dataset.validation_seed is None:
        sources.notes.append(
            "validation_split has no validation_seed, so the trainer holds out other images than this plan, "
            "and its batches may differ a little."
        )
    random.Random(dataset.validation_seed or 0).shuffle(paths)
    return paths[: math.ceil(len(paths) * (1 - dataset.validation_split))]


def _balanced(regularising: list[Item], samples: int) -> list[Item]:
    """Regularisation images join until they match the training samples; any shortfall is dealt out."""
    used = []
    for item in regularising:
        if samples <= 0:
            break
        used.append(item)
        samples -= item.repeats
    if samples <= 0 or not used:
        return used
    each, extra = divmod(samples, len(used))
    return [item._replace(repeats=item.repeats + each + (place < extra)) for place, item in enumerate(used)]
