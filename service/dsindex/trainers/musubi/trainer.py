"""musubi-tuner, as the rest of dsindex sees it."""

import os
from collections.abc import Sequence

from ..base import Config, DryRun, Folders, RunOptions, Trainer, Training
from ..config_file import ConfigFile, values_of
from ..kohya import bucket_keys, config
from ..list_file import folders_in_list
from . import buckets, check, command, dataset_file, export, plan
from .files import CACHES, EXTENSIONS


class Musubi(Trainer):
    title = "musubi-tuner"
    policy = buckets.POLICY
    files = "its --dataset_config or --config_file"
    options = bucket_keys.OPTIONS
    is_assumed = plans_from_headers = True
    extensions = EXTENSIONS
    remedies = config.REMEDIES
    without_caption = "drops the image"
    stops_at_uncaptioned_video = True
    caches = CACHES
    list_format = export.FORMAT

    def recognises(self, file: ConfigFile) -> bool:
        return config.is_theirs(file) and config.load(file).subsets_over_sources <= 0

    def named_folders(self, file: ConfigFile) -> list[str]:
        given = config.load(file)
        lists = (table.get("image_jsonl_file") or table.get("video_jsonl_file") for table in given.tables)
        bases = ((path, base) for path in lists for base in {"", os.path.dirname(str(path))})
        listed = (dir for path, base in bases for dir in folders_in_list(path, base, by_line=True))
        return [*values_of(command.FOLDER_KEYS, given.content), *listed]

    def read(self, file: ConfigFile, options: RunOptions, folders: Folders) -> Config:
        given = config.load(file)
        return given.read(dataset_file.DIALECT, options, given.tables)

    def dry_run(self, runs: Sequence[DryRun]) -> None:
        check.dry_run(runs)

    def plan(self, runs: Sequence[DryRun]) -> list[Training]:
        return [plan.training(run) for run in runs]


TRAINER = Musubi()
