"""All the problems of a scope: counted, and listed a page at a time."""

import base64
import json
import time
from collections import Counter
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from pydantic import Field

from dsindex import trainers
from dsindex.buckets import Bucketing, Params
from dsindex.errors import Invalid
from dsindex.model import Folder, Kind, Lack, Problem, Scope, Severity
from dsindex.queries.answers import Answer
from dsindex.queries.buckets import bucketing_for
from dsindex.queries.selection import Selection
from dsindex.sidecars import caption_endings

from . import rule, stem_groups
from .problem_counts import ProblemCounts, Subject, examine
from .rule import Counts, FolderCase, Options, Part, Place, Run, ScopeCase, Section
from .rules import classes

# Where problems lie far apart, a page ends early so that it still comes soon.
_ROWS_PER_PROBLEM, _LEAST_ROWS = 20, 20_000
# For a digest, a folder that has not been surveyed yet is done only so far as it is quick.
_QUICK_S, _QUICK_FILES = 0.4, 20_000
_OF_CACHES_ONLY = {each.kind for each in rule.ON_CACHES} - {each.kind for each in rule.ON_IMAGES}


class Question(Params):
    model: str | None = Field(None, max_length=32, description="Report images that lack this model's caches.")
    caption_extension: str | None = Field(None, max_length=32, description="Count only these files as captions.")
    batch_size: int = Field(1, ge=1, le=1_000_000, description="For `drop_last`.")
    drop_last: bool = Field(False, description="Report images whose bucket never fills a batch.")
    kind: str | None = Field(None, max_length=64, description="List this kind alone. All are counted.")
    limit: int = Field(1000, ge=0, le=10_000, description="The most to list. Only `next` tells if there are more.")
    cursor: str | None = Field(None, description="The `next` of the page before.")

    @property
    def wants(self) -> Lack:
        """A trainer's start asks about its caches, and must not wait for more of each image to be read."""
        return Lack.NOTHING if self.kind in _OF_CACHES_ONLY else Lack.TRAITS | Lack.END

    def checked(self) -> Params:
        """The bucket parameters, with what the model implies. Raises Invalid."""
        _parse_cursor(self.cursor)
        params, model = self.but(), self.model or self.architecture
        owner = trainers.owner_of(model).policy.name if model else None
        if self.model and self.policy in (None, owner):
            params = self.but(policy=owner, architecture=self.architecture or model)
        trainers.build(params)
        return params


class Problems(Answer):
    counts: dict[str, int] = Field(examples=[{"caption_encoding": 1}])
    errors: int
    warnings: int
    ignored: int = Field(description="Names that are hidden, match --ignore, or are of no kind that dsindex reads.")
    problems: list[Problem]
    next: str | None


class Page(NamedTuple):
    problems: list[Problem]
    cursor: str | None = None  # for the rest, if there are more


class KindOfProblem(NamedTuple):
    kind: str
    severity: Severity
    total: int


class Digest(NamedTuple):
    """Errors first. `unchecked` counts the folders that are left out, not having been surveyed yet."""

    kinds: list[KindOfProblem]
    unchecked: int
    report: "Report"


