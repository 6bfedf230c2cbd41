"""From what a user gives a trainer to that trainer, and its datasets.

Paths stay as typed: a trainer takes a relative one from the working directory.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import toml

from dsindex.catalogue import BAD_SETTING
from dsindex.names import extension_of
from dsindex.trainers.base import Config, DryRun, Folders, RunOptions, Trainer
from dsindex.trainers.config_file import BadConfig, ConfigFile
from dsindex.trainers.registry import TRAINERS, owner_of, with_repeat_folders

_PARSERS: dict[str, Callable[[str], object]] = {"json": json.loads, "toml": toml.loads}


class Setup(NamedTuple):
    """`folders` are those that the daemon should serve, before the datasets are read."""

    trainer: Trainer
    options: RunOptions
    folders: list[str]
    read: Callable[[RunOptions, Folders], Config]

    def dry_runs(self, folders: Folders) -> tuple[Config, list[DryRun]]:
        """One for each dataset, not yet begun."""
        options, trainer = self.options, self.trainer
        config = self.read(options, folders)
        if options.model and trainer.caches and (owner := owner_of(options.model)) is not trainer:
            message = f"This is a dataset of {trainer.title}, but {options.model} is a model of {owner.title}."
            config.problems.insert(0, BAD_SETTING.at(config.path, message, f"Write a dataset file for {owner.title}."))
            options = options._replace(model=None)
        return config, [DryRun(trainer, dataset, folders, options) for dataset in config.datasets]


def of_file(path: str, options: RunOptions, second: str | None = None, given: Trainer | None = None) -> Setup:
    """Raises BadConfig. Of several trainers whose file it may be, the model's goes first."""
    file, complaints = ConfigFile(path, ConfigFile(second) if second else None), list[BadConfig]()
    trainers = [given] if given else list(TRAINERS.values())
    for trainer in sorted(trainers, key=lambda each: not (each.caches and options.model in each.caches.models)):
        try:
            if trainer.recognises(file):
                return Setup(trainer, options, trainer.named_folders(file), partial(trainer.read, file))
        except BadConfig as complaint:
            complaints.append(complaint)
    if complaints:
        raise complaints[0]
    for each in filter(None, (file, file.second)):
        if not each.text.strip():
            raise BadConfig(each.path, "It is empty.")
        each.parse(_PARSERS.get(extension_of(each.path), str))
    read = "; ".join(f"of {trainer.title}, {trainer.files}" for trainer in trainers)
    raise BadConfig(path, f"It is no file of {given.title if given else 'a known trainer'}.", f"dsindex reads: {read}.")


def of_repeat_folders(top: str, regularising: str | None, options: RunOptions) -> Setup:
    trainer, layout = with_repeat_folders()
    return Setup(trainer, options, list(filter(None, [top, regularising])), partial(layout.read, top, regularising))
