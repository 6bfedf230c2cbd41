"""The files that go with a source of musubi-tuner: its controls, and the further targets of a layered image."""

import math
import os
from collections.abc import Iterable, Sequence

from dsindex.buckets import down
from dsindex.catalogue import BAD_LIST_FILE, MISSING_CONTROL, STRAY_FILE, ProblemKind
from dsindex.model import NO_SIZE, Kind, Size
from dsindex.names import in_both_cases, stem_of
from dsindex.wording import counted

from ..base import DryRun
from ..kohya.bucket_keys import size_in
from ..kohya.files import starting_with
from . import files
from .buckets import step_for
from .files import Source

_ANY_NUMBER = ("f2d", "f2k4b", "f2k9b", "qie", "ho1")
ONE_FRAME = ("wan", "fp")  # They take as many controls as fp_1f_clean_indices has, and don't split buckets by them.
MISSING_LAYER = ProblemKind("missing_layer", "error", "Give each the same number, named like a_1.png, a_2.png.")


def _number_needed(run: DryRun) -> int | None:
    """How many controls each image must have. None if any number will do."""
    if run.model in ONE_FRAME:
        return len(run.dataset.settings.get("fp_1f_clean_indices", [0]))
    return None if run.model in (None, *_ANY_NUMBER) else 1


def of_images(run: DryRun, found: Sequence[Source]) -> dict[str, list[str]]:
    subset, number = run.dataset.subsets[0], _number_needed(run)
    if subset.list_file:
        controls = {each.path: _in_record(run, each, subset.list_file) for each in found}
        if not any(controls.values()):
            return {}
    elif subset.control_dir is not None:
        candidates = run.folders.ending_in(subset.control_dir, files.IMAGE_EXTENSIONS)
        controls = _by_prefix(run, [each.path for each in found], candidates, "._")
    else:
        return {}
    least = max(number or 0, 0 if subset.list_file else 1)
    for path, paths in controls.items():
        if len(paths) < least:
            has = counted(len(paths), "control image") if paths else "no control image"
            message = f"It has {has} in {subset.list_file or subset.control_dir}, and needs {least}."
            run.report(MISSING_CONTROL, path, message, "Add what it lacks, or take the image out.")
    return {path: paths[:number] for path, paths in controls.items()}


def _in_record(run: DryRun, source: Source, list_file: str) -> list[str]:
    assert source.record
    fields = {key: path for key, path in source.record.fields.items() if key.startswith("control_path_")}
    if "control_path" in source.record.fields:
        fields["control_path_0"] = source.record.fields["control_path"]
    if all(key.rpartition("_")[2].isdecimal() and files.is_path(path) for key, path in fields.items()):
        return [fields[key] for key in sorted(fields, key=lambda key: int(key.rpartition("_")[2]))]
    message = f"{source.record.where} has a faulty control_path."
    run.report(BAD_LIST_FILE, list_file, message, "Write paths under `control_path`, or `control_path_0` and so on.")
    return []


def _by_prefix(run: DryRun, paths: Sequence[str], candidates: Iterable[str], marks: str) -> dict[str, list[str]]:
    """The longest names choose first, and take all whose names start with their stem and one of the `marks`."""
    left = {os.path.basename(path): path for path in candidates}
    names, matched = sorted(left), {}

    def place(path: str, owner: str) -> int:
        if stem_of(path) == stem_of(owner):
            return -1
        if not (number := stem_of(path).rpartition("_")[2]).isdecimal():
            message = f"The trainer pairs it with {os.path.basename(owner)}, and expects a number after the last _."
            run.report(STRAY_FILE, path, message)
        return int(number) if number.isdecimal() else 0

    for path in sorted(paths, key=lambda path: -len(os.path.basename(path))):
        taken = [
            left.pop(name) for mark in marks for name in starting_with(stem_of(path) + mark, names) if name in left
        ]
        matched[path] = [each for _, each in sorted((place(each, path), each) for each in taken)]
    return matched


def targets(run: DryRun, found: Sequence[Source]) -> dict[str, list[str]]:
    subset = run.dataset.subsets[0]
    if not run.dataset.settings.get("multiple_target"):
        return {}
    if subset.list_file:
        return {each.path: _numbered(each) for each in found}
    paths = [each.path for each in found]
    uncaptioned = set(run.folders.ending_in(subset.source, files.IMAGE_EXTENSIONS)).difference(paths)
    layers = _by_prefix(run, paths, uncaptioned, "_")
    if uncaptioned and len(numbers := {len(each) for each in layers.values() if each}) != 1:
        message = "Its images have different numbers of layers." if numbers else "No image here has layers."
        run.report(MISSING_LAYER, subset.source, message)
    return layers


def _numbered(source: Source) -> list[str]:
    paths: list[str] = []
    while source.record and (path := source.record.fields.get(f"image_path_{len(paths) + 1}")) is not None:
        paths.append(str(path))
    return paths


def resized(run: DryRun, size: Size) -> Size | None:
    """What a control is resized to: None if to its image's bucket, and 0x0 if the trainer fails to find a size."""
    step, limit = step_for(run.model), run.dataset.settings.get("control_resolution")
    is_kept = run.dataset.settings.get("no_resize_control")
    if limit is None:
        return Size(down(size.width, step), down(size.height, step)) if is_kept else None
    area, ratio = size_in(limit).area, size.width / size.height
    if is_kept and size.area <= area:
        return size
    widths = [down(int(math.sqrt(max(area, 0) * ratio)), step) + offset * step for offset in range(-2, 3)]
    sizes = [Size(width, down(area // width, step)) if width else NO_SIZE for width in widths]
    return min(sizes, key=lambda each: abs(each.width / each.height - ratio)) if all(h for _, h in sizes) else NO_SIZE


def of_video(run: DryRun, source: Source) -> str | None:
    """A video, or a folder of frames."""
    if source.record:
        return files.located(run, path) if files.is_path(path := source.record.fields.get("control_path", "")) else None
    dir = run.dataset.subsets[0].control_dir
    if dir is None:
        return None
    same, base = os.path.join(dir, os.path.basename(source.path)), os.path.join(dir, stem_of(source.path))
    others = (base + extension for extension in in_both_cases(files.EXTENSIONS[Kind.VIDEO]))
    return next(filter(run.folders.file, [same, *[base] * run.folders.is_folder(base), *others]), None)
