"""Gather the problems of a folder, or of all that a trainer would read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from dsindex.model import Problem, from_json
from dsindex_client import Client, Policy, Sync
from dsindex_client.records import Json

_PAGE = 10_000
_CAVEATS = ("offline", "unverified", "unreadable_folders", "skipped_videos")


class Check(ABC):
    """`caveats` fills as the daemon answers."""

    def __init__(self, client: Client, sync: Sync | None) -> None:
        self.client, self.sync = client, sync
        self.caveats: Json = {}

    @abstractmethod
    def problems(self) -> Iterator[Problem]: ...

    @abstractmethod
    def files(self) -> list[str]:
        """What a deep check should read. Ask once all the problems have been taken."""

    def would_stop_at(self, path: str) -> bool:
        """If that file were damaged."""
        return True

    def problems_in(self, dir: str, policy: Policy | None, sync: Sync | None, **options: Any) -> Iterator[Problem]:
        cursor = None
        while True:
            page = self.client.problems(dir, policy, sync=sync, limit=_PAGE, cursor=cursor, **options)
            self.caveats |= {key: self.caveats.get(key) or page.get(key, 0) for key in _CAVEATS}
            if not cursor:
                self.caveats["ignored"] = self.caveats.get("ignored", 0) + page.get("ignored", 0)
            yield from (from_json(Problem, each) for each in page["problems"])
            sync, cursor = "none", page["next"]
            if not cursor:
                return
