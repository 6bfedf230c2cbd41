"""How many problems a folder has, and in which stretches of its names.

A survey reads every row once, and stands until the folder changes. Those made with the default options
are kept in the index, so that counts come at once after a restart, and a list reads only the stretches
that have something to show.
"""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

from dsindex.errors import Unavailable
from dsindex.formats.images import MAX_PIXELS, UNREAD_EXTENSIONS
from dsindex.model import Folder, Kind, Problem, Scope
from dsindex.sidecars import Located, StemGroup
from dsindex.store import lookups, memos
from dsindex.store.database import Database

from . import rule, rules, stem_groups
from .rule import Case, Context, Counts, Options

# Raise the number when a release judges some file differently.
TOPIC = "problems-5"
_OPTIONS_KEPT = 8
_WARM_SLICE_S = 0.3


class Subject(NamedTuple):
    """A folder by itself or, with `sources`, a folder of caches and the folders of their images."""

    folder: Folder
    options: Options = Options()
    sources: tuple[Folder, ...] = ()

    @property
    def folders(self) -> list[Folder]:
        return list(dict.fromkeys([self.folder, *self.sources]))

    @property
    def is_default(self) -> bool:
        return self.options == Options() and not self.sources


class Survey(NamedTuple):
    """`stretches` maps the name that each starts after to its counts, where there are any."""

    version: int
    has_captions: bool
    stretches: dict[str, Counts]


class Findings(NamedTuple):
    stretch: str
    problems: list[Problem]
    has_captions: bool


async def examine(db: Database, subject: Subject, after: str = "") -> AsyncIterator[Findings]:
    """The subject's problems from a stretch on, a page at a time."""
    folder, (ending, run), sources = subject
    has_text_caches = run is not None and await lookups.has_name_ending(
        db, folder.id, run.caches.text_ending(run.model)
    )
    has_images, has_videos = (bool(sources or folder.count((kind,))) for kind in (Kind.IMAGE, Kind.VIDEO))
    context = Context(folder, subject.options, has_text_caches, has_images, has_videos, is_apart=bool(sources))

    def judge(group: StemGroup, captions: list[Located]) -> Iterator[Problem]:
        group.caches = [cache for cache in group.caches if cache.folder is folder]
        own = [
            (rule.ON_IMAGES, group.images),
            (rule.ON_VIDEOS, group.videos),
            (rule.ON_OTHERS, group.others),
            (rule.ON_CAPTIONS, captions),
        ]
        of_caches = [
            (rule.ON_CACHES, group.caches),
            (rule.ON_SOURCES_OF_A_RUN, group.images + group.videos if run else []),
        ]
        for file_rules, members in of_caches if sources else own + of_caches:
            for member in members:
                case = Case(member, group, captions, context)
                for each in file_rules:
                    if verdict := each.judge(case):
                        yield each.problem(member, verdict)

    async for page in stem_groups.pages(db, subject.folders, after, ending):
        problems: list[Problem] = []
        has_captions = False
        for group in page.groups:
            captions = group.captions(ending) if group.images or group.videos else []
            has_captions |= bool(captions and group.images)
            problems += judge(group, captions)
        yield Findings(page.stretch, problems, has_captions)


class ProblemCounts:
    """One index's surveys."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._default: dict[int, Survey] = {}
        self._others: dict[tuple[Options, tuple[int, ...]], dict[int, Survey]] = {}
        self._unsaved: dict[int, Survey] = {}
        self._turns: WeakValueDictionary[Subject, asyncio.Lock] = WeakValueDictionary()
        self._versions_seen: dict[int, int] = {}

    async def load(self) -> None:
        self._default = {memo.folder_id: _parsed(memo) for memo in await memos.load(self.db, TOPIC)}

    def has_default(self, folder: Folder) -> bool:
        survey = self._default.get(folder.id)
        return not folder.tally or (survey is not None and survey.version == folder.version)

    async def get(self, subject: Subject) -> Survey:
        """Those who ask for the same survey at once share the work."""
        if not (subject.folder.tally or subject.sources):
            return Survey(subject.folder.version, False, {})
        shelf, id = self._shelf(subject), subject.folder.id
        async with self._turns.setdefault(subject, asyncio.Lock()):
            # Versions only rise, so their sum changes when any of them does.
            version = sum(folder.version for folder in subject.folders)
            if id not in shelf or shelf[id].version != version:
                shelf[id] = await _survey(self.db, subject, version)
                if shelf is self._default:
                    self._unsaved[id] = shelf[id]
            return shelf[id]

    async def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if unsaved:
            with suppress(Unavailable):  # a full disk; the memos only save time
                await memos.save(self.db, TOPIC, [_written(id, survey) for id, survey in unsaved.items()])

    async def warm(self, everything: Scope) -> None:
        """Called every few seconds: work ahead on folders that have settled, so that counts come at once."""
        waiting = [folder for folder in everything.folders if not self.has_default(folder)]
        before, self._versions_seen = self._versions_seen, {folder.id: folder.version for folder in waiting}
        is_indexing = not all(folder.is_read for folder in waiting)
        deadline = time.monotonic() + _WARM_SLICE_S
        for folder in waiting:
            if before.get(folder.id) == folder.version and folder.is_read:
                await self.get(Subject(folder))
            if time.monotonic() > deadline:
                if is_indexing:
                    break  # indexing comes first
                await self.save()
                deadline = time.monotonic() + _WARM_SLICE_S
        await self.save()

    def _shelf(self, subject: Subject) -> dict[int, Survey]:
        if subject.is_default:
            return self._default
        key = subject.options, tuple(folder.id for folder in subject.sources)
        self._others[key] = self._others.pop(key, {})
        if len(self._others) > _OPTIONS_KEPT:
            del self._others[next(iter(self._others))]
        return self._others[key]


async def _survey(db: Database, subject: Subject, version: int) -> Survey:
    folder = subject.folder
    is_bare = subject.is_default and not folder.count((Kind.CAPTION, Kind.CACHE, Kind.VIDEO))
    if is_bare and await lookups.has_only_plain_images(db, folder.id, MAX_PIXELS, UNREAD_EXTENSIONS):
        return Survey(version, False, {})
    stretches: dict[str, Counts] = {}
    has_captions = False
    async for found in examine(db, subject):
        has_captions |= found.has_captions
        if found.problems:
            stretches.setdefault(found.stretch, Counter()).update((each.kind, each.severity) for each in found.problems)
    for counts in () if has_captions else stretches.values():
        del counts[rules.captions.missing.kind, rules.captions.missing.severity]  # the folder gets one line instead
    return Survey(version, has_captions, {after: counts for after, counts in stretches.items() if counts})


def _written(folder_id: int, survey: Survey) -> memos.Memo:
    stretches = {after: [[*key, n] for key, n in each.items()] for after, each in survey.stretches.items()}
    return memos.Memo(folder_id, survey.version, json.dumps([survey.has_captions, stretches]))


def _parsed(memo: memos.Memo) -> Survey:
    has_captions, stretches = json.loads(memo.value)
    counts = {after: Counter({(kind, severity): n for kind, severity, n in rows}) for after, rows in stretches.items()}
    return Survey(memo.version, has_captions, counts)
