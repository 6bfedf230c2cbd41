"""Which images sd-scripts trains on, how often, and at what size it believes them to be."""

import math
import os
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from dsindex.catalogue import EMPTY_DATASET
from dsindex.formats.caches.names import as_latent
from dsindex.model import Kind, Size
from dsindex.wording import counted

from ..base import DryRun, Item, Subset, Training
from ..kohya.bucket_keys import size_in
from ..kohya.files import note_empty
from ..list_file import Record
from . import files, metadata_file
from .dataset_file import LATEST, SKIP

INFO_FILE = "metadata_cache.json"


class SubsetImage(NamedTuple):
    """An image. `pixel_size` is None until a header is read. `size_from` is a cache or list that gave it.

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
class SubsetImages:
    """Where a dataset's images go. Only those that are `trained` or `validating` are sure to have a size."""

    trained: list[SubsetImage] = field(default_factory=list)
    validating: list[SubsetImage] = field(default_factory=list)
    too_small: list[SubsetImage] = field(default_factory=list)
    spare: list[SubsetImage] = field(default_factory=list)  # regularisation images that are never used
    displaced: list[SubsetImage] = field(default_factory=list)  # by another list's entry with the same key
    ignored: list[Subset] = field(default_factory=list)


def training(run: DryRun) -> Training:
    run.model = run.options.model or next(iter(files.models_in(folders_of(run), run.folders)), None)
    members = select(run, is_old=(run.options.version or LATEST) < LATEST)
    if members.too_small:
        run.notes.append(f"{SKIP} leaves out {counted(len(members.too_small), 'image')}, as of sd-scripts 0.11.")
    if wrong := [each for each in members.trained if has_wrong_size(run, each) and not each.record]:
        run.notes.append(
            f"The trainer takes a wrong size from a cache's name for {counted(len(wrong), 'image')} "
            f"({wrong[0].path} from {os.path.basename(wrong[0].size_from or '')}, say), and the plan follows it."
        )
    items = [Item(each.path, each.pixel_size, each.repeats) for each in members.trained if each.pixel_size]
    return Training(items, run.dataset.policy)


def folders_of(run: DryRun) -> list[str]:
    """Those that hold its images."""
    dirs = [subset.image_dir for subset in run.dataset.subsets if subset.image_dir and not subset.list_file]
    for subset in run.dataset.subsets:
        if subset.list_file and subset.repeats > 0:
            dirs += (os.path.dirname(each.path) for each in metadata_file.images(run, subset, None, is_old=False))
    return list(dict.fromkeys(dirs))


def has_wrong_size(run: DryRun, image: SubsetImage) -> bool:
    file = run.folders.file(image.path) if image.size_from else None
    size = file.pixel_size if file else None
    return bool(size and image.pixel_size not in (size, files.CACHES.misread(size)))


def select(run: DryRun, *, is_old: bool) -> SubsetImages:
    members, by_key, regularising, seen = SubsetImages(), dict[str, SubsetImage](), list[SubsetImage](), set()
    dataset = run.dataset
    split = dataset.settings.get("validation_split", 0)
    for subset in dataset.subsets:
        is_reg, is_split = subset.settings.get("is_reg"), split > 0 and not subset.list_file
        validates = is_split and split <= 1 and not is_reg and subset.control_dir is None
        is_repeat = subset.source in seen
        if subset.repeats < 1 or is_repeat:
            members.ignored.append(subset)
            if is_repeat or not validates:
                continue
        else:
            seen.add(subset.source)
        found = _listed(run, subset, is_old) if subset.list_file else _in_folder(run, subset)
        if SKIP in dataset.settings and not is_old:
            found = _large_enough(run, found, members)
        if is_reg:
            regularising += found.values()
            continue
        if is_split:
            found, held_out = _split(run, found, subset)
            members.validating += held_out if validates else []
        if subset.repeats > 0:
            members.displaced += (by_key[key] for key in found if key in by_key and by_key[key].path != found[key].path)
            by_key |= found
    used = _balanced(regularising, sum(each.repeats for each in by_key.values()))
    members.spare = regularising[len(used) :]
    members.trained = [_sized(run, each) for each in (*by_key.values(), *used)]
    members.validating = [_sized(run, each)._replace(repeats=1) for each in members.validating]
    return members


