"""Run the rules over a folder's rows, a stretch of its names at a time."""

import os
from collections import Counter
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, cast

from dsindex.buckets import Bucketing, Params
from dsindex.catalogue import Problem, ProblemScope
from dsindex.model import File, Folder, Kind
from dsindex.queries.heavy import PLACING
from dsindex.sidecars import Grouper, StemGroup, caption_endings
from dsindex.store import files, lookups
from dsindex.store.database import Database
from dsindex.trainers.base import Dataset, DryRun, RunOptions, Subset, Trainer
from dsindex.trainers.registry import keeper_of
from dsindex_client import Policy

from .. import judge
from ..known_folders import KnownFolders
from ..rule import Context
from ..rules import caches
from ..rules.captions import all_missing
from . import pages

# A dry run sees one stretch. It guesses the model from that, and finds the latents that would share a batch in that.
DRY_RUN_ROWS = 5000


@dataclass(frozen=True)
class CheckSettings:
    """What the user has said of the run. `bucketing` is set for a dry run, and `key` stands for it in comparisons.

    The kinds in `guessed` would rest on a resolution that the user hasn't given, and are not reported.
    """

    caption_ending: str | None = None
    trainer: Trainer | None = None
    guessed: frozenset[str] = frozenset()
    model: str | None = None
    batch_size: int = 1
    key: str = ""
    params: Params | None = field(default=None, compare=False)
    bucketing: Bucketing | None = field(default=None, compare=False)

    def for_run(
        self, params: Params, bucketing: Bucketing, model: str | None, batch_size: int, guessed: frozenset[str]
    ) -> "CheckSettings":
        """`params` are as they were given. They matter only if it is known which files the trainer takes."""
        if not (self.trainer and self.trainer.extensions):
            return self
        key = repr((params, bucketing.buckets))
        return replace(
            self, guessed=guessed, model=model, batch_size=batch_size, key=key, params=params, bucketing=bucketing
        )


class Subject(NamedTuple):
    """A folder by itself or, with `sources`, a folder of caches and the folders of their images.

    With a `cache_dir`, a folder's caches are another subject's. One with a `parent` is of a trainer's `cache_folders`.
    """

    folder: Folder
    settings: CheckSettings = CheckSettings()
    sources: tuple[Folder, ...] = ()
    cache_dir: str | None = None
    parent: Folder | None = None

    @property
    def folders(self) -> list[Folder]:
        return list(dict.fromkeys([self.folder, *self.sources, *filter(None, [self.parent])]))

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """Of the sources for a dry run. With none, the rules go by names."""
        taken = self.settings.trainer.extensions if self.settings.trainer and self.settings.bucketing else ()
        return tuple(kind for kind in taken if any(folder.count((kind,)) for folder in self.folders))

    @property
    def stretch_rows(self) -> int:
        return DRY_RUN_ROWS if self.kinds else pages.PAGE_ROWS


class Examined(NamedTuple):
    """`of_folder` holds the problems of no one file. `all_missing` is for a folder that has no caption."""

    stretch: str
    problems: list[Problem]
    of_folder: list[Problem]
    has_captions: bool
    all_missing: Problem
    groups: list[StemGroup]

    def caches_in(self, dir: str) -> int:
        """How many of its files are named as caches are, and not as a model is."""
        named = [each for group in self.groups for each in group.caches if each.parsed and each.parsed.role != "other"]
        kept = [each for group in self.groups for each in group.others if each.file.kind == Kind.CACHE]
        return sum(each.dir == dir for each in named + kept)


