"""Gather the problems of a folder, or of all that a trainer would read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from dsindex.catalogue import Problem
from dsindex_client.records import Json


class Check(ABC):
    """`caveats` fills as the daemon answers."""

    caveats: Json

    @abstractmethod
    def problems(self) -> Iterator[Problem]: ...

    @abstractmethod
    def files(self) -> list[str]:
        """What a deep check should read. Ask once all the problems have been taken."""

    @property
    def about(self) -> Json:
        """For a trainer's file: the `trainer`, and what was `assumed`."""
        return {}

    def would_stop_at(self, path: str) -> bool:
        """If that file were damaged."""
        return True
