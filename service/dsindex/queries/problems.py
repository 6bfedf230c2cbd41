"""What would stop or spoil a run: all of it counted, and listed a page at a time.

A report is a sorted list of parts. Each knows its counts, and reads its problems only when a page shows them.
"""

import asyncio
import base64
import json
import os
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Sequence
from contextlib import aclosing
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from typing import NamedTuple

from dsindex.buckets import Policy
from dsindex.formats.shards import FORMATS
from dsindex.model import Folder, Invalid, Kind, Scope
from dsindex.store import files, lookups
from dsindex.store.database import Database

from . import buckets, cache_faults, classes, families, faults, shards
from .faults import ERROR, WARNING, Problem
from .surveys import Counts, Options, Subject, Surveys, examine, is_read

_FOLDERS, _FILES, _CACHE_FOLDER, _BUCKETS = range(4)
_WARM_SLICE_S = 0.3
# Where problems lie far apart, a page ends early so that it still comes soon.
_ROWS_PER_PROBLEM, _LEAST_ROWS = 20, 20_000
Key = tuple[int, str, str]


class Part(NamedTuple):
    """`read` may give problems of more kinds than `counts` holds. Those are not part of the report.

    `rows` is about how many it reads.
    """

    key: Key
    counts: Counts
    read: Callable[[], AsyncGenerator[Sequence[Problem], None]]
    rows: int = 0


@dataclass
class Report:
    """`trainer` is set where the caller has said which one will run."""

    db: Database
    trainer: str | None = None
    parts: list[Part] = field(default_factory=list)

    async def add_scope(self, scope: Scope, options: Options, cache_folder: Folder | None = None) -> None:
        sources = tuple(folder for folder in scope.folders if folder.count((Kind.IMAGE,)))
        if cache_folder and sources != (cache_folder,):
            await self._add_survey(_CACHE_FOLDER, Subject(cache_folder, options, sources or (cache_folder,)))
            if cache_folder.error and cache_folder not in scope.folders:
                self._add_known(cache_folder.path, [faults.unreadable_folder(cache_folder)])
            options = replace(options, run=None)
        else:
            cache_folder = None
        for folder in scope.folders:
            await self.add_folder(folder, options, cache_faults.KINDS if folder is cache_folder else ())
        self.add_splits(scope)

    async def add_folder(self, folder: Folder, options: Options, without: Collection[str] = ()) -> None:
        has_captions = await self._add_survey(_FILES, Subject(folder, options), without)
        known = [faults.unreadable_folder(folder)] if folder.error else []
        if not has_captions and folder.count((Kind.IMAGE,)):
            known.append(faults.no_captions(folder, options.caption_extension))
        if folder.count((Kind.SHARD,)):
            known += await _shard_problems(self.db, folder)
        self._add_known(folder.path, known)

    def add_splits(self, scope: Scope) -> None:
        self._add_known("", [Problem._make(each) for each in classes.problems(scope)])

    async def add_unassigned(self, scope: Scope, policy: Policy, turn: bool) -> None:
        if not policy.params.no_upscale:
            return  # any image can be enlarged to cover a bucket
        found = await buckets.histogram(self.db, scope, turn)
        lost = ~(await asyncio.to_thread(policy.place, found.width, found.height)).assigned
        if not (sizes := list(zip(found.width[lost].tolist(), found.height[lost].tolist(), strict=True))):
            return
        by_id = {folder.id: folder for folder in scope.folders}
        for id, images in (await lookups.count_of_sizes(self.db, by_id, sizes, turn=turn)).items():
            read = partial(_unassigned, self.db, by_id[id], sizes, turn)
            self.parts.append(Part((_BUCKETS, by_id[id].path, ""), Counter({("no_bucket", ERROR): images}), read))

    def _add_known(self, path: str, known: list[Problem]) -> None:
        async def read() -> AsyncGenerator[Sequence[Problem], None]:
            yield known

        if known:
            self.parts.append(Part((_FOLDERS, path, ""), Counter(each[1:3] for each in known), read))

    async def _add_survey(self, section: int, subject: Subject, without: Collection[str] = ()) -> bool:
        survey = await (await Surveys.of(self.db)).get(self.db, subject)
        rows = min(sum(subject.folder.tally.values()), families.PAGE_ROWS)
        for after, counts in survey.stretches.items():
            if without:
                counts = Counter({key: n for key, n in counts.items() if key[0] not in without})
            read = partial(_stretch, self.db, subject, after)
            self.parts.append(Part((section, subject.folder.path, after), counts, read, rows))
        return survey.has_captions

    def _severity(self, kind: str, severity: str) -> str:
        return WARNING if self.trainer == "musubi" and kind == "empty_caption" else severity

    def counts(self) -> Counts:
        total: Counts = Counter()
        for part in self.parts:
            for (kind, severity), n in part.counts.items():
                total[kind, self._severity(kind, severity)] += n
        return total

    async def page(
        self, limit: int, cursor: str | None = None, kind: str | None = None
    ) -> tuple[list[Problem], str | None]:
        """Up to `limit` problems, and the cursor for the rest if there are more."""
        start, skip = parse_cursor(cursor)
        listed: list[Problem] = []
        rows_left = max(_ROWS_PER_PROBLEM * limit, _LEAST_ROWS)
        for part in sorted(self.parts, key=lambda part: part.key):
            wanted = {key: n for key, n in part.counts.items() if kind in (None, key[0])}
            if part.key < start or not wanted:
                continue
            if listed and rows_left < 0:
                return listed, _cursor(part.key, 0)
            rows_left -= part.rows
            seen, total = 0, sum(wanted.values())
            async with aclosing(part.read()) as pages:
                async for problems in pages:
                    for each in problems:
                        if each[1:3] not in wanted:
                            continue
                        if part.key != start or seen >= skip:
                            if len(listed) == limit:
                                return listed, _cursor(part.key, seen)
                            listed.append(each._replace(severity=self._severity(*each[1:3])))
                        seen += 1
                    if seen >= total:
                        break
        return listed, None


