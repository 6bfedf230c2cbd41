"""From a report's problems to the images and videos that have them, and back. That of a sidecar is its source's."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Hashable, Iterable, Sequence
from contextlib import aclosing

from dsindex.catalogue import MISSING_CAPTION, Problem
from dsindex.formats.video import is_video
from dsindex.model import File, Folder, Kind, Size, may_be_a_source
from dsindex.queries.flagged import Flagged, FlaggedFile
from dsindex.sidecars import Located, StemGroup
from dsindex.store import files

from .examine import examine
from .parts import Part, Section
from .report import Report

_OTHERS_KEPT, _SEARCHES_KEPT = 1000, 2
_WithSources = tuple[Problem, Sequence[Located]]


async def search(report: Report, kind: str, found: Flagged) -> Flagged:
    """It reads only the parts of the report that count such a problem."""
    for part in sorted(report.parts, key=lambda part: part.position):
        if not any(each == kind for each, _ in part.counts):
            continue
        if part.by_size and part.by_size.is_of_all:
            size_rule, found.sizes, _ = part.by_size
            found.whole[report.folders[part.position.path].id], found.remedy = size_rule.message, size_rule.kind.remedy
        else:
            async for problem, sources in _with_sources(report, part, kind):
                _add(found, problem, sources, report)
            await asyncio.sleep(0)
    found.is_complete = True
    return found


class Searches:
    """The dashboard's. It can't wait, so each goes on in the background, and is kept for the next pages."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Flagged, asyncio.Task[Flagged]]] = {}

    async def so_far(self, report: Report, kind: str, settings: Hashable, wait_s: float | None) -> Flagged:
        """`settings` stands for all that the report was made with."""
        versions = tuple((folder.id, folder.version) for folder in report.folders.values())
        key = kind, settings, versions, len(report.parts)
        if key not in self._kept:
            self._kept[key] = (found := Flagged()), asyncio.create_task(search(report, kind, found))
        found, task = self._kept[key] = self._kept.pop(key)
        if len(self._kept) > _SEARCHES_KEPT:
            self._kept.pop(next(iter(self._kept)))[1].cancel()
        await asyncio.wait([task], timeout=wait_s)
        return task.result() if task.done() and not task.cancelled() else found.so_far()


async def problems_of(report: Report, folder: Folder, name: str, size: Size | None) -> list[Problem]:
    """Of one image or video, with those of its sidecars. `size` is as the report's policy sees it."""
    path, found = os.path.join(folder.path, name), list[Problem]()
    stretches: dict[str, Part] = {}  # of its folder and of those with its caches: the last to start before it
    for part in sorted(report.parts, key=lambda part: part.position):
        if part.subject and folder in part.subject.folders and part.position.after < name:
            stretches[part.position.path] = part
        elif part.by_size and size and part.position.path == folder.path:
            found += [part.by_size.rule.problem(path, size)] * (size in part.by_size.sizes)
        elif part.position[:2] == (Section.FOLDERS, folder.path) and not is_video(name):
            found += [problem async for problem, _ in _with_sources(report, part, MISSING_CAPTION.name)]
    for part in stretches.values():
        found += [each async for each, its in _with_sources(report, part) if path in (source.path for source in its)]
    return found


async def _with_sources(report: Report, part: Part, kind: str | None = None) -> AsyncIterator[_WithSources]:
    def wanted(problems: Iterable[Problem]) -> list[Problem]:
        return [each for each in problems if kind in (None, each.kind) and (each.kind, each.severity) in part.counts]

    if part.subject:
        async with aclosing(examine(report.counts.db, part.subject, part.position.after)) as stretches:
            async for examined in stretches:
                if examined.stretch != part.position.after:
                    return
                sources = _sources_by_path(examined.groups)
                for problem in wanted(examined.problems):
                    yield problem, sources.get(problem.path, ())
        return
    folder = report.folders.get(part.position.path)
    async for page in part.read():
        names = [os.path.basename(problem.path) for problem in page]
        rows = await files.named(report.counts.db, folder.id, names) if folder and part.by_size else {}
        for problem in wanted(page):
            row = rows.get(os.path.basename(problem.path))
            yield problem, [Located(row, part.position.path)] if row else []


def _sources_by_path(groups: Iterable[StemGroup]) -> dict[str, Sequence[Located]]:
    sources: dict[str, Sequence[Located]] = {}
    for group in groups:
        own = [*group.images, *group.videos]
        for member in (*own, *group.others, *group.caches):
            sources[member.path] = [member] if may_be_a_source(member.file) else own
    return sources


def _add(found: Flagged, problem: Problem, sources: Sequence[Located], report: Report) -> None:
    found.remedy = found.remedy or problem.remedy
    if problem.kind == MISSING_CAPTION.name and (folder := report.folders.get(problem.path)):
        found.whole[folder.id] = problem.message
    elif not sources:
        found.others_count += 1
        found.others += [problem] * (len(found.others) < _OTHERS_KEPT)
    for source in sources:
        message = (
            problem.message if source.path == problem.path else f"{os.path.basename(problem.path)}: {problem.message}"
        )
        found.files.setdefault(report.folders[source.dir].id, {})[source.file.name] = _flagged(source.file, message)


def _flagged(file: File, message: str) -> FlaggedFile:
    width, height = file.pixel_size or (0, 0)
    kind = Kind.VIDEO if file.kind == Kind.VIDEO else Kind.IMAGE
    return FlaggedFile(kind, width, height, file.orientation, sys.intern(message))
