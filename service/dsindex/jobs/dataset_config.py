"""Read a trainer's dataset file. Paths stay as typed: a trainer takes a relative one from the working directory."""

import difflib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsindex.model import Invalid
from dsindex.trainers import TRAINERS
from dsindex.trainers.base import Dataset, Table

from . import JobError
from .config_file import read_config_file
from .named_folders import in_dataset_file
from .plans.sources import IndexedSources

_FILES = [trainer.dataset_file for trainer in TRAINERS.values() if trainer.dataset_file]
_TOP_LEVEL: dict[str, type] = {"general": dict, "datasets": list}
_ALL_KEYS = set(_TOP_LEVEL).union(*(keys for file in _FILES for keys in file.keys.values()))
_EXAMPLES = {
    int: "a whole number such as 4",
    float: "a number such as 0.1",
    bool: "true or false",
    str: "text in quotes",
    tuple: "1024 or [1024, 768]",
    dict: "a table, [general]",
    list: "tables headed with double brackets",
}


def read_dataset_config(path: Path, command_line: Table | None = None) -> list[Dataset]:
    """`command_line` holds values for keys that the file leaves out, as the trainer's own flags would."""
    config = read_config_file(path)
    try:
        _check(config, _TOP_LEVEL, "the top level")
        if not (tables := config.get("datasets")):
            raise Invalid("there is no [[datasets]] table. Is this the trainer's --dataset_config file?")
        # The most marks win. With none, the default trainer says what is missing.
        file = max(_FILES, key=lambda file: sum(not file.marks.isdisjoint(table) for table in tables))
        _check(config.get("general", {}), file.keys["general"], "[general]")
        for number, table in enumerate(tables, 1):
            _check(table, file.keys["datasets"], f"dataset {number}")
            for place, subset in enumerate(table.get("subsets", ()), 1):
                _check(subset, file.keys["subsets"], f"subset {place} of dataset {number}")
        return file.read(tables, {**(command_line or {}), **config.get("general", {})})
    except Invalid as error:
        raise JobError(f"Can't use {path}: {error}") from error


def folders_of(path: Path, datasets: Sequence[Dataset]) -> list[str]:
    """Those that the file names, and those of the sources in its list files."""
    folders = in_dataset_file(path)
    for subset in (subset for dataset in datasets for subset in dataset.subsets):
        if subset.list_file and subset.repeats > 0 and os.path.isfile(subset.list_file):
            listed = IndexedSources.read_list(subset.list_file, by_line=subset.by_line)
            folders += _around({os.path.abspath(os.path.join(subset.image_dir or "", key, "..")) for key in listed})
    return folders


def _around(folders: set[str]) -> list[str]:
    """The one folder that holds them all, unless that is as wide as a drive or the home folder."""
    with suppress(ValueError):  # There are none, or they are on several drives.
        common = Path(os.path.commonpath(folders))
        if len(common.parts) > 2 and not (Path.home().is_relative_to(common) or os.path.ismount(common)):
            return [str(common)]
    return sorted(folders)


def _check(table: Table, allowed: Mapping[str, type], where: str) -> None:
    """Reject misplaced and misspelt keys, as the trainers do. Other keys may be a newer trainer's."""
    for key, value in table.items():
        if key in allowed:
            if not _is_a(allowed[key], value):
                typed = json.dumps(value, ensure_ascii=False, default=str)[:60]
                raise Invalid(f"{key} = {typed} in {where} should be {_EXAMPLES[allowed[key]]}.")
        elif key in _ALL_KEYS:
            raise Invalid(f"the trainer doesn't take `{key}` in {where}. Move or remove it.")
        elif alike := difflib.get_close_matches(key.lower(), allowed, n=1, cutoff=0.8):
            raise Invalid(f"the trainer doesn't know `{key}` in {where}. Did you mean `{alike[0]}`?")


def _is_a(kind: type, value: Any) -> bool:
    if kind is tuple:
        sides = value if isinstance(value, list) else [value, value]
        return len(sides) == 2 and all(type(side) is int for side in sides)
    if kind is list:
        return isinstance(value, list) and all(isinstance(item, dict) for item in value)
    return kind is object or type(value) is kind or (kind is float and type(value) is int)
