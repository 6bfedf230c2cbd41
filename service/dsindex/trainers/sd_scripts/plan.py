"""Which images sd-scripts trains on, how often, and at what size it believes them to be."""

import math
import os
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from dsindex.formats.caches.names import as_latent
from dsindex.model import Size
from dsindex.wording import counted

from ..datasets import Dataset, Item, Launch, Record, Sources, Subset, Training
from ..datasets.bucket_keys import size_in
from . import files, list_file
from .dataset_file import LATEST, SKIP

INFO_FILE = "metadata_cache.json"


class Picture(NamedTuple):
    """`pixel_size` is None until a header is read. `size_from` is the cache or list that gave it instead.

    `record` is its entry in a list. `latent` is a cache that the trainer takes for it, whatever its flags.
    """

    path: str
    subset: Subset
    repeats: int
    pixel_size: Size | None = None
    size_from: str | None = None
    record: Record | None = None
    latent: str | None = None


@dataclass
class Selection:
    """Where a dataset's images go. Only those that are `trained` or `validating` are sure to have a size."""

    trained: list[Picture] = field(default_factory=list)
    validating: list[Picture] = field(default_factory=list)
    too_small: list[Picture] = field(default_factory=list)
    spare: list[Picture] = field(default_factory=list)  # regularisation images that are never used
    displaced: list[Picture] = field(default_factory=list)  # by another list's entry with the same key
    ignored: list[Subset] = field(default_factory=list)


def training(dataset: Dataset, sources: Sources, launch: Launch) -> Training:
    model = launch.model or next(iter(files.models_in(folders_of(dataset, sources), sources)), None)
    selection = select(dataset, sources, model, is_old=(launch.version or LATEST) < LATEST)
    if selection.too_small:
        sources.notes.append(f"{SKIP} leaves out {counted(len(selection.too_small), 'image')}, as of sd-scripts 0.11.")
    if wrong := [each for each in selection.trained if has_wrong_size(each, sources) and not each.record]:
        sources.notes.append(
            f"The trainer takes a wrong size from a cache's name for {counted(len(wrong), 'image')} "
            f"({wrong[0].path} from {os.path.basename(wrong[0].size_from or '')}, say), and the plan follows it."
        )
    items = [Item(each.path, each.pixel_size, each.repeats) for each in selection.trained if each.pixel_size]
    return Training(items, dataset.policy)


def folders_of(dataset: Dataset, sources: Sources) -> list[str]:
    """Those that hold its images."""
    dirs = [subset.image_dir for subset in dataset.subsets if subset.image_dir and not subset.list_file]
    for subset in dataset.subsets:
        if subset.list_file and subset.repeats > 0:
            dirs += (os.path.dirname(each.path) for each in list_file.images(subset, sources, None, is_old=False))
    return list(dict.fromkeys(dirs))


def has_wrong_size(picture: Picture, sources: Sources) -> bool:
    entry = sources.entry(picture.path) if picture.size_from else None
    return bool(
        entry and entry.size and picture.pixel_size not in (entry.size, files.CACHES.misread(Size(*entry.size)))
    )


def select(dataset: Dataset, sources: Sources, model: str | None, *, is_old: bool) -> Selection:
    selection, by_key, regularising, seen = Selection(), dict[str, Picture](), list[Picture](), set()
    split = dataset.settings.get("validation_split", 0)
    for subset in dataset.subsets:
        is_reg, is_split = subset.settings.get("is_reg"), split > 0 and not subset.list_file
        validates = is_split and split <= 1 and not is_reg and subset.control_dir is None
        is_repeat = subset.source in seen
        if subset.repeats < 1 or is_repeat:
            selection.ignored.append(subset)
            if is_repeat or not validates:
                continue
        else:
            seen.add(subset.source)
        found = _listed(subset, sources, model, is_old) if subset.list_file else _in_folder(subset, sources, model)
        if SKIP in dataset.settings and not is_old:
            found = _large_enough(found, size_in(dataset.settings[SKIP]).area, selection, sources)
        if is_reg:
            regularising += found.values()
            continue
        if is_split:
            found, held_out = _split(found, dataset, subset, sources)
            selection.validating += held_out if validates else []
        if subset.repeats > 0:
            selection.displaced += (
                by_key[key] for key in found if key in by_key and by_key[key].path != found[key].path
            )
            by_key |= found
    used = _balanced(regularising, sum(each.repeats for each in by_key.values()))
    selection.spare = regularising[len(used) :]
    selection.trained = [_sized(each, sources) for each in (*by_key.values(), *used)]
    selection.validating = [_sized(each, sources)._replace(repeats=1) for each in selection.validating]
    return selection


