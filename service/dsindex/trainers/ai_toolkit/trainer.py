"""ai-toolkit, as the rest of dsindex sees it."""

import os
from collections.abc import Iterable, Sequence

from dsindex.model import Kind
from dsindex.names import stem_of

from ..base import Cache, Config, DryRun, Folders, Kept, RunOptions, Trainer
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

    def kept_for(self, dir: str, folders: Folders) -> Iterable[Kept]:
        for own in (os.path.join(dir, name) for name in caches.FOLDERS if name in folders.names(dir)):
            for cache in caches.in_folder(own, folders):
                name = cache.file.metadata.get("filename")
                yield Kept(cache.path, caches.stem_in(cache.file.name) or "", name if isinstance(name, str) else None)
        controls = os.path.join(dir, dry_run.CONTROLS)  # It names what it makes there like `STEM.depth.jpg`.
        for name in folders.names(controls) if dry_run.CONTROLS in folders.names(dir) else ():
            yield Kept(os.path.join(controls, name), stem_of(stem_of(name)))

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
