"""Run the rules over one folder's files, or over one cache folder's. The daemon and the commands both come here."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from dsindex.buckets import Params
from dsindex.catalogue import CATALOGUE, NOT_CHECKED, Problem, ProblemScope
from dsindex.model import Kind
from dsindex.names import stem_of
from dsindex.sidecars import Located, StemGroup
from dsindex.trainers import registry
from dsindex.trainers.base import DryRun, Trainer

from .rule import RULES, Case, Context
from .rules import caches, sizes


class Judged(NamedTuple):
    """`has_captions` is whether any image has one. If none in the folder has, `captions.all_missing` says it once."""

    problems: list[Problem]
    has_captions: bool


def dry_run(runs: Sequence[DryRun]) -> None:
    """Of one trainer, and of all its datasets."""
    first = runs[0]
    first.trainer.dry_run(runs)
    for run in runs:
        run.problems += map(partial(_in_its_words, run.trainer), sizes.enlarged(run.items))
        if any(use.pixel_size for use in run.uses.values()):
            run.bucketing = run.bucketing or registry.build(Params.model_validate(run.dataset.policy))
    if first.has_several_models:
        where = first.dataset.cache_dir or next((subset.source for subset in first.dataset.subsets), "")
        message = f"There are caches for several models, and only {first.model}'s were checked in full."
        first.report(NOT_CHECKED, where, message, "Give --model.")


def files(groups: Iterable[StemGroup], context: Context) -> Judged:
    """All but the caches."""
    return _as_used(groups, context, context.run) if context.run else _by_name(groups, context)


def _by_name(groups: Iterable[StemGroup], context: Context) -> Judged:
    problems, has_captions = list[Problem](), False
    for group in groups:
        captions = group.captions(context.caption_ending) if group.images or group.videos else []
        has_captions |= bool(captions and group.images)
        others = [other for other in group.others if other not in captions]
        by_kind = (Kind.IMAGE, group.images), (Kind.VIDEO, group.videos), (Kind.OTHER, others), (Kind.CAPTION, captions)
        for kind, members in by_kind:
            for member in members:
                problems += _apply(kind, Case(member.file, member, group, context))
    return Judged(problems, has_captions)


def _as_used(groups: Iterable[StemGroup], context: Context, run: DryRun) -> Judged:
    problems, uses = list[Problem](), {path: use for path, use in context.uses.items() if use.file.kind != Kind.CACHE}
    images = {path: use for path, use in uses.items() if use.is_source and use.file.kind == Kind.IMAGE}
    for group in groups:
        for member in (*group.images, *group.videos, *group.others):
            if use := uses.pop(member.path, None):
                problems += _apply(use.file.kind, Case(use.file, member, group, context, use))
            elif context.dir in run.listed:
                problems += _apply(Kind.OTHER, Case(member.file, member, group, context))
    for path, use in uses.items():
        if use.is_opened:  # It is not there.
            problems += _apply(
                use.file.kind,
                Case(use.file, Located(use.file, os.path.dirname(path)), StemGroup(stem_of(path)), context, use),
            )
    if run.bucketing:
        problems += sizes.badly_placed(
            {path: use.pixel_size for path, use in images.items() if use.pixel_size}, run.bucketing
        )
    return Judged([_in_its_words(run.trainer, each) for each in problems], not run.uncaptioned.issuperset(images))


def _in_its_words(trainer: Trainer, problem: Problem) -> Problem:
    is_usual = problem.kind in trainer.remedies and problem.remedy == CATALOGUE[problem.kind].remedy
    return replace(problem, remedy=trainer.remedies[problem.kind]) if is_usual else problem


def caches_in(groups: Iterable[StemGroup], context: Context) -> Iterator[Problem]:
    """`groups` are of the cache folder and the folders of its sources, taken together."""
    for group in groups:
        group.caches = [cache for cache in group.caches if cache.dir == context.dir]
        for cache in (cache for cache in group.caches if caches.is_in_question(cache, context)):
            file = context.run.folders.read(cache.path, Kind.CACHE) if context.run else cache.file
            yield from _apply(Kind.CACHE, Case(file, cache, group, context, context.uses.get(cache.path)))
    yield from caches.missing(context)


def each_once(problems: Iterable[Problem]) -> list[Problem]:
    """Errors first. A dry run may come to a file twice, and of a cache it keeps the worst of a kind."""
    once: dict[object, Problem] = {}
    for problem in sorted(problems, key=lambda problem: (problem.severity, problem.clean == "unused")):
        once.setdefault((problem.path, problem.kind, problem.scope is ProblemScope.CACHES or problem.message), problem)
    return list(once.values())


def _apply(kind: int, case: Case) -> list[Problem]:
    """In a dry run, only what the trainer opens can stop it."""
    problems = []
    for problem_kind, find in RULES[kind]:
        if found := find(case):
            problems.append(problem_kind.at(case.path, found) if isinstance(found, str) else found)
    is_spared = case.context.run and not (case.use and case.use.is_opened)
    return [replace(problem, severity="warning") for problem in problems] if is_spared else problems
