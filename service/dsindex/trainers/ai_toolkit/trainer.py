"""ai-toolkit, as the rest of dsindex sees it."""

from collections.abc import Iterable, Sequence

from dsindex.model import Kind

from ..base import Cache, Config, DryRun, Folders, RunOptions, Trainer
from ..config_file import ConfigFile
from . import buckets, caches, command, companions, config, dry_run

_EXTENSIONS = {
    Kind.IMAGE: companions.IMAGE_EXTENSIONS,
    Kind.VIDEO: (".mp4", ".avi", ".mov", ".webm", ".mkv", ".wmv", ".m4v", ".flv"),
}
_REMEDIES = {"skipped_folder": "It doesn't follow links to folders. Give this one a dataset of its own."}


class AiToolkit(Trainer):
    title = "ai-toolkit"
    policy = buckets.POLICY
    files = "a job's YAML or JSON"
    extensions = _EXTENSIONS
    own_folders = dry_run.OWN_FOLDERS
    turns_videos = True
    remedies = _REMEDIES
    cache_folders = caches.FOLDERS

    def lists(self, name: str, kind: Kind) -> bool:
        return name[:1] != "." and name.lower().endswith(self.extensions.get(kind, ()))

    def caches_in(self, dir: str, folders: Folders) -> Iterable[Cache]:
        return caches.in_folder(dir, folders)

    def stem_in(self, cache_name: str) -> str | None:
        return caches.stem_in(cache_name)

    def recognises(self, file: ConfigFile) -> bool:
        return command.is_a_job(file)

    def named_folders(self, file: ConfigFile) -> list[str]:
        return command.folders_of(command.parse(file))

    def read(self, file: ConfigFile, options: RunOptions, folders: Folders) -> Config:
        return config.read(file, folders)

    def dry_run(self, runs: Sequence[DryRun]) -> None:
        dry_run.dry_run(runs)


TRAINER = AiToolkit()
