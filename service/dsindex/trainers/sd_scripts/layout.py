"""The folders of `--train_data_dir`. Each sub-folder named like `10_cat` is a subset, with 10 repeats."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePath

from dsindex.catalogue import EMPTY_DATASET, SKIPPED_FOLDER, Problem
from dsindex.wording import no_such_folder

from ..base import Config, Folders, RepeatFolders, RunOptions, Table
from ..kohya.config import Given
from .dataset_file import DIALECT
from .files import IMAGE_EXTENSIONS


def _repeats_of(name: str) -> int:
    """Below 1 for a folder that is skipped."""
    try:
        return int(name.partition("_")[0])
    except ValueError:
        return 0


def _is_named_so(name: str) -> bool:
    """A bare number would do for the trainer, but is more often a year or a class."""
    return "_" in name and _repeats_of(name) > 0


def _read(top: str, regularising: str | None, options: RunOptions, folders: Folders) -> Config:
    return read_flags(Given(top, flags={"train_data_dir": top, "reg_data_dir": regularising}), options, folders)


def read_flags(given: Given, options: RunOptions, folders: Folders) -> Config:
    problems = list(given.problems)
    table = _dataset_in(given.flags, folders, problems)
    return replace(given, problems=tuple(problems)).read(DIALECT, options, [table] if table["subsets"] else [])


def _dataset_in(flags: Table, folders: Folders, problems: list[Problem]) -> Table:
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
        if not folders.is_folder(dir):
            problems.append(EMPTY_DATASET.at(dir, no_such_folder(dir)))
        flag = "--reg_data_dir" if is_reg else "--train_data_dir"
        if folders.ending_in(dir, IMAGE_EXTENSIONS):
            problems.append(_skipped(dir, 0, flag))
        for folder in folders.sub_folders(dir):
            name = os.path.basename(folder)
            if (repeats := _repeats_of(name)) > 0:
                tokens = name.partition("_")[2]
                subsets.append({"image_dir": folder, "num_repeats": repeats, "is_reg": is_reg, "class_tokens": tokens})
            elif folders.holds(folder, IMAGE_EXTENSIONS):
                problems.append(_skipped(folder, 1, flag))
    return {"subsets": subsets}


def _passed_over(top: str, filled: Collection[str]) -> Iterator[Problem]:
    """Of the folders that hold images, those that aren't trained. None if `top` is laid out in some other way."""
    below = {path: PurePath(path).relative_to(top).parts for path in filled}
    if any(parts and _is_named_so(parts[0]) for parts in below.values()):
        yield from (
            _skipped(path, len(parts)) for path, parts in below.items() if len(parts) != 1 or _repeats_of(parts[0]) < 1
        )


def _skipped(path: str, depth: int, flag: str = "--train_data_dir") -> Problem:
    if depth == 1:
        message = f"{flag} skips {os.path.basename(path)}, whose name doesn't start with its repeats and a _."
        return SKIPPED_FOLDER.at(path, message, "Name it like 10_cat.")
    message = f"{flag} skips the images here. It takes only those that lie right in its sub-folders."
    if depth == 0 and _is_named_so(os.path.basename(whole := os.path.abspath(path))):
        return SKIPPED_FOLDER.at(path, message, f"Give the parent of this folder, {os.path.dirname(whole)}.")
    return SKIPPED_FOLDER.at(path, message, "Move them into a sub-folder named like 10_cat.")


REPEAT_FOLDERS = RepeatFolders(_repeats_of, _is_named_so, _passed_over, _read)
