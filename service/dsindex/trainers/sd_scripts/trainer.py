"""sd-scripts, as the rest of dsindex sees it."""

from collections.abc import Sequence

from ..base import Config, DryRun, Folders, RunOptions, Trainer, Training
from ..config_file import ConfigFile, values_of
from ..kohya import bucket_keys, config
from ..list_file import folders_in_list
from . import buckets, check, command, dataset_file, export, layout, plan
from .files import CACHES, EXTENSIONS


class SdScripts(Trainer):
    title = "sd-scripts"
    policy = buckets.POLICY
    files = "its --dataset_config or --config_file, or the JSON that kohya_ss saves"
    options = bucket_keys.OPTIONS
    is_assumed = plans_from_headers = True
    extensions = EXTENSIONS
    remedies = config.REMEDIES
    stops_at_empty_caption = reads_one_caption_line = True
    caches = CACHES
    repeat_folders = layout.REPEAT_FOLDERS
    list_format = export.FORMAT

    def recognises(self, file: ConfigFile) -> bool:
        return config.is_theirs(file) and config.load(file).subsets_over_sources >= 0

    def named_folders(self, file: ConfigFile) -> list[str]:
        given = config.load(file)
        if given.content:
            named = values_of(command.FOLDER_KEYS, given.content)
            subsets = (subset for table in given.tables for subset in config.tables_in(table, "subsets"))
            lists = [(subset.get("metadata_file"), subset.get("image_dir")) for subset in subsets]
        else:
            named = values_of(command.FOLDER_FLAGS, given.flags)
            lists = [(given.flags.get("in_json"), given.flags.get("train_data_dir"))]
        for path, base in lists:
            named += folders_in_list(path, base, by_line=str(path).endswith(".jsonl"))
        return named

    def read(self, file: ConfigFile, options: RunOptions, folders: Folders) -> Config:
        given = config.load(file)
        if not given.content:
            return layout.read_flags(given, options, folders)
        return given.read(dataset_file.DIALECT, options, given.tables)

    def dry_run(self, runs: Sequence[DryRun]) -> None:
        check.dry_run(runs)

    def plan(self, runs: Sequence[DryRun]) -> list[Training]:
        return [plan.training(run) for run in runs]


TRAINER = SdScripts()
