"""The options that say what a trainer is given, for `check`, `buckets` and `clean`."""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from dsindex.buckets import parse_size
from dsindex.errors import Invalid
from dsindex.jobs.dataset_config import Description
from dsindex.trainers import owner_of
from dsindex.trainers.datasets import Launch
from dsindex.trainers.datasets.bucket_keys import TRAINERS_NAMES
from dsindex_client import Policy

from .policy import gathered


def _option(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Trainer", **options)


@dataclass(frozen=True, kw_only=True)
class TrainerOptions:
    dataset_config: Annotated[
        Path | None,
        _option(
            "--dataset-config",
            "--config-file",
            help="Instead of DIR: the dataset file of sd-scripts or musubi-tuner, or their --config_file.",
        ),
    ] = None
    train_data_dir: Annotated[str | None, _option(help="Instead of DIR: a folder of folders named like 10_cat.")] = None
    reg_data_dir: Annotated[str | None, _option(help="The regularisation images that go with it.")] = None
    model: Annotated[str | None, _option(help="The suffix in the model's cache names: flux, sdxl, qi, wan...")] = None
    caption_extension: Annotated[str | None, _option(help="Count only these files as captions.")] = None
    batch_size: Annotated[int | None, _option(min=1, help="The run's batch size.")] = None
    cache_latents: Annotated[
        bool | None, _option("--cache-latents/--no-cache-latents", help="Whether sd-scripts is run with that flag.")
    ] = None
    trainer_version: Annotated[str | None, _option(help="Such as 0.11, where versions differ.")] = None

    def description(self, dir: str | None, policy: Policy) -> Description | None:
        """None if the user has named a plain folder. Raises BadConfig."""
        if [dir, self.dataset_config, self.train_data_dir].count(None) != 2:
            raise typer.BadParameter("Give either DIR, --dataset-config or --train-data-dir.")
        if self.reg_data_dir and not self.train_data_dir:
            raise typer.BadParameter("--reg-data-dir goes with --train-data-dir.")
        if dir is not None:
            return None
        if policy.keys() - {*TRAINERS_NAMES, "architecture"}:
            raise typer.BadParameter("The trainer's settings decide the policy. To try another, give DIR instead.")
        try:
            launch, settings = Launch(self.model or policy.get("architecture"), self._version()), self._settings(policy)
            if launch.model:
                owner_of(launch.model)
        except Invalid as error:
            raise typer.BadParameter(str(error)) from None
        if self.dataset_config:
            return Description.of_file(self.dataset_config, launch, settings)
        flags = {"train_data_dir": self.train_data_dir, "reg_data_dir": self.reg_data_dir}
        return Description(self.train_data_dir or "", launch, settings, flags)

    def _version(self) -> tuple[int, ...] | None:
        if self.trainer_version and not re.fullmatch(r"v?[0-9]+(\.[0-9]+)+", self.trainer_version):
            raise Invalid(f"--trainer-version: {self.trainer_version!r} is not a version like 0.11.")
        return tuple(map(int, self.trainer_version.lstrip("v").split("."))) if self.trainer_version else None

    def _settings(self, policy: Policy) -> dict[str, Any]:
        """They fill in for keys that a dataset file leaves out, as the trainer's own flags would."""
        given: dict[str, Any] = {key: policy.get(name) for name, key in TRAINERS_NAMES.items()}
        if "resolution" in policy:
            given["resolution"] = list(parse_size(str(policy["resolution"]), "--resolution"))
        given |= {key: getattr(self, key) for key in ("batch_size", "caption_extension", "cache_latents")}
        if self.cache_latents is False:
            given["cache_latents_to_disk"] = False
        return {key: value for key, value in given.items() if value is not None}


takes_trainer = gathered("trainer", list(inspect.signature(TrainerOptions).parameters.values()), TrainerOptions)
