"""From what a user gives a trainer to that trainer, and its datasets.

Paths stay as typed: a trainer takes a relative one from the working directory.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dsindex.catalogue import BAD_SETTING
from dsindex.trainers.base import Config, DryRun, Folders, RunOptions, Trainer
from dsindex.trainers.config_file import BadConfig, ConfigFile
from dsindex.trainers.registry import TRAINERS, owner_of, with_repeat_folders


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
        if options.model and (owner := owner_of(options.model)) is not trainer:
            message = f"This is a dataset of {trainer.title}, but {options.model} is a model of {owner.title}."
            config.problems.insert(0, BAD_SETTING.at(config.path, message, f"Write a dataset file for {owner.title}."))
            options = options._replace(model=None)
        return config, [DryRun(trainer, dataset, folders, options) for dataset in config.datasets]


def of_file(path: str, options: RunOptions) -> Setup:
    """Raises BadConfig. Of several trainers whose file it may be, the model's goes first."""
    file, complaints = ConfigFile(path), list[BadConfig]()
    for trainer in [*([owner_of(options.model)] if options.model else []), *TRAINERS.values()]:
        try:
            if trainer.recognises(file):
                return Setup(trainer, options, trainer.named_folders(file), partial(trainer.read, file))
        except BadConfig as complaint:
            complaints.append(complaint)
    raise complaints[0]


def of_repeat_folders(top: str, regularising: str | None, options: RunOptions) -> Setup:
    trainer, layout = with_repeat_folders()
    return Setup(trainer, options, list(filter(None, [top, regularising])), partial(layout.read, top, regularising))
