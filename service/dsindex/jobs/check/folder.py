"""The problems of a folder, with no trainer's file to go by. The daemon knows them all."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from dsindex.catalogue import Problem
from dsindex_client import Client, NotFound, Policy, Sync
from dsindex_client.records import Json

from . import Check, deep

_PAGE = 10_000
_CAVEATS = ("offline", "unverified", "unreadable_folders", "skipped_videos", "ignored")


@dataclass
class FolderCheck(Check):
    """With `kind`, it lists those problems alone."""

    client: Client
    sync: Sync | None
    dir: str
    policy: Policy | None = None
    recursive: bool = True
    cache_dir: str | None = None
    model: str | None = None
    caption_extension: str | None = None
    batch_size: int | None = None
    drop_last: bool = False
    kind: str | None = None
    caveats: Json = field(default_factory=dict)

    def problems(self) -> Iterator[Problem]:
        names = "recursive", "cache_dir", "model", "caption_extension", "batch_size", "drop_last", "kind"
        options, sync, cursor = {name: getattr(self, name) for name in names}, self.sync, None
        while True:
            page = self.client.problems(self.dir, self.policy, sync=sync, limit=_PAGE, cursor=cursor, **options)
            self.caveats |= {key: self.caveats.get(key) or page[key] for key in _CAVEATS}
            yield from (Problem(**each) for each in page["problems"])
            sync, cursor = "none", page["next"]
            if not cursor:
                return

    def files(self) -> list[str]:
        return list(filter(deep.can_read, self.paths()))

    def paths(self) -> list[str]:
        """Of all its files that aren't known to be broken, and those of its cache folder."""
        found = list(self._paths_in(os.path.abspath(self.dir), self.recursive))
        if self.cache_dir:
            found += self._paths_in(os.path.abspath(self.cache_dir), recursive=False)
        return list(dict.fromkeys(found))

    def _paths_in(self, dir: str, recursive: bool) -> Iterator[str]:
        entries = list(self.client.entries(dir, sync="none", kinds=("image", "cache")))
        yield from (os.path.join(dir, entry.name) for entry in entries if entry.type == "file")
        for entry in entries if recursive else ():
            if entry.type != "file":
                with suppress(NotFound):  # ignored, unreadable, or no folder after all
                    yield from self._paths_in(os.path.join(dir, entry.name), recursive)
