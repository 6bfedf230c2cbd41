"""The options that say what a trainer is given, for `check`, `buckets` and `clean`."""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from dsindex.buckets import parse_size
from dsindex.errors import Invalid
from dsindex.jobs import configs
from dsindex.trainers.base import RunOptions
from dsindex.trainers.registry import owner_of
from dsindex_client import Policy

from .policy import gathered

# The bucket parameters that stand in for a trainer's flags.
_AS_FLAGS = {"resolution", "enable_bucket", "no_upscale", "step", "min_side", "max_side", "architecture"}


def _option(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Trainer", **options)


@dataclass(frozen=True, kw_only=True)
class TrainerOptions:
    dataset_config: Annotated[
        Path | None,
        _option(
            "--dataset-config",
            "--config-file",
            help="Instead of DIR: the trainer's dataset file, or its --config_file.",
        ),
    ] = None
    train_data_dir: Annotated[str | None, _option(help="Instead of DIR: a folder of folders named like 10_cat.")] = None
    reg_data_dir: Annotated[str | None, _option(help="The regularisation images that go with it.")] = None
    model: Annotated[str | None, _option(help="The suffix in the model's cache names: flux, sdxl, qi, wan...")] = None
    caption_extension: Annotated[str | None, _option(help="Count only these files as captions.")] = None
    batch_size: Annotated[int | None, _option(min=1, help="The run's batch size.")] = None
    cache_latents: Annotated[
        bool | None, _option("--cache-latents/--no-cache-latents", help="Whether the trainer is run with that flag.")
    ] = None
    trainer_version: Annotated[str | None, _option(help="Such as 0.11, where versions differ.")] = None

    def setup(self, dir: str | None, policy: Policy) -> configs.Setup | None:
        """None if the user has named a plain folder. Raises BadConfig."""
        if [dir, self.dataset_config, self.train_data_dir].count(None) != 2:
            raise typer.BadParameter("Give either DIR, --dataset-config or --train-data-dir.")
        if self.reg_data_dir and not self.train_data_dir:
            raise typer.BadParameter("--reg-data-dir goes with --train-data-dir.")
        if dir is not None:
            return None
        if policy.keys() - _AS_FLAGS:
            raise typer.BadParameter("The trainer's settings decide the policy. To try another, give DIR instead.")
        model = self.model or policy.get("architecture")
        try:
            options = RunOptions(
                model, self._version(), policy, self.batch_size, self.caption_extension, self.cache_latents
            )
            parse_size(str(policy.get("resolution", 1)), "--resolution")
            if model:
                owner_of(model)
        except Invalid as error:
            raise typer.BadParameter(str(error)) from None
        if self.dataset_config:
            return configs.of_file(str(self.dataset_config), options)
        return configs.of_repeat_folders(self.train_data_dir or "", self.reg_data_dir, options)

    def _version(self) -> tuple[int, ...] | None:
        if self.trainer_version and not re.fullmatch(r"v?[0-9]+(\.[0-9]+)+", self.trainer_version):
            raise Invalid(f"--trainer-version: {self.trainer_version!r} is not a version like 0.11.")
        return tuple(map(int, self.trainer_version.lstrip("v").split("."))) if self.trainer_version else None


takes_trainer = gathered("trainer", list(inspect.signature(TrainerOptions).parameters.values()), TrainerOptions)
