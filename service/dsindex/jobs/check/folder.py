"""The problems of a folder, with no trainer's file to go by. The daemon knows them all."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from dsindex.model import Problem
from dsindex_client import Client, NotFound, Policy, Sync

from . import Check, deep


class Folder(NamedTuple):
    dir: str
    policy: Policy | None = None
    recursive: bool = True
    cache_dir: str | None = None
    model: str | None = None
    caption_extension: str | None = None
    full_batch: int | None = None  # the batch size, where short batches are dropped


class FolderCheck(Check):
    def __init__(self, client: Client, sync: Sync | None, folder: Folder) -> None:
        super().__init__(client, sync)
        self.folder = folder

    def problems(self) -> Iterator[Problem]:
        dir, policy, recursive, cache_dir, model, caption_extension, full_batch = self.folder
        batches = {"batch_size": full_batch, "drop_last": True} if full_batch else {}
        return self.problems_in(
            dir, policy, self.sync, recursive=recursive, cache_dir=cache_dir, model=model,
            caption_extension=caption_extension, **batches,
        )  # fmt: skip

    def files(self) -> list[str]:
        return list(filter(deep.can_read, self.paths()))

    def paths(self) -> list[str]:
        """Of all its files that aren't known to be broken, and those of its cache folder."""
        found = list(self._paths_in(os.path.abspath(self.folder.dir), self.folder.recursive))
        if self.folder.cache_dir:
            found += self._paths_in(os.path.abspath(self.folder.cache_dir), recursive=False)
        return list(dict.fromkeys(found))

    def _paths_in(self, dir: str, recursive: bool) -> Iterator[str]:
        entries = list(self.client.entries(dir, sync="none", kinds=("image", "cache")))
        yield from (os.path.join(dir, entry.name) for entry in entries if entry.type == "file")
        for entry in entries if recursive else ():
            if entry.type != "file":
                with suppress(NotFound):  # ignored, unreadable, or no folder after all
                    yield from self._paths_in(os.path.join(dir, entry.name), recursive)