def _sized(picture: Picture, sources: Sources) -> Picture:
    return picture if picture.pixel_size else picture._replace(pixel_size=files.header_size(picture.path, sources))


def _listed(subset: Subset, sources: Sources, model: str | None, is_old: bool) -> dict[str, Picture]:
    found = {}
    for key, path, record, size, latent in list_file.images(subset, sources, model, is_old=is_old):
        found[key] = Picture(path, subset, subset.repeats, size, size and (latent or subset.list_file), record, latent)
    return found


def _in_folder(subset: Subset, sources: Sources, model: str | None) -> dict[str, Picture]:
    """By path, in the trainer's order."""
    dir, info_file = subset.source, os.path.join(subset.source, INFO_FILE)
    if not sources.is_folder(dir):
        sources.note_empty(dir, "images")
        return {}
    if subset.settings.get("cache_info") and sources.entry(info_file):
        sources.notes.append(f"cache_info is on, so {info_file} decides what is trained, not the folder.")
        found = {}
        for record in sources.records(info_file, by_line=False):
            size = list_file.stated_size(record.fields.get("resolution"), record, info_file, sources)
            found[record.key or ""] = Picture(record.key or "", subset, subset.repeats, size, info_file, record)
        return found
    found = {path: Picture(path, subset, subset.repeats) for path in sources.listed(dir, files.EXTENSIONS)}
    if not found:
        sources.note_empty(dir, "images")
    for path, latent in _latents_by_prefix(list(found), files.latents_in(dir, model, sources), sources).items():
        size = files.size_in_name(latent, sources)
        if not subset.settings.get("cache_info"):  # which reads every header
            found[path] = found[path]._replace(pixel_size=size, size_from=latent)
    return found


def _latents_by_prefix(paths: list[str], latents: list[str], sources: Sources) -> dict[str, str]:
    """The trainer walks both sorted lists and matches by prefix, so an image may get a neighbour's latent.

    Of several with one stem, it takes whichever the drive lists first. This takes one with a wrong size, if any.
    """
    sizes = {os.path.splitext(path)[0]: entry.size for path in paths if (entry := sources.entry(path))}

    def place(latent: str) -> tuple[str, bool]:
        base, named = latent.rsplit("_", 2)[0], as_latent(os.path.basename(latent))
        return base, bool(named and named.pixel_size == sizes.get(base))

    waiting = sorted(latents, key=place)[::-1]  # so that passing over one is a pop
    matched = {}
    for path in paths:
        base = os.path.splitext(path)[0]
        while waiting and waiting[-1][: len(base)] < base:
            waiting.pop()
        if waiting and waiting[-1].startswith(base):
            matched[path] = waiting[-1]
    return matched


def _large_enough(found: dict[str, Picture], area: int, selection: Selection, sources: Sources) -> dict[str, Picture]:
    kept = {}
    for key, picture in found.items():
        # An image that can't be read counts as 0x0 here, and so it is left out.
        is_readable = picture.pixel_size or sources.has_header(picture.path)
        picture = _sized(picture, sources) if is_readable or not sources.entry(picture.path) else picture
        if picture.pixel_size and picture.pixel_size.area > area:
            kept[key] = picture
        else:
            selection.too_small.append(picture)
    return kept


def _split(
    found: dict[str, Picture], dataset: Dataset, subset: Subset, sources: Sources
) -> tuple[dict[str, Picture], list[Picture]]:
    """Those for training, and those for validation."""
    share, seed, paths = dataset.settings["validation_split"], dataset.settings.get("validation_seed"), list(found)
    if not paths and sources.is_folder(subset.source):
        message = "With validation_split, the trainer stops at a folder that gives no image."
        sources.stop(subset.source, "empty_dataset", message, "Take the folder out of the dataset.")
    if seed is None:
        sources.notes.append(
            "validation_split has no validation_seed, so the trainer holds out other images than this plan, "
            "and its batches may differ a little."
        )
    random.Random(seed or 0).shuffle(paths)
    trained = paths[: math.ceil(len(paths) * (1 - share))]
    held_out = paths if seed is None else paths[len(paths) - round(len(paths) * min(share, 1)) :]
    return {path: found[path] for path in trained}, [found[path] for path in held_out]


def _balanced(regularising: list[Picture], samples: int) -> list[Picture]:
    """Regularisation images join until they match the training samples; any shortfall is dealt out."""
    used = []
    for picture in regularising:
        if samples <= 0:
            break
        used.append(picture)
        samples -= picture.repeats
    if samples <= 0 or not used:
        return used
    each, extra = divmod(samples, len(used))
    return [picture._replace(repeats=picture.repeats + each + (place < extra)) for place, picture in enumerate(used)]