async def _shard_problems(db: Database, folder: Folder) -> list[Problem]:
    problems = []
    for found in await shards.sets_of(db, folder):
        problems += [Problem(*astuple(fault)) for fault in found.faults]
        for member in found.shards:
            if member.state != "ok":
                message = f"The shard is {member.state}{f': {member.reason}' if member.reason else ''}."
                remedy = (
                    FORMATS[found.format].remedy if member.needs_redoing else "Let the daemon's user read the file."
                )
                path = os.path.join(found.dir, member.name)
                problems.append(Problem(path, f"shard_{member.state}", ERROR, message, remedy))
    return problems


def _cursor(key: Key, skip: int) -> str:
    return base64.urlsafe_b64encode(json.dumps([*key, skip]).encode()).decode()


def parse_cursor(cursor: str | None) -> tuple[Key, int]:
    try:
        match json.loads(base64.urlsafe_b64decode(cursor)) if cursor else [0, "", "", 0]:
            case [int(section), str(path), str(after), int(skip)]:
                return (section, path, after), skip
    except (ValueError, RecursionError):
        pass
    raise Invalid("cursor: this is not the `next` of an earlier page. Leave it out to start again.")


async def _stretch(db: Database, subject: Subject, after: str) -> AsyncGenerator[Sequence[Problem], None]:
    async for found in examine(db, subject, after):
        if found.stretch != after:
            return
        yield found.problems


async def _unassigned(
    db: Database, folder: Folder, sizes: Collection[tuple[int, int]], turn: bool
) -> AsyncGenerator[Sequence[Problem], None]:
    after, remedy = "", "Move it away, enlarge it, or allow upscaling."
    while rows := await lookups.images_of_sizes(db, folder.id, sizes, after, files.PAGE_ROWS, turn=turn):
        message = "At {}x{} it gets no bucket under this policy."
        yield [
            Problem(os.path.join(folder.path, name), "no_bucket", ERROR, message.format(*size), remedy)
            for name, *size in rows
        ]
        after = rows[-1][0]


def by_kind(counts: Iterable[tuple[tuple[str, str], int]]) -> dict[str, int]:
    kinds: Counter[str] = Counter()
    for (kind, _), n in sorted(counts):
        kinds[kind] += n
    return dict(kinds)


async def warm(db: Database, everything: Scope) -> None:
    """Called every few seconds: work ahead on folders that have settled, so that counts come at once."""
    surveys = await Surveys.of(db)
    waiting = [folder for folder in everything.folders if not surveys.has_default(folder)]
    before, surveys.versions_seen = surveys.versions_seen, {folder.id: folder.version for folder in waiting}
    is_indexing = not all(map(is_read, waiting))
    deadline = time.monotonic() + _WARM_SLICE_S
    for folder in waiting:
        if before.get(folder.id) == folder.version and is_read(folder):
            await surveys.get(db, Subject(folder))
        if time.monotonic() > deadline:
            if is_indexing:
                break  # indexing comes first
            await surveys.save(db)
            deadline = time.monotonic() + _WARM_SLICE_S
    await surveys.save(db)
