"""Answer `isfile` and its kin from the `os.listdir` that the program has just made of a folder on a share.

The drive gives each name's type with the listing, which `listdir` throws away. The index would stat each file.
"""

import os
import time
from contextlib import suppress
from typing import Any, NamedTuple

from ..layer import Layer
from ..modes import Place
from ..watches import Watch
from .ahead import LIFE_S

_MAX_ENTRIES = 100_000


class _Listing(NamedTuple):
    dir: str
    entries: dict[str, "os.DirEntry[str]"]
    watch: Watch
    expires_at: float


class FileTypes:
    _latest: _Listing | None
    _searchable: _Listing | None

    def __init__(self, layer: Layer) -> None:
        """Make it before the stand-ins are installed."""
        self._layer, self._scandir, self._listdir = layer, os.scandir, os.listdir
        self._forget()
        layer.at_fork(self._forget)

    def listdir(self, path: Any, dir: str) -> list[str]:
        """`dir` is `path`, made absolute."""
        self._forget()
        if not (watch := self._watch(dir)):
            return self._listdir(path)
        names = []
        entries: dict[str, os.DirEntry[str]] = {}
        with self._scandir(path) as listing:
            for entry in listing:
                names.append(entry.name)
                if len(entries) < _MAX_ENTRIES:
                    entries[entry.name] = entry
        self._latest = _Listing(dir, entries, watch, time.monotonic() + LIFE_S)
        return names

    def has_plain_file(self, place: Place) -> bool:
        """False if it can't be said from the listing."""
        latest = self._latest
        if not (latest and latest.dir == place.dir and time.monotonic() < latest.expires_at):
            return False
        entry = latest.entries.get(place.name)
        if not (entry and latest.watch.is_valid()) or latest.watch.has_changed(place.name):
            return False
        try:
            return entry.is_file(follow_symlinks=False) and self._may_search(latest)
        except OSError:
            return False

    def _may_search(self, listing: _Listing) -> bool:
        """A folder's permissions may allow a listing, and no stat."""
        if self._searchable is not listing and os.access(listing.dir, os.X_OK):
            self._searchable = listing
        return self._searchable is listing

    def _watch(self, dir: str) -> Watch | None:
        layer = self._layer
        if not layer.run.verify and (root := layer.root_of(dir)) and root.drive == "share":
            with suppress(OSError):
                return layer.watch(dir)
        return None

    def _forget(self) -> None:
        self._latest = self._searchable = None
