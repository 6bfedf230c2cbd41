"""The folders of `--train_data_dir`. Each sub-folder named like `10_cat` is a subset, with 10 repeats."""

import os
from collections.abc import Collection, Iterator
from pathlib import PurePath

from dsindex.model import Problem

from ..datasets import Sources, checks
from ..datasets.schema import Table
from .files import EXTENSIONS


def repeats_of(name: str) -> int:
    """Below 1 for a folder that is skipped."""
    try:
        return int(name.partition("_")[0])
    except ValueError:
        return 0


def is_named_so(name: str) -> bool:
    """A bare number would do for the trainer, but is more often a year or a class."""
    return "_" in name and repeats_of(name) > 0


def dataset_in(flags: Table, sources: Sources, problems: list[Problem]) -> Table:
    """The table that the trainer makes of its flags, where it has no dataset file."""
    top = flags.get("train_data_dir")
    if flags.get("in_json"):
        return {"subsets": [{"metadata_file": flags["in_json"], **({"image_dir": top} if top else {})}]}
    if flags.get("conditioning_data_dir") and not flags.get("network_module"):
        return {
            "subsets": [{"image_dir": top, "conditioning_data_dir": flags["conditioning_data_dir"], "num_repeats": 1}]
        }
    subsets = []
    for dir, is_reg in ((top, False), (flags.get("reg_data_dir"), True)):
        if not dir:
            continue
        if not sources.is_folder(dir):
            problems.append(Problem.warning(dir, checks.EMPTY, checks.why_empty(dir, "", sources), "Correct the path."))
        if sources.listed(dir, EXTENSIONS):
            problems.append(skipped(dir, 0))
        for folder in sources.sub_folders(dir):
            name = os.path.basename(folder)
            if (repeats := repeats_of(name)) > 0:
                tokens = name.partition("_")[2]
                subsets.append({"image_dir": folder, "num_repeats": repeats, "is_reg": is_reg, "class_tokens": tokens})
            elif sources.holds(folder, EXTENSIONS):
                problems.append(skipped(folder, 1))
    return {"subsets": subsets}


def passed_over(top: str, filled: Collection[str]) -> Iterator[Problem]:
    """Of the folders that hold images, those that aren't trained. None if `top` is laid out in some other way."""
    ways = {path: PurePath(path).relative_to(top).parts for path in filled}
    if any(way and is_named_so(way[0]) for way in ways.values()):
        yield from (skipped(path, len(way)) for path, way in ways.items() if len(way) != 1 or repeats_of(way[0]) < 1)


def skipped(path: str, depth: int) -> Problem:
    if depth == 1:
        message = f"--train_data_dir skips {os.path.basename(path)}, whose name doesn't start with its repeats and a _."
        return Problem.warning(path, "skipped_folder", message, "Name it like 10_cat.")
    message = "--train_data_dir skips the images here. It takes only those that lie right in its sub-folders."
    return Problem.warning(path, "skipped_folder", message, "Move them into a sub-folder named like 10_cat.")
