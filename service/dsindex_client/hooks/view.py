"""How far the index is believed. `Cautious` is for any program, and `set_up.SetUp` for trainers whose ways we know."""

import os
import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from ..errors import DsindexError, NotFound
from ..records import Sync
from .daemon import topic_of
from .shelf import Shelf
from .table import ABSENT, Facts, Table

if TYPE_CHECKING:
    from .layer import Layer

# What a table costs to fetch, and how much of that a process may spend before it knows that the drive is slow.
_REQUEST_S, _NAME_S = 0.003, 0.00003
_DISK_ALLOWANCE_S, _SHARE_ALLOWANCE_S = 0.05, 1.0


class Place(NamedTuple):
    """A file that the index may know. `dir` is absolute, and `kind` is what the name's extension suggests."""

    view: "View"
    shelf: Shelf
    dir: str
    name: str
    kind: str | None

    @property
    def path(self) -> str:
        return os.path.join(self.dir, self.name)


class View(ABC):
    takes_any_name = False

    def __init__(self, layer: "Layer") -> None:
        self._layer = layer

    @abstractmethod
    def place(self, dir: str, name: str, kind: str | None) -> Place | None: ...

    @abstractmethod
    def facts(self, place: Place, needs: str | None) -> Facts | None:
        """None sends the question to the drive. `needs` names the field that it is about, if it is about content."""


class Cautious(View):
    """Answers only for a plain file that exists, in a folder whose every change on this host is seen.

    A link can change under another name. A file that the index lacks may have come from another host since.
    """

    def __init__(self, layer: "Layer") -> None:
        super().__init__(layer)
        self.start_afresh()

    def start_afresh(self) -> None:
        self._shelves: dict[tuple[str, str | None], Shelf] = {}
        self._stocked: list[Shelf] = []
        self._spent_s = 0.0

    def place(self, dir: str, name: str, kind: str | None) -> Place | None:
        if not self._layer.serves(dir, insist=kind == "image"):
            return None
        shelf = self._shelves.get((dir, kind)) or self._shelves.setdefault((dir, kind), Shelf())
        return Place(self, shelf, dir, name, kind)

    def facts(self, place: Place, needs: str | None) -> Facts | None:
        table = place.shelf.live_table() or self._restock(place, needs)
        facts = table and self._layer.find(table, place.name)
        if not facts or facts is ABSENT or facts.link or not facts.stat:
            return None
        if place.kind == "cache":
            self._layer.stale.use(place.dir, [place.name])
            self._layer.stale.warn(of_all=True)
        return facts

    def _restock(self, place: Place, needs: str | None) -> Table | None:
        shelf, is_eager = place.shelf, self._layer.run.is_eager
        if shelf.fetches:
            would_help = (is_eager or shelf.waited_s > 0) and not (needs and shelf.is_opened_anyway)
            is_wanted = (shelf.is_busy and would_help) or (self._layer.run.verify and not shelf.has_failed)
        else:
            is_wanted = is_eager or shelf.waited_s >= shelf.unpaid_s
        if not is_wanted or self._layer.is_training():
            return None
        fetches = shelf.fetches
        with shelf.lock:
            try:
                if shelf.fetches == fetches and (fetches or is_eager or self._pays(place)):
                    shelf.stock(self._fetch(place))
            except DsindexError as error:
                shelf.stock(None)
                if not fetches and not isinstance(error, NotFound):  # Not found is ignored, or yet to be made.
                    self._layer.complain(topic_of(error), str(error))
            return shelf.live_table()

    def _pays(self, place: Place) -> bool:
        """Once the drive has cost as much as the table would, that is fetched. So neither costs double."""
        shelf = place.shelf
        allowance_s = _SHARE_ALLOWANCE_S if self._layer.roots.is_on_share(place.dir) else _DISK_ALLOWANCE_S
        credit_s = shelf.waited_s + max(0, allowance_s - self._spent_s)
        if shelf.names is None and credit_s >= _REQUEST_S:
            self._spent_s += _REQUEST_S
            shelf.names = self._layer.daemon.count(place.dir, place.kind or "none")
        cost_s = _REQUEST_S + (shelf.names or 0) * _NAME_S
        shelf.unpaid_s = cost_s - (credit_s - shelf.waited_s)
        if cost_s <= credit_s:
            self._spent_s += max(0, cost_s - shelf.waited_s)
        return cost_s <= credit_s

    def _fetch(self, place: Place) -> Table | None:
        layer = self._layer
        for shelf in self._stocked:
            shelf.drop_if_expired()
        self._stocked = [*(shelf for shelf in self._stocked if shelf.table), place.shelf]
        try:
            watch = layer.watches.watch(place.dir)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None
        except OSError as error:
            layer.complain("watch", f"The trainer's own writes can't be seen, since {error.strerror}.")
            return None
        sync: Sync = "exact" if place.shelf.fetches or layer.writes.may_be_unindexed() else layer.run.sync
        kinds, since_ns = [place.kind or "none"], time.monotonic_ns()
        return layer.daemon.table(place.dir, kinds, sync, watch, details=True, since_ns=since_ns)
