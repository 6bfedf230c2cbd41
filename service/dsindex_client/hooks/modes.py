"""How far the index is believed: by `DefaultMode` for any program, and by `TrustedMode` for trainers that we know."""

import os
import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from ..errors import DsindexError, NotFound
from ..records import Sync
from .daemon import topic_of
from .folder_cache import FolderCache
from .snapshot import ABSENT, Facts, Snapshot

if TYPE_CHECKING:
    from .layer import Layer

# So that a few questions about a huge folder don't wait for all of it to be checked.
_FILES_PER_QUESTION = 1000


class Place(NamedTuple):
    """A file that the index may know. `dir` is absolute, and `kind` is what the name's extension suggests."""

    mode: "Mode"
    folder: FolderCache
    dir: str
    name: str
    kind: str | None

    @property
    def path(self) -> str:
        return os.path.join(self.dir, self.name)


class Mode(ABC):
    takes_any_name = False

    def __init__(self, layer: "Layer") -> None:
        self._layer = layer

    @abstractmethod
    def place(self, dir: str, name: str, kind: str | None) -> Place | None: ...

    @abstractmethod
    def facts(self, place: Place, needs: str | None) -> Facts | None:
        """None sends the question to the drive. `needs` names the field that it is about, if it is about content."""


class DefaultMode(Mode):
    """Answers only for a plain file that exists, in a folder whose every change on this host is seen.

    A link can change under another name. A file that the index lacks may have come from another host since.
    """

    def __init__(self, layer: "Layer") -> None:
        super().__init__(layer)
        self.start_afresh()

    def start_afresh(self) -> None:
        self._folders: dict[tuple[str, str | None], FolderCache] = {}
        self._filled: list[FolderCache] = []

    def place(self, dir: str, name: str, kind: str | None) -> Place | None:
        if not self._layer.serves(dir, insist=kind == "image"):
            return None
        folder = self._folders.get((dir, kind)) or self._folders.setdefault((dir, kind), FolderCache())
        return Place(self, folder, dir, name, kind)

    def facts(self, place: Place, needs: str | None) -> Facts | None:
        snapshot = place.folder.live_snapshot() or self._renew(place, needs)
        facts = snapshot and self._layer.find(snapshot, place.name)
        if not facts or facts is ABSENT or facts.link or not facts.stat:
            return None
        if place.kind == "cache":
            self._layer.stale.use(place.dir, [place.name])
            self._layer.stale.warn(of_all=True)
        return facts

    def _renew(self, place: Place, needs: str | None) -> Snapshot | None:
        folder, fetches = place.folder, place.folder.fetches
        would_help = folder.is_busy and not (needs and folder.is_opened_anyway)
        is_wanted = not fetches or would_help or (self._layer.run.verify and not folder.has_failed)
        if not is_wanted or self._layer.is_training():
            return None
        with folder.lock:
            try:
                if folder.fetches == fetches and (fetches or self._has_asked_enough(place)):
                    folder.keep(self._fetch(place))
            except DsindexError as error:
                folder.keep(None)
                if not fetches and not isinstance(error, NotFound):  # Not found is ignored, or yet to be made.
                    self._layer.complain(topic_of(error), str(error))
            return folder.live_snapshot()

    def _has_asked_enough(self, place: Place) -> bool:
        folder, run = place.folder, self._layer.run
        if run.strict or run.verify:
            return True
        if folder.names is None:
            folder.names = self._layer.daemon.count(place.dir, place.kind or "none")
        folder.first_questions += 1
        return folder.first_questions * _FILES_PER_QUESTION >= folder.names

    def _fetch(self, place: Place) -> Snapshot | None:
        layer = self._layer
        for folder in self._filled:
            folder.drop_if_expired()
        self._filled = [*(folder for folder in self._filled if folder.snapshot), place.folder]
        try:
            watch = layer.watch(place.dir)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None
        except OSError as error:
            layer.complain("watch", f"The trainer's own writes can't be seen, since {error.strerror}.")
            return None
        sync: Sync = "exact" if place.folder.fetches or layer.writes.may_be_unindexed() else layer.run.sync
        kinds, since_ns = [place.kind or "none"], time.monotonic_ns()
        return layer.daemon.snapshot(place.dir, kinds, sync, watch, details=True, since_ns=since_ns)
