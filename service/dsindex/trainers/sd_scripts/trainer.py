"""sd-scripts, as the rest of dsindex sees it."""

from collections.abc import Sequence

from ..base import Config, DryRun, Folders, RunOptions, Trainer, Training
from ..config_file import ConfigFile
from ..kohya import config, parsing
from . import buckets, check, command, dataset_file, export, files, layout, plan


class SdScripts(Trainer):
    title = "sd-scripts"
    policy = buckets.POLICY
    extensions = files.EXTENSIONS
    stops_at_empty_caption = reads_one_caption_line = True
    caches = files.CACHES
    repeat_folders = layout.REPEAT_FOLDERS
    list_format = export.FORMAT

    def recognises(self, file: ConfigFile) -> bool:
        return config.load(file).subsets_over_sources >= 0

    def named_folders(self, file: ConfigFile) -> list[str]:
        given = config.load(file)
        if given.content:
            named = parsing.values_of(command.FOLDER_KEYS, given.content)
            subsets = (subset for table in given.tables for subset in config.tables_in(table, "subsets"))
            lists = [(subset.get("metadata_file"), subset.get("image_dir")) for subset in subsets]
        else:
            named = parsing.values_of(command.FOLDER_FLAGS, given.flags)
            lists = [(given.flags.get("in_json"), given.flags.get("train_data_dir"))]
        for path, base in lists:
            named += config.folders_in_list(path, base, by_line=str(path).endswith(".jsonl"))
        return named

    def read(self, file: ConfigFile, options: RunOptions, folders: Folders) -> Config:
        given = config.load(file)
        if not given.content:
            return layout.read_flags(given, options, folders)
        return given.read(dataset_file.DIALECT, options, given.tables)

    def dry_run(self, runs: Sequence[DryRun]) -> None:
        check.dry_run(runs)

    def plan(self, run: DryRun) -> Training:
        return plan.training(run)


TRAINER = SdScripts()
