"""OneTrainer, as the rest of dsindex sees it."""

import json
import os
from collections.abc import Sequence

from dsindex.model import Kind

from ..base import Config, DryRun, Folders, RunOptions, Trainer
from ..config_file import ConfigFile
from . import buckets, command, config, dry_run

_EXTENSIONS = {
    Kind.IMAGE: (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif"),
    Kind.VIDEO: (".webm", ".mkv", ".flv", ".avi", ".mov", ".wmv", ".mp4", ".mpeg", ".m4v"),
}
_REMEDIES = {"skipped_folder": "Turn on include_subdirectories for the concept, if they should train."}


class OneTrainer(Trainer):
    title = "OneTrainer"
    policy = buckets.POLICY
    files = "a config, a preset or a list of concepts"
    options = ("model", "batch_size", "resolution")
    drops_short_batches = True
    extensions = _EXTENSIONS
    companion_marks = dry_run.MARKS
    remedies = _REMEDIES

    def lists(self, name: str, kind: Kind) -> bool:
        stem, extension = os.path.splitext(name)
        return extension.lower() in self.extensions.get(kind, ()) and not stem.endswith(self.companion_marks)

    def recognises(self, file: ConfigFile) -> bool:
        return command.is_a_config(content := file.peek(json.loads)) or command.is_of_concepts(content)

    def named_folders(self, file: ConfigFile) -> list[str]:
        return command.folders_of(*command.contents_of(file, file.second))

    def read(self, file: ConfigFile, options: RunOptions, folders: Folders) -> Config:
        return config.read(file, options)

    def dry_run(self, runs: Sequence[DryRun]) -> None:
        dry_run.dry_run(runs)


TRAINER = OneTrainer()