def _sized(run: DryRun, image: SubsetImage) -> SubsetImage:
    return image if image.pixel_size else image._replace(pixel_size=files.header_size(run, image.path))


def _listed(run: DryRun, subset: Subset, is_old: bool) -> dict[str, SubsetImage]:
    found = {}
    for key, path, record, size, latent in metadata_file.images(run, subset, run.model, is_old=is_old):
        found[key] = SubsetImage(
            path, subset, subset.repeats, size, size and (latent or subset.list_file), record, latent
        )
    return found


def _in_folder(run: DryRun, subset: Subset) -> dict[str, SubsetImage]:
    """By path, in the trainer's order."""
    dir, info_file = subset.source, os.path.join(subset.source, INFO_FILE)
    if not run.folders.is_folder(dir):
        note_empty(run, dir, "images")
        return {}
    if subset.settings.get("cache_info") and run.folders.file(info_file):
        run.notes.append(f"cache_info is on, so {info_file} decides what is trained, not the folder.")
        found = {}
        for record in run.records(info_file, by_line=False):
            size = metadata_file.stated_size(run, record.fields.get("resolution"), record, info_file)
            found[record.key or ""] = SubsetImage(record.key or "", subset, subset.repeats, size, info_file, record)
        return found
    found = {path: SubsetImage(path, subset, subset.repeats) for path in run.list_sources(subset)}
    if not found:
        note_empty(run, dir, "images")
    for path, latent in _latents_by_prefix(run, list(found), files.latents_in(dir, run.model, run.folders)).items():
        size = files.size_in_name(run, latent)
        if not subset.settings.get("cache_info"):  # which reads every header
            found[path] = found[path]._replace(pixel_size=size, size_from=latent)
    return found


def _latents_by_prefix(run: DryRun, paths: list[str], latents: list[str]) -> dict[str, str]:
    """The trainer walks both sorted lists and matches by prefix, so an image may get a neighbour's latent.

    Of several with one stem, it takes whichever the drive lists first. This takes one with a wrong size, if any.
    """
    sizes = {os.path.splitext(path)[0]: file.pixel_size for path in paths if (file := run.folders.file(path))}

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


def _large_enough(run: DryRun, found: dict[str, SubsetImage], members: SubsetImages) -> dict[str, SubsetImage]:
    area, kept = size_in(run.dataset.settings[SKIP]).area, {}
    for key, image in found.items():
        # An image that can't be read counts as 0x0 here, and so it is left out.
        is_readable = image.pixel_size or run.folders.read(image.path, Kind.IMAGE).pixel_size
        image = _sized(run, image) if is_readable or not run.folders.file(image.path) else image
        if image.pixel_size and image.pixel_size.area > area:
            kept[key] = image
        else:
            members.too_small.append(image)
    return kept


def _split(
    run: DryRun, found: dict[str, SubsetImage], subset: Subset
) -> tuple[dict[str, SubsetImage], list[SubsetImage]]:
    """Those for training, and those for validation."""
    settings = run.dataset.settings
    share, seed, paths = settings["validation_split"], settings.get("validation_seed"), list(found)
    if not paths and run.folders.is_folder(subset.source):
        message = "With validation_split, the trainer stops at a folder that gives no image."
        run.report(EMPTY_DATASET, subset.source, message, "Take the folder out of the dataset.", stops=True)
    if seed is None:
        run.notes.append(
            "validation_split has no validation_seed, so the trainer holds out other images than this plan, "
            "and its batches may differ a little."
        )
    random.Random(seed or 0).shuffle(paths)
    trained = paths[: math.ceil(len(paths) * (1 - share))]
    held_out = paths if seed is None else paths[len(paths) - round(len(paths) * min(share, 1)) :]
    return {path: found[path] for path in trained}, [found[path] for path in held_out]


def _balanced(regularising: list[SubsetImage], samples: int) -> list[SubsetImage]:
    """Regularisation images join until they match the training samples; any shortfall is dealt out."""
    used = []
    for image in regularising:
        if samples <= 0:
            break
        used.append(image)
        samples -= image.repeats
    if samples <= 0 or not used:
        return used
    each, extra = divmod(samples, len(used))
    return [image._replace(repeats=image.repeats + each + (place < extra)) for place, image in enumerate(used)]