async def problems(
    counts: ProblemCounts, question: Question, scope: Scope, caches: Scope | None = None, *, has_resolution: bool
) -> Problems:
    """`caches` is the folder of the scope's caches, where they don't lie beside the images."""
    params, model = question.checked(), question.model or question.architecture
    bucketing = await bucketing_for(Selection(counts.db, scope, turn=trainers.build(params).params.turn), params)
    owner = trainers.owner_of(model) if model else None
    layout, trainer = owner.caches if owner else None, trainers.TRAINERS.get(params.policy or "", owner)
    run = Run(model, repr((bucketing.params, bucketing.buckets)), layout, bucketing) if model and layout else None
    ending = caption_endings(question.caption_extension)[0] if question.caption_extension else None
    report = Report(counts, trainer.tolerates if trainer else ())
    await report.add_folders(scope.folders, Options(ending, run), caches.folders[0] if caches else None)
    is_a_run, full_batch = bool(has_resolution or question.policy), question.batch_size if question.drop_last else None
    await report.add_scope(
        ScopeCase(counts.db, scope, bucketing, trainer, is_a_run, full_batch), may_be_classes=not trainer
    )
    await counts.save()
    page = await report.page(question.limit, question.cursor, question.kind) if question.limit else Page([])
    by_kind, by_severity = report.totals()
    caveats = replace(scope, offline=scope.offline or bool(caches and caches.offline)).caveats
    ignored = sum(folder.count((Kind.IGNORED, Kind.OTHER, Kind.LINK)) for folder in scope.folders)
    return Problems(counts=by_kind, errors=by_severity["error"], warnings=by_severity["warning"], ignored=ignored,
                    problems=page.problems, next=page.cursor, **caveats)  # fmt: skip


async def digest(counts: ProblemCounts, scope: Scope, bucketing: Bucketing) -> Digest:
    """For the dashboard, which never waits. It always has a policy, so the default one says nothing of the data."""
    trainer = trainers.TRAINERS.get(bucketing.params.policy or "")
    report, unchecked, deadline = Report(counts, trainer.tolerates if trainer else ()), 0, time.monotonic() + _QUICK_S
    for folder in scope.folders:
        is_quick = time.monotonic() < deadline and folder.is_read and sum(folder.tally.values()) <= _QUICK_FILES
        if is_quick or counts.has_default(folder):
            await report.add_folders([folder], Options())
        else:
            unchecked += 1
    case = ScopeCase(counts.db, scope, bucketing, trainer, knows_resolution=True)
    await report.add_scope(case, may_be_classes=trainer in (None, trainers.DEFAULT))
    errors = {kind for part in report.parts for kind, severity in part.counts if severity == "error"}
    kinds = [
        KindOfProblem(kind, "error" if kind in errors and kind not in report.tolerated else "warning", total)
        for kind, total in report.totals()[0].items()
    ]
    return Digest(sorted(kinds, key=lambda each: (each.severity != "error", -each.total)), unchecked, report)


