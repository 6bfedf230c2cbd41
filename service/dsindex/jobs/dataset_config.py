"""From what a user gives a trainer to its datasets: a dataset file, a --config_file, or --train_data_dir.

Paths stay as typed: a trainer takes a relative one from the working directory.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dsindex.model import Problem
from dsindex.trainers import DEFAULT, TRAINERS, owner_of
from dsindex.trainers.base import Trainer
from dsindex.trainers.datasets import Dataset, DatasetFile, Launch, Sources
from dsindex.trainers.datasets.schema import BAD_SETTING, TABLE, TABLES, TEXT, Schema, Table
from dsindex.trainers.sd_scripts import layout

from .config_file import BadConfig, flags_in, read_config_file
from .list_file import read_list
from .named_folders import folders_in

_WITH_FILES = [trainer for trainer in TRAINERS.values() if trainer.dataset_file]
_TOP_LEVEL = {"general": TABLE, "datasets": TABLES}
_KNOWN_KEYS = set(_TOP_LEVEL).union(*(trainer.dataset_file.keys for trainer in _WITH_FILES if trainer.dataset_file))
_PATH_FLAGS = ("dataset_config", "train_data_dir", "reg_data_dir", "in_json", "conditioning_data_dir")
_LIST_KEYS = ("metadata_file", "image_jsonl_file", "video_jsonl_file")


@dataclass
class Setup:
    """A run's datasets, and the `problems` of the files that describe them. `path` names those in messages."""

    path: str
    trainer: Trainer
    launch: Launch
    datasets: list[Dataset]
    problems: list[Problem]

    @property
    def file(self) -> DatasetFile:
        assert self.trainer.dataset_file
        return self.trainer.dataset_file


@dataclass
class Description:
    """What the files say, before any folder is looked at.

    `flags` are the trainer's own, from `flags_file` if there is one. `settings` stand for flags too, but are spelled
    as in a dataset file, and win over those. `config` is the dataset file's content.
    """

    path: str
    launch: Launch = field(default_factory=Launch)
    settings: Table = field(default_factory=dict)
    flags: Table = field(default_factory=dict)
    flags_file: str | None = None
    config: Table | None = None
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def of_file(cls, path: Path, launch: Launch, settings: Table) -> "Description":
        """Raises BadConfig. The file is a dataset file, or a --config_file."""
        found = cls(str(path), launch, settings)
        config = read_config_file(path, found.problems)
        flags = flags_in(config)
        if "datasets" not in config and any(flags.get(key) for key in _PATH_FLAGS):
            paths = {key: flags.pop(key) for key in _PATH_FLAGS if key in flags}
            schema = Schema(found.path, found.problems)
            found.flags = flags | schema.sound(paths, dict.fromkeys(paths, TEXT), "the file")
            found.flags_file = found.path
            if not found.flags.get("dataset_config"):
                return found
            found.path, path = found.flags["dataset_config"], Path(found.flags["dataset_config"])
            config = read_config_file(path, found.problems)
        if not config.get("datasets"):
            hint = " Did you mean `datasets`?" if {"dataset", "Datasets"} & config.keys() else ""
            message = f"There is no [[datasets]] table, and no dataset_config or train_data_dir.{hint}"
            raise BadConfig(path, message, "Give the trainer's --dataset_config file, or its --config_file.")
        if path.suffix.lower() not in (".toml", ".json"):
            message = "The trainer reads only files whose names end in .toml or .json."
            found.problems.append(Problem.error(found.path, "bad_dataset_file", message, "Rename it."))
        found.config = config
        return found

    def folders(self) -> list[str]:
        """Those that it names, and those of the sources in its lists."""
        named = [self.flags[key] for key in _PATH_FLAGS[1:] if self.flags.get(key) and self.config is None]
        subsets = [{"metadata_file": self.flags.get("in_json"), "image_dir": self.flags.get("train_data_dir")}]
        for table in self._tables() if self.config else ():
            subsets += [dict(table), *(table["subsets"] if TABLES.fits(table.get("subsets")) else ())]
        return [*folders_in(self.config), *named, *(dir for subset in subsets for dir in _listed_folders(subset))]

    def _tables(self) -> list[Table]:
        tables = (self.config or {}).get("datasets")
        return list(tables or ()) if TABLES.fits(tables) else []

    def setup(self, sources: Sources) -> Setup:
        problems, launch = list(self.problems), self.launch
        config = self.config or {"datasets": [layout.dataset_in(self.flags, sources, problems)]}
        tables = self._tables() if self.config else config["datasets"]
        owner = owner_of(launch.model) if launch.model else None

        def marks(trainer: Trainer) -> tuple[int, bool]:
            """With none, the model's trainer or the default one says what is missing."""
            assert trainer.dataset_file
            marked = sum(not trainer.dataset_file.marks.isdisjoint(table) for table in tables)
            return marked, trainer is (owner or DEFAULT)

        trainer = max(_WITH_FILES, key=marks)
        if owner and owner is not trainer:
            message = f"This is a dataset of {trainer.title}, but {launch.model} is a model of {owner.title}."
            problems.append(Problem.error(self.path, BAD_SETTING, message, f"Write a dataset file for {owner.title}."))
            launch = launch._replace(model=None)
        setup = Setup(self.path, trainer, launch, [], problems)
        is_newer = (launch.version or ())[: len(setup.file.version)] > setup.file.version
        schema = Schema(self.path, problems, _KNOWN_KEYS, is_newer, launch.version)
        general = schema.sound(config, _TOP_LEVEL, "the top level").get("general", {})
        flags = setup.file.from_flags(self.flags, Schema(self.flags_file, problems)) if self.flags_file else {}
        if self.config or tables[0]["subsets"]:
            setup.datasets = setup.file.read(tables, general, {**flags, **self.settings}, schema)
        return setup


def _listed_folders(subset: Table) -> list[str]:
    path = next((subset[key] for key in _LIST_KEYS if TEXT.fits(subset.get(key))), None)
    if not (path and os.path.isfile(path)):
        return []
    base = subset["image_dir"] if TEXT.fits(subset.get("image_dir")) else ""
    records = read_list(path, [], by_line=path.endswith(".jsonl") or "metadata_file" not in subset)
    named = (
        each for record in records for key, each in (("_path", record.key), *record.fields.items()) if "_path" in key
    )
    return _around({os.path.abspath(os.path.join(base, str(each), "..")) for each in named if TEXT.fits(each)})


def _around(folders: Collection[str]) -> list[str]:
    """The one folder that holds them all, unless that is as wide as a drive or the home folder."""
    with suppress(ValueError):  # There are none, or they are on several drives.
        common = Path(os.path.commonpath(list(folders)))
        if len(common.parts) > 2 and not (Path.home().is_relative_to(common) or os.path.ismount(common)):
            return [str(common)]
    return sorted(folders)