async def examine(db: Database, subject: Subject, after: str = "") -> AsyncGenerator[Examined, None]:
    """From a stretch on."""
    folder, settings, sources, *_ = subject
    layout = settings.trainer.caches if settings.trainer else None
    has_images, has_videos = (bool(sources or folder.count((kind,))) for kind in (Kind.IMAGE, Kind.VIDEO))
    context = Context(
        folder.path, has_images, has_videos, settings.trainer, settings.caption_ending, is_apart=bool(sources)
    )
    if layout and settings.model:
        context.has_text_caches = await lookups.has_name_ending(db, folder.id, layout.text_ending(settings.model))
    names = settings.trainer.folder_files if settings.trainer and subject.kinds else ()
    in_view = await files.named(db, folder.id, names) if names else {}
    grouper = Grouper(settings.caption_ending, keeper_of(folder.path) if subject.parent else None)
    async for page in pages.of(db, subject.folders, after, grouper, subject.stretch_rows):
        work = partial(_examine, subject, page, context, in_view)
        yield await PLACING.run(work) if subject.kinds else work()


def _examine(subject: Subject, page: pages.Groups, context: Context, in_view: Mapping[str, File]) -> Examined:
    if subject.parent and (keeper := keeper_of(context.dir)):
        described = keeper.caches_in(context.dir, KnownFolders(_listings(subject, page.groups)))
        has_sources = bool(subject.parent.count((Kind.IMAGE, Kind.VIDEO)))
        found = filter(None, (caches.of_trainer(cache, has_sources) for cache in described))
        return Examined(page.stretch, list(found), [], False, all_missing(context), page.groups)
    own = []
    if subject.kinds:
        run = _dry_run(subject, page.groups, in_view)
        context = replace(context, run=run, uses=run.uses, caption_ending=run.dataset.subsets[0].caption_extension)
        own = [problem for problem in judge.each_once(run.problems) if _is_its_part(problem, subject)]
    problems, has_captions = judge.Judged([], False) if subject.sources else judge.files(page.groups, context)
    if not subject.cache_dir:
        problems += judge.caches_in(page.groups, context)
    problems += (problem for problem in own if problem.path != context.dir)
    of_folder = [problem for problem in own if problem.path == context.dir]
    problems = [problem for problem in problems if problem.kind not in subject.settings.guessed]
    return Examined(page.stretch, problems, of_folder, has_captions, all_missing(context), page.groups)


def _is_its_part(problem: Problem, subject: Subject) -> bool:
    """Where the caches lie apart, there are two dry runs."""
    cache_dir = subject.folder.path if subject.sources else subject.cache_dir
    is_of_caches = problem.scope is ProblemScope.CACHES or problem.path == cache_dir
    return not cache_dir or is_of_caches == bool(subject.sources)


def _listings(subject: Subject, groups: list[StemGroup]) -> dict[str, dict[str, File]]:
    listings = {folder.path: dict[str, File]() for folder in subject.folders}
    members = [member for group in groups for member in (*group.images, *group.videos, *group.others, *group.caches)]
    for file, dir, _ in sorted(members, key=lambda member: member.file.name):
        listings[dir][file.name] = file
    return listings


def _dry_run(subject: Subject, groups: list[StemGroup], in_view: Mapping[str, File]) -> DryRun:
    """As with the trainer's plainest file for these folders."""
    settings, listings = subject.settings, _listings(subject, groups)
    assert settings.trainer and settings.params
    listings[subject.folder.path] |= in_view
    captions = (each for group in groups if group.images or group.videos for each in group.captions(None))
    endings = Counter({caption_endings(None)[0]: 0})
    endings.update(os.path.splitext(caption.file.name)[1] for caption in captions)
    ending = settings.caption_ending or endings.most_common(1)[0][0]
    subsets = tuple(Subset(folder.path, caption_extension=ending) for folder in subject.sources or [subject.folder])
    is_its_policy = settings.params.policy in (None, settings.trainer.policy.name)
    params = settings.params if is_its_policy else Params(resolution=settings.params.resolution)
    policy = cast(Policy, params.model_dump(exclude_none=True))
    cache_dir = subject.cache_dir or subject.folder.path
    dataset = Dataset(policy, settings.batch_size, subsets, cache_dir, subject.kinds, is_plain=True)
    bucketing = None if is_its_policy else settings.bucketing
    run = DryRun(settings.trainer, dataset, KnownFolders(listings), RunOptions(settings.model), bucketing)
    judge.dry_run([run])
    return run
