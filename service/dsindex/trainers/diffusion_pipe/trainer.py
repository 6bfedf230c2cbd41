"""diffusion-pipe, as the rest of dsindex sees it."""

from collections.abc import Sequence

import toml

from dsindex.model import Kind

from ..base import Config, DryRun, Folders, RunOptions, Trainer
from ..config_file import ConfigFile
from . import buckets, caches, command, config, dry_run, sources

_EXTENSIONS = {
    Kind.IMAGE: (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif"),
    Kind.VIDEO: sources.VIDEO_EXTENSIONS,
}
_REMEDIES = {"skipped_folder": "Give it a [[directory]] of its own, if they should train."}


class DiffusionPipe(Trainer):
    title = "diffusion-pipe"
    policy = buckets.POLICY
    files = "its main TOML, or one with [[directory]] tables"
    options = ("model", "batch_size")
    drops_short_batches = True
    extensions = _EXTENSIONS
    folder_files = (sources.CAPTIONS,)
    without_caption = "skips what has none"
    remedies = _REMEDIES
    cache_marks = (caches.MARK,)

    def lists(self, name: str, kind: Kind) -> bool:
        return sources.kind_of(name) == kind

    def recognises(self, file: ConfigFile) -> bool:
        return command.is_main(content := file.peek(toml.loads)) or command.is_of_a_dataset(content)

    def named_folders(self, file: ConfigFile) -> list[str]:
        return command.folders_of(file)

    def read(self, file: ConfigFile, options: RunOptions, folders: Folders) -> Config:
        return config.read(file, options)

    def dry_run(self, runs: Sequence[DryRun]) -> None:
        dry_run.dry_run(runs)


TRAINER = DiffusionPipe()
