"""The problems of a scope, as the route and the dashboard ask for them."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pydantic import Field

from dsindex.buckets import Bucketing, Params
from dsindex.catalogue import CATALOGUE, UNFIT_CACHE, Problem, ProblemScope, Severity
from dsindex.indexer.need import EVERYTHING, Need
from dsindex.model import Kind, Lack, Scope
from dsindex.queries.answers import Answer
from dsindex.queries.buckets import bucketing_for
from dsindex.queries.flagged import Flagged
from dsindex.queries.selection import Selection
from dsindex.sidecars import caption_endings
from dsindex.trainers import registry

from ..rules.sizes import TINY_IMAGE
from . import flagging
from .counts import ProblemCounts
from .examine import CheckSettings
from .report import ProblemPage, Report, parse_cursor

# For a digest, a folder that has not been counted yet is done only so far as it is quick.
_QUICK_S, _QUICK_FILES, _QUICK_DRY_RUN_FILES, _HOPELESS_FILES = 0.4, 20_000, 3000, 100_000


class RunQuestion(Params):
    """What is known of the run, by which problems are judged."""

    model: str | None = Field(None, max_length=32, description="Report images that lack this model's caches.")
    caption_extension: str | None = Field(None, max_length=32, description="Count only these files as captions.")
    batch_size: int = Field(1, ge=1, le=1_000_000, description="The run's batch size.")
    drop_last: bool = Field(False, description="Report images whose bucket never fills a batch.")

    @property
    def guessed(self) -> frozenset[str]:
        return _guessed("resolution" in self.model_fields_set, bool(self.policy))

    def checked(self) -> Params:
        """The bucket parameters, with what the model implies. Raises Invalid."""
        params, model = self.but(), self.model or self.architecture
        owner = registry.owner_of(model).policy.name if model else None
        if self.model and self.policy in (None, owner):
            params = self.but(policy=owner, architecture=self.architecture or model)
        registry.build(params)
        return params


class ProblemsQuestion(RunQuestion):
    kind: str | None = Field(None, max_length=64, description="List this kind alone. All are counted.")
    limit: int = Field(1000, ge=0, le=10_000, description="The most to list. Only `next` tells if there are more.")
    cursor: str | None = Field(None, description="The `next` of the page before.")

    def checked(self) -> Params:
        parse_cursor(self.cursor)
        return super().checked()


def need_for(kind: str | None) -> Need:
    """A trainer's start asks about its caches, and must not wait for more of each image to be read."""
    is_of_caches = kind in CATALOGUE and CATALOGUE[kind].scope is ProblemScope.CACHES
    return EVERYTHING | Need(wants=Lack.NOTHING if is_of_caches else Lack.TRAITS | Lack.END)


class Problems(Answer):
    counts: dict[str, int] = Field(examples=[{"caption_encoding": 1}])
    errors: int
    warnings: int
    ignored: int = Field(description="Names that are hidden, match --ignore, or are of no kind that dsindex reads.")
    problems: list[Problem]
    next: str | None


class KindTotal(NamedTuple):
    kind: str
    severity: Severity
    total: int


class Digest(NamedTuple):
    """Errors first. `unchecked` counts the folders that are left out, not having been counted yet."""

    kinds: list[KindTotal]
    unchecked: int
    report: Report


async def _report(counts: ProblemCounts, question: RunQuestion, scope: Scope, caches: Scope | None = None) -> Report:
    """`caches` is the folder of the scope's caches, where they don't lie beside the images."""
    params, model = question.checked(), question.model or question.architecture
    bucketing = await bucketing_for(
        Selection(counts.db, scope, apply_exif=registry.build(params).params.apply_exif), params
    )
    trainer = registry.owner_of(model) if model else registry.TRAINERS.get(params.policy or "")
    ending = caption_endings(question.caption_extension)[0] if question.caption_extension else None
    guessed = question.guessed
    settings = CheckSettings(ending, trainer).for_run(params, bucketing, model, question.batch_size, guessed)
    report = Report(counts, settings, {folder.path: folder for folder in scope.folders})
    await report.add_folders(scope.folders, caches.folders[0] if caches else None)
    full_batch = question.batch_size if question.drop_last else None
    await report.add_scope(scope, bucketing, TINY_IMAGE.name not in guessed, full_batch)
    await counts.save()
    return report


async def problems(
    counts: ProblemCounts, question: ProblemsQuestion, scope: Scope, caches: Scope | None = None
) -> Problems:
    report = await _report(counts, question, scope, caches)
    page = await report.page(question.limit, question.cursor, question.kind) if question.limit else ProblemPage([])
    by_kind, by_severity = report.totals()
    caveats = replace(scope, offline=scope.offline or bool(caches and caches.offline)).caveats
    ignored = sum(folder.count((Kind.IGNORED, Kind.OTHER, Kind.LINK)) for folder in scope.folders)
    return Problems(counts=by_kind, errors=by_severity["error"], warnings=by_severity["warning"], ignored=ignored,
                    problems=page.problems, next=page.cursor, **caveats)  # fmt: skip


async def flagged(counts: ProblemCounts, question: RunQuestion, scope: Scope, kind: str) -> Flagged:
    return await flagging.search(await _report(counts, question, scope), kind, Flagged())


async def digest(
    counts: ProblemCounts, scope: Scope, bucketing: Bucketing, given: Mapping[str, str], *, waits: bool
) -> Digest:
    """For the dashboard, whose page never `waits`. `given` holds the parameters as the user has set them."""
    params, guessed = bucketing.params, _guessed("resolution" in given, has_policy=True)
    trainer = registry.TRAINERS.get(given["policy"]) if given.get("policy") == params.policy else None
    counts.shown = settings = CheckSettings(trainer=trainer).for_run(params, bucketing, None, 1, guessed)
    report = Report(counts, settings, {folder.path: folder for folder in scope.folders})
    unchecked, deadline = 0, time.monotonic() + _QUICK_S
    most_files = _QUICK_DRY_RUN_FILES if settings.bucketing else _QUICK_FILES
    due = (folder for folder in scope.folders if not counts.has(report.subject_for(folder)))
    if sum(sum(folder.tally.values()) for folder in due) > _HOPELESS_FILES:
        deadline = 0
    for folder in scope.folders:
        is_quick = time.monotonic() < deadline and folder.is_read and sum(folder.tally.values()) <= most_files
        if waits or is_quick or counts.has(report.subject_for(folder)):
            await report.add_folders([folder])
        else:
            unchecked += 1
    await report.add_scope(scope, bucketing, knows_resolution=True)
    errors = {kind for part in report.parts for kind, severity in part.counts if severity == "error"}
    kinds = [KindTotal(kind, "error" if kind in errors else "warning", n) for kind, n in report.totals()[0].items()]
    return Digest(sorted(kinds, key=lambda each: (each.severity != "error", -each.total)), unchecked, report)


def _guessed(has_resolution: bool, has_policy: bool) -> frozenset[str]:
    """A policy's default resolution will do to call an image tiny, but not to call a cache unfit."""
    return frozenset() if has_resolution else frozenset([UNFIT_CACHE.name, *[TINY_IMAGE.name] * (not has_policy)])
