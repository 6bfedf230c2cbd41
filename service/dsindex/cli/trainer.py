"""The options that say what a trainer is given, for the commands that take its file."""

import inspect
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from dsindex.buckets import parse_size
from dsindex.errors import Invalid
from dsindex.jobs import configs
from dsindex.trainers.base import RunOptions
from dsindex.trainers.registry import TRAINERS, owner_of
from dsindex_client import Policy

from .policy import gathered

_DECIDED = "The trainer's settings decide the policy. To try another, give a folder instead."


def is_named_as_a_config(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in (".toml", ".json", ".jsonc", ".yaml", ".yml", ".env")


def _is_file(path: str) -> bool:
    """A folder may be away, or only the daemon may see it. So a name with no extension isn't looked up on the drive,
    where that could hang, and a file that is missing shows by its name.
    """
    if is_named_as_a_config(path):
        return not os.path.isdir(path)
    return os.path.splitext(path)[1][1:].isalpha() and os.path.isfile(path)


def _option(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Trainer", **options)


@dataclass(frozen=True, kw_only=True)
class TrainerOptions:
    dataset_config: Annotated[Path | None, _option(help="A trainer's file of datasets.")] = None
    config_file: Annotated[Path | None, _option(help="A trainer's main file. Both may be given.")] = None
    trainer: Annotated[
        str | None, _option(help=f"Whose file it is, where that is in doubt: {', '.join(TRAINERS)}.")
    ] = None
    train_data_dir: Annotated[str | None, _option(help="Instead of PATH: folders named like 10_cat.")] = None
    reg_data_dir: Annotated[str | None, _option(help="The regularisation images that go with it.")] = None
    model: Annotated[str | None, _option(help="The model, where the file doesn't say: flux, sdxl, qi, wan...")] = None
    caption_extension: Annotated[str | None, _option(help="Count only these files as captions.")] = None
    batch_size: Annotated[int | None, _option(min=1, help="The run's batch size.")] = None
    cache_latents: Annotated[
        bool | None, _option("--cache-latents/--no-cache-latents", help="Whether the trainer is run with that flag.")
    ] = None
    trainer_version: Annotated[str | None, _option(help="Such as 0.11, where versions differ.")] = None

    @property
    def names_a_run(self) -> bool:
        return bool(self.dataset_config or self.config_file or self.train_data_dir or self.reg_data_dir or self.trainer)

    def setup(self, path: str | None, policy: Policy) -> configs.Setup | None:
        """None if the user has named a plain folder. Raises BadConfig."""
        is_file = path is not None and _is_file(path)
        files = [str(each) for each in (self.config_file, is_file and path, self.dataset_config) if each]
        if [path is not None and not is_file, bool(files), bool(self.train_data_dir)].count(True) != 1 or files[2:]:
            raise typer.BadParameter("Give either a folder, one or two files of a trainer, or --train-data-dir.")
        if self.reg_data_dir and not self.train_data_dir:
            raise typer.BadParameter("--reg-data-dir goes with --train-data-dir.")
        if self.trainer and not files:
            raise typer.BadParameter("--trainer goes with a trainer's file. For a folder, give --policy.")
        if not (files or self.train_data_dir):
            return None
        try:
            setup = self._of_files(files, policy)
            self._refuse_unused(setup, policy)
            if setup.options.model and setup.trainer.caches:
                owner_of(setup.options.model)
        except Invalid as error:
            raise typer.BadParameter(str(error)) from None
        return setup

    def _of_files(self, files: list[str], policy: Policy) -> configs.Setup:
        if "policy" in policy:
            raise Invalid(_DECIDED)
        if self.trainer and self.trainer not in TRAINERS:
            raise Invalid(f"--trainer: {self.trainer!r} is not one of {', '.join(TRAINERS)}.")
        parse_size(str(policy.get("resolution", 1)), "--resolution")
        model = self.model or policy.get("architecture")
        options = RunOptions(
            model, self._version(), policy, self.batch_size, self.caption_extension, self.cache_latents
        )
        if not files:
            return configs.of_repeat_folders(self.train_data_dir or "", self.reg_data_dir, options)
        return configs.of_file(files[0], options, next(iter(files[1:]), None), TRAINERS.get(self.trainer or ""))

    def _refuse_unused(self, setup: configs.Setup, policy: Policy) -> None:
        """So that nobody believes that it took effect."""
        if policy.keys() - setup.trainer.options:
            raise Invalid(_DECIDED)
        for name, value in setup.options._asdict().items():
            if value is not None and name not in ("policy", *setup.trainer.options):
                flag = "trainer-version" if name == "version" else name.replace("_", "-")
                raise Invalid(f"--{flag} has no effect on the files of {setup.trainer.title}. Leave it out.")

    def _version(self) -> tuple[int, ...] | None:
        if self.trainer_version and not re.fullmatch(r"v?[0-9]+(\.[0-9]+)+", self.trainer_version):
            raise Invalid(f"--trainer-version: {self.trainer_version!r} is not a version like 0.11.")
        return tuple(map(int, self.trainer_version.lstrip("v").split("."))) if self.trainer_version else None


takes_trainer = gathered("trainer", list(inspect.signature(TrainerOptions).parameters.values()), TrainerOptions)
