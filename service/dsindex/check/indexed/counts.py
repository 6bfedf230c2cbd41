"""How many problems a folder has, and in which stretches of its names.

Counting reads every row once, and the counts stand until the folder changes. Those for the default settings are kept in
the index, so that they come at once after a restart, and a list reads only the stretches that have something to show.
"""

import asyncio
import hashlib
import json
import os
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import dsindex
from dsindex.catalogue import MISSING_CAPTION, Problem, Severity
from dsindex.formats.images import MAX_PIXELS, UNREAD_EXTENSIONS
from dsindex.model import Folder, Kind, Scope
from dsindex.store import folder_results, lookups
from dsindex.store.database import Database
from dsindex.store.folder_results import FolderResult
from dsindex.trainers.registry import keeper_of

from ..rule import OF_PLAIN_IMAGES, Context
from ..rules.captions import all_missing
from .examine import CheckSettings, Subject, examine

TOPIC = "problem counts"
_SETTINGS_KEPT, _MOST_UNSAVED = 8, 500
# (kind, severity) -> number of problems
Counts = Counter[tuple[str, Severity]]


class FolderCounts(NamedTuple):
    """`stretches` maps the name that each starts after to its counts, where there are any."""

    version: int
    has_captions: bool
    stretches: dict[str, Counts]
    of_folder: list[Problem]
    caches: int = 0


class ProblemCounts:
    """Of one index. It counts ahead for the default settings, and for those that were last `shown` in the dashboard."""

    def __init__(self, db: Database) -> None:
        self.db, self.shown = db, CheckSettings()
        self._default: dict[int, FolderCounts] = {}
        self._parents: dict[int, Folder] = {}  # of the trainers' cache folders
        self._with_parents: dict[int, FolderCounts] = {}
        self._others: dict[object, dict[int, FolderCounts]] = {}
        self._unsaved: list[FolderResult] = []
        self._locks: WeakValueDictionary[Subject, asyncio.Lock] = WeakValueDictionary()

    async def load(self) -> None:
        stored = await folder_results.load(self.db, TOPIC)
        self._default = {each.folder_id: _parsed(each) for each in stored if each.value.startswith(_code_digest())}

    def has(self, subject: Subject) -> bool:
        counts = self._kept_for(subject).get(subject.folder.id)
        return not (subject.folder.tally or subject.sources) or (
            counts is not None and counts.version == _version(subject)
        )

    async def get(self, subject: Subject) -> FolderCounts:
        """Those who ask for the same counts at once share the work."""
        if not (subject.folder.tally or subject.sources):
            return FolderCounts(subject.folder.version, False, {}, [])
        kept, id = self._kept_for(subject), subject.folder.id
        async with self._locks.setdefault(subject, asyncio.Lock()):
            if id not in kept or kept[id].version != _version(subject):
                kept[id] = await _count(self.db, subject)
                if kept is self._default:
                    self._unsaved.append(_written(id, kept[id]))
            counts = kept[id]
        if len(self._unsaved) > _MOST_UNSAVED:
            await self.save()
        return counts._replace(of_folder=[replace(each, path=subject.folder.path) for each in counts.of_folder])

    def is_due(self, folder: Folder) -> bool:
        """It is asked of every folder, every few seconds."""
        if not folder.tally:
            return False
        if parent := self._parents.get(folder.id):
            return not self.has(Subject(folder, parent=parent))
        is_counted = folder.id in self._default and self._default[folder.id].version == folder.version
        return not is_counted or (self.shown.trainer is not None and not self.has(Subject(folder, self.shown)))

    async def make(self, folder: Folder, everything: Scope) -> None:
        above = os.path.dirname(folder.path) if keeper_of(folder.path) else None
        if above and (parent := next((each for each in everything.folders if each.path == above), None)):
            self._parents[folder.id] = parent
            await self.get(Subject(folder, parent=parent))
        else:
            await self.get(Subject(folder, self.shown))
            await self.get(Subject(folder))

    async def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, []
        await folder_results.save(self.db, TOPIC, unsaved)

    def _kept_for(self, subject: Subject) -> dict[int, FolderCounts]:
        if subject == Subject(subject.folder):
            return self._default
        if subject.parent:
            return self._with_parents
        key = subject.settings, tuple(folder.id for folder in subject.sources), subject.cache_dir
        self._others[key] = self._others.pop(key, {})
        if len(self._others) > _SETTINGS_KEPT:
            del self._others[next(iter(self._others))]
        return self._others[key]


def _version(subject: Subject) -> int:
    """Versions only rise, so their sum changes when any of them does."""
    return sum(folder.version for folder in subject.folders)


async def _is_plain(db: Database, subject: Subject) -> bool:
    """Whether it is all images in which no rule would find anything, as millions of a dataset of classes are."""
    folder = subject.folder
    if OF_PLAIN_IMAGES or subject != Subject(folder) or folder.count((Kind.CAPTION, Kind.CACHE, Kind.VIDEO)):
        return False
    return await lookups.has_only_plain_images(db, folder.id, MAX_PIXELS, UNREAD_EXTENSIONS)


async def _count(db: Database, subject: Subject) -> FolderCounts:
    version, has_captions, stretches, of_folder = _version(subject), False, dict[str, Counts](), dict[Problem, None]()
    if await _is_plain(db, subject):
        line = all_missing(Context(subject.folder.path, has_images=True, has_videos=False))
        return FolderCounts(version, False, {}, [line] if subject.folder.count((Kind.IMAGE,)) else [])
    caches = 0
    async for found in examine(db, subject):
        caches += found.caches_in(subject.folder.path)
        has_captions |= found.has_captions
        of_folder |= dict.fromkeys(found.of_folder)
        stretches.setdefault(found.stretch, Counter()).update((each.kind, each.severity) for each in found.problems)
    for counts in () if has_captions else stretches.values():
        if counts.pop((MISSING_CAPTION.name, MISSING_CAPTION.severity), 0):
            of_folder[found.all_missing] = None
    with_problems = {after: each for after, each in stretches.items() if each}
    return FolderCounts(version, has_captions, with_problems, list(of_folder), caches)


@cache
def _code_digest() -> bytes:
    """Counts that other code has made don't hold, since it may have had other rules."""
    sources = sorted(Path(dsindex.__file__).parent.rglob("*.py"))
    return hashlib.blake2b(b"".join(map(Path.read_bytes, sources)), digest_size=8).hexdigest().encode()


def _written(folder_id: int, counts: FolderCounts) -> FolderResult:
    stretches = {after: [[*key, n] for key, n in each.items()] for after, each in counts.stretches.items()}
    value = json.dumps([counts.has_captions, stretches, list(map(Problem.as_json, counts.of_folder)), counts.caches])
    return FolderResult(folder_id, counts.version, _code_digest() + value.encode())


def _parsed(stored: FolderResult) -> FolderCounts:
    has_captions, stretches, of_folder, caches = json.loads(stored.value.removeprefix(_code_digest()))
    counts = {after: Counter({(kind, severity): n for kind, severity, n in rows}) for after, rows in stretches.items()}
    return FolderCounts(stored.version, has_captions, counts, [Problem(**problem) for problem in of_folder], caches)
