"""The mode for those calls of a known trainer that build its dataset or check its caches.

Its source shows that these write nothing that they then ask about, and delete nothing by a listing. So here the index
is believed further than elsewhere: for links, for files that don't exist, and without a watch.
"""

import bisect
import os
import time
import unicodedata
from array import array
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import DsindexError, NotFound
from ..paths import absolute
from .daemon import topic_of
from .folder_cache import FolderCache
from .layer import Layer
from .listing import once
from .modes import Mode, Place
from .snapshot import ABSENT, Facts, Snapshot

# A snapshot expires while a model loads. Latents and text caches are checked after one such pause each.
_FREE_FETCHES = 3
_METADATA = (".json", ".jsonl", ".toml")


class _Folder(FolderCache):
    def __init__(self) -> None:
        super().__init__()
        self.why_unknown: DsindexError | None = None
        self.folded: Sequence[int] | None = None
        self.tells_case = False


class TrustedMode(Mode):
    takes_any_name = True

    def __init__(self, layer: Layer, trainer: str, kinds: Sequence[str]) -> None:
        super().__init__(layer)
        self._trainer, self._kinds = trainer, kinds
        self._synced_ns: dict[str, int] = {}
        self.start_afresh()
        layer.at_fork(self._restart_clock)
        self._restart_clock()

    def start_afresh(self) -> None:
        self._folders: dict[str, _Folder] = {}
        self._absolute: dict[str, str] = {}

    def build(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Make the trainer's call that builds its dataset."""
        self._layer.run.note_known_trainer()
        self.start_afresh()
        with once.listings(on_match=self._use_caches):
            return self._layer.within(self, original, *args, **kwargs)

    def keeps_caches(self, cache_dir: str, image_dir: str) -> None:
        """Say whose caches a folder holds, if they don't lie beside their images."""
        self._layer.stale.pair(absolute(cache_dir), absolute(image_dir))

    def will_rewrite(self, cache_path: str) -> None:
        dir, name = os.path.split(os.path.abspath(cache_path))
        if not self._layer.leaves_alone(dir):
            self._layer.tally.add("drive", "cache")
            self._layer.stale.will_rewrite(dir, name)

    def finish(self) -> None:
        """Say what was answered, and free it before the trainer forks its workers."""
        self._layer.has_set_up = True
        self._layer.stale.warn()
        self._layer.tally.close_set_up(self._trainer)
        self.start_afresh()

    def place(self, dir: str, name: str, kind: str | None) -> Place | None:
        dir = self._normal(dir)
        if name in ("", os.curdir, os.pardir) or not (kind or (self._knows(dir) and not name.endswith(_METADATA))):
            return None
        if self._layer.leaves_alone(dir):
            return None
        return Place(self, self._folder(dir), dir, name, kind)

    def facts(self, place: Place, needs: str | None) -> Facts | None:
        snapshot = self._snapshot(place.dir)
        facts = snapshot and self._layer.find(snapshot, place.name)
        if not snapshot or not facts:
            if needs == "size":
                self._complain(place.dir)
            return None
        if facts is ABSENT:
            return ABSENT if self._is_absent(place, snapshot) else None
        if needs and getattr(facts, needs) is None:
            reason = "it is ignored, unreadable, too large, of an unknown kind, or a link out of the roots"
            self._layer.run.fall_back("file", f"The index can't answer for {place.path}: {reason}.")
        if place.kind == "cache":
            self._layer.stale.use(place.dir, [place.name])
        return facts

    def _knows(self, dir: str) -> bool:
        folder = self._folders.get(dir)
        return bool(folder and folder.fetches)

    def _use_caches(self, dir: str, names: Sequence[str]) -> None:
        """For names that the trainer has found by a pattern, and takes without asking more."""
        if names and self._layer.kind_of(names[0]) == "cache" and not self._layer.leaves_alone(dir := absolute(dir)):
            self._layer.within(None, self._snapshot, dir)  # So that the index is up to date.
            self._layer.within(None, self._layer.stale.use, dir, names)

    def _restart_clock(self) -> None:
        self._started_ns = time.monotonic_ns()
        self.start_afresh()

    def _normal(self, dir: str) -> str:
        if dir not in self._absolute:
            self._absolute[dir] = absolute(dir)
        return self._absolute[dir]

    def _folder(self, dir: str) -> _Folder:
        return self._folders.get(dir) or self._folders.setdefault(dir, _Folder())

    def _complain(self, dir: str) -> None:
        error = self._folder(dir).why_unknown
        # About a folder that isn't there, the trainer has its own words.
        if error and (not isinstance(error, NotFound) or os.path.isdir(dir)):
            self._layer.run.fall_back(topic_of(error), str(error))

    def _snapshot(self, dir: str) -> Snapshot | None:
        folder = self._folder(dir)
        with folder.lock:
            is_free = folder.fetches < _FREE_FETCHES or self._layer.run.verify
            is_wanted = not folder.why_unknown and (is_free or folder.is_busy)
            if not folder.live_snapshot() and is_wanted:
                folder.folded = None
                try:
                    folder.keep(self._fetch(dir))
                except DsindexError as error:
                    folder.why_unknown = error
                    if not isinstance(error, NotFound):
                        self._complain(dir)
            return folder.snapshot

    def _fetch(self, dir: str) -> Snapshot:
        layer = self._layer
        try:
            watch = layer.watch(dir)
        except OSError:
            watch = layer.watches.blind()
        # So ranks share a sync, but a script's second trainer sees what its first one wrote.
        since_ns = self._synced_ns.get(dir, self._started_ns)
        try:
            return layer.daemon.snapshot(dir, self._kinds, layer.run.sync, watch, details=False, since_ns=since_ns)
        finally:
            self._synced_ns[dir] = time.monotonic_ns()

    def _is_absent(self, place: Place, snapshot: Snapshot) -> bool:
        """SMB, exFAT, macOS and Windows take other spellings for the same name."""
        folder, name = self._folder(place.dir), place.name
        has_one_form = unicodedata.normalize("NFC", name) == unicodedata.normalize("NFD", name)
        if folder.tells_case and has_one_form:
            return True
        if (folded := folder.folded) is None:
            folded = folder.folded = array("q", sorted(map(_fold, snapshot.names())))
        at = bisect.bisect_left(folded, _fold(name))
        if at == len(folded) or folded[at] != _fold(name):
            return True
        exists = os.path.lexists(place.path)
        folder.tells_case |= has_one_form and not exists
        return not exists


def _fold(name: str) -> int:
    return hash(unicodedata.normalize("NFC", name).casefold())
