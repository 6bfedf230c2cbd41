"""The view for those calls of a known trainer that build its dataset or check its caches.

Its source shows that these write nothing that they then ask about, and delete nothing by a listing. So here the index
is believed further than elsewhere: for listings, for links, for files that don't exist, and without inotify.
"""

import bisect
import os
import time
import unicodedata
from array import array
from collections.abc import Sequence
from contextlib import suppress

from ..errors import DsindexError, NotFound
from ..paths import absolute
from .daemon import topic_of
from .layer import Layer
from .shelf import Shelf
from .table import ABSENT, Facts, Table
from .view import Place, View

# A table expires while a model loads. Latents and text caches are checked after one such pause each.
_FREE_FETCHES = 3
_METADATA = (".json", ".jsonl", ".toml")


class _Folder(Shelf):
    def __init__(self) -> None:
        super().__init__()
        self.why_unknown: DsindexError | None = None
        self.names_text: str | None = None
        self.folded: Sequence[int] | None = None
        self.tells_case = False


class SetUp(View):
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

    def begin(self) -> None:
        self._layer.run.note_known_trainer()
        self.start_afresh()

    def finish(self) -> None:
        """Say what was answered, and free it before the trainer forks its workers."""
        self._layer.has_set_up = True
        self._layer.stale.warn()
        self._layer.tally.close_set_up(self._trainer)
        self.start_afresh()

    def place(self, dir: str, name: str, kind: str | None) -> Place | None:
        dir = self._normal(dir)
        if name in ("", os.curdir, os.pardir) or not (kind or (self.knows(dir) and not name.endswith(_METADATA))):
            return None
        return Place(self, self._folder(dir), dir, name, kind)

    def facts(self, place: Place, needs: str | None) -> Facts | None:
        table = self._table(place.dir)
        facts = table and self._layer.find(table, place.name)
        if not table or not facts:
            if needs == "size":
                self._complain(place.dir)
            return None
        if facts is ABSENT:
            return ABSENT if self._is_absent(place, table) else None
        if needs and getattr(facts, needs) is None:
            reason = "it is ignored, unreadable, too large, of an unknown kind, or a link out of the roots"
            self._layer.run.fall_back("file", f"The index can't answer for {place.path}: {reason}.")
        if place.kind == "cache":
            self._layer.stale.use(place.dir, [place.name])
        return facts

    def knows(self, dir: str) -> bool:
        folder = self._folders.get(self._normal(dir))
        return bool(folder and folder.fetches)

    def has_folder(self, dir: str) -> bool:
        return self._table(self._normal(dir)) is not None

    def names(self, dir: str) -> list[str] | None:
        """In name order. None if only the drive can say."""
        dir = self._normal(dir)
        table, folder = self._table(dir), self._folder(dir)
        if not table or (table.watch and table.watch.has_other_names):
            self._complain(dir)
            return None
        if folder.names_text is None:
            folder.names_text = "/".join(table.names())
        return folder.names_text.split("/") if table.length else []

    def use_caches(self, dir: str, names: Sequence[str]) -> None:
        """For names that the trainer has found by a pattern, and takes without asking more."""
        if names and self._layer.kind_of(names[0]) == "cache":
            self._layer.stale.use(self._normal(dir), names)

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

    def _table(self, dir: str) -> Table | None:
        folder = self._folder(dir)
        with folder.lock:
            is_free = folder.fetches < _FREE_FETCHES or self._layer.run.verify
            is_wanted = not folder.why_unknown and (is_free or folder.is_busy)
            if not folder.live_table() and is_wanted:
                folder.names_text = folder.folded = None
                try:
                    folder.stock(self._fetch(dir))
                except DsindexError as error:
                    folder.why_unknown = error
                    if not isinstance(error, NotFound):
                        self._complain(dir)
            return folder.table

    def _fetch(self, dir: str) -> Table:
        layer, watch = self._layer, None
        with suppress(OSError):
            watch = layer.watches.watch(dir)
        # So ranks share a sync, but a script's second trainer sees what its first one wrote.
        since_ns = self._synced_ns.get(dir, self._started_ns)
        try:
            return layer.daemon.table(dir, self._kinds, layer.run.sync, watch, details=False, since_ns=since_ns)
        finally:
            self._synced_ns[dir] = time.monotonic_ns()

    def _is_absent(self, place: Place, table: Table) -> bool:
        """SMB, exFAT, macOS and Windows take other spellings for the same name."""
        folder, name = self._folder(place.dir), place.name
        has_one_form = unicodedata.normalize("NFC", name) == unicodedata.normalize("NFD", name)
        if folder.tells_case and has_one_form:
            return True
        if (folded := folder.folded) is None:
            folded = folder.folded = array("q", sorted(map(_fold, table.names())))
        at = bisect.bisect_left(folded, _fold(name))
        if at == len(folded) or folded[at] != _fold(name):
            return True
        exists = os.path.lexists(place.path)
        folder.tells_case |= has_one_form and not exists
        return not exists


def _fold(name: str) -> int:
    return hash(unicodedata.normalize("NFC", name).casefold())