@dataclass
class Report:
    """`tolerated` holds the kinds that are mere warnings for the trainer that will run."""

    counts: ProblemCounts
    tolerated: Collection[str] = ()
    parts: list[Part] = field(default_factory=list)
    captioned: set[Folder] = field(default_factory=set)

    async def add_folders(self, folders: list[Folder], options: Options, cache_folder: Folder | None = None) -> None:
        sources = tuple(folder for folder in folders if folder.count((Kind.IMAGE, Kind.VIDEO)))
        apart = cache_folder if sources != (cache_folder,) else None
        if apart:
            await self._add_survey(Section.CACHE_FOLDER, Subject(apart, options, sources or (apart,)))
            if apart.error and apart not in folders:
                await self._add_rules(apart, options, has_captions=True)
            options = options._replace(run=None)
        for folder in folders:
            without = _OF_CACHES_ONLY if folder is apart else ()
            has_captions = await self._add_survey(Section.FILES, Subject(folder, options), without)
            await self._add_rules(folder, options, has_captions)
            if has_captions:
                self.captioned.add(folder)

    async def add_scope(self, case: ScopeCase, *, may_be_classes: bool) -> None:
        """Call it last. It takes out what doesn't apply to the trainer, or to class folders."""
        roots = classes.class_roots(case.scope, self.captioned) if may_be_classes else []
        in_classes = {folder.path for root in roots for folder in (root.folder, *root.below)}
        others = [each for each in trainers.TRAINERS.values() if case.trainer not in (None, each)]
        moot = (classes.skipped.kind, *(kind for other in others for kind in other.alone_minds))
        skipped: Counter[str] = Counter()
        for part in self.parts:
            skipped[part.place.path] += part.counts[classes.skipped.kind, classes.skipped.severity]
            for key in [
                key for key in part.counts if key[0] in (classes.MOOT if part.place.path in in_classes else moot)
            ]:
                del part.counts[key]
        for root in roots:
            found = [*classes.empty_classes(root, skipped), *await classes.hidden_names(case, root)]
            self.parts.append(Part.of(root.folder.path, found, Section.CLASSES))
        for find in rule.ON_SCOPES:
            self.parts += await find(case)

    async def _add_rules(self, folder: Folder, options: Options, has_captions: bool) -> None:
        case = FolderCase(self.counts.db, folder, options, has_captions)
        if found := [problem for find in rule.ON_FOLDERS for problem in await find(case)]:
            self.parts.append(Part.of(folder.path, found))

    async def _add_survey(self, section: Section, subject: Subject, without: Collection[str] = ()) -> bool:
        async def read(after: str) -> AsyncGenerator[Sequence[Problem], None]:
            async for found in examine(self.counts.db, subject, after):
                if found.stretch != after:
                    return
                yield found.problems

        survey = await self.counts.get(subject)
        rows = min(sum(subject.folder.tally.values()), stem_groups.PAGE_ROWS)
        for after, counts in survey.stretches.items():
            kept: Counts = Counter(
                {(kind, severity): n for (kind, severity), n in counts.items() if kind not in without}
            )
            self.parts.append(Part(Place(section, subject.folder.path, after), kept, partial(read, after), rows))
        return survey.has_captions

    def totals(self) -> tuple[dict[str, int], Counter[str]]:
        """By kind, and by severity."""
        by_kind: Counter[str] = Counter()
        by_severity: Counter[str] = Counter()
        for part in self.parts:
            for (kind, severity), n in part.counts.items():
                by_kind[kind] += n
                by_severity["warning" if kind in self.tolerated else severity] += n
        return dict(sorted(by_kind.items())), by_severity

    async def some(self, kind: str, start: int, limit: int) -> list[Problem]:
        """By their number among those of one kind."""
        cursor, listed = None, list[Problem]()
        for part in sorted(self.parts, key=lambda part: part.place):
            here = sum(n for (each, _), n in part.counts.items() if each == kind)
            if start < here:
                cursor = _cursor(part.place, start)
                break
            start -= here
        while cursor and len(listed) < limit:
            more, cursor = await self.page(limit - len(listed), cursor, kind)
            listed += more
        return listed

    async def page(self, limit: int, cursor: str | None = None, kind: str | None = None) -> Page:
        start, skip = _parse_cursor(cursor)
        listed: list[Problem] = []
        rows_left = max(_ROWS_PER_PROBLEM * limit, _LEAST_ROWS)
        for part in sorted(self.parts, key=lambda part: part.place):
            wanted = {(each, severity): n for (each, severity), n in part.counts.items() if kind in (None, each)}
            if part.place < start or not wanted:
                continue
            if listed and rows_left < 0:
                return Page(listed, _cursor(part.place, 0))
            rows_left -= part.rows
            seen, total = 0, sum(wanted.values())
            async with aclosing(part.read()) as pages:
                async for problems in pages:
                    for each in (each for each in problems if (each.kind, each.severity) in wanted):
                        if part.place != start or seen >= skip:
                            if len(listed) == limit:
                                return Page(listed, _cursor(part.place, seen))
                            listed.append(replace(each, severity="warning") if each.kind in self.tolerated else each)
                        seen += 1
                    if seen >= total:
                        break
        return Page(listed)


def _cursor(place: Place, skip: int) -> str:
    return base64.urlsafe_b64encode(json.dumps([*place, skip]).encode()).decode()


def _parse_cursor(cursor: str | None) -> tuple[Place, int]:
    try:
        match json.loads(base64.urlsafe_b64decode(cursor)) if cursor else [0, "", "", 0]:
            case [int(section), str(path), str(after), int(skip)]:
                return Place(section, path, after), skip
    except (ValueError, RecursionError):
        pass
    raise Invalid("cursor: this is not the `next` of an earlier page. Leave it out to start again.")
