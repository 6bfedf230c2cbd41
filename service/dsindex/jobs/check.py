"""Gather the problems of a folder, or of all that a trainer's dataset file names."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from dsindex.formats import images, video
from dsindex.model import Invalid, Problem, from_json
from dsindex.trainers import TRAINERS, layout_of
from dsindex.trainers.base import Dataset, Subset
from dsindex_client import Client, NotFound, Policy, Sync
from dsindex_client.records import Json

from . import JobError, deep_check
from .plans.sources import IndexedSources

_PAGE = 10_000
_CAVEATS = ("offline", "unverified", "unreadable_folders", "skipped_videos")


@dataclass(frozen=True)
class Target:
    """`listed` holds the images that a list file names. Their captions are in the list, not beside them."""

    dir: str
    policy: Policy
    recursive: bool = False
    cache_dir: str | None = None
    caption_extension: str | None = None
    listed: frozenset[str] | None = None
    dataset: Dataset | None = None

    def judged(self, problem: Problem) -> Problem | None:
        """The daemon's problem as it stands for this dataset."""
        is_video = bool(self.dataset and self.dataset.is_video)
        moot = ["missing_caption", "uncaptioned_video", "skipped_by_trainer"] if self.listed else []
        if self.dataset:  # The trainer's own check knows better which caches a video should have.
            moot += ["missing_caption", "missing_cache", "orphan_cache"] if is_video else ["not_checked"]
        if problem.kind in moot or not self.includes(problem.path):
            return None
        return replace(problem, severity="error") if is_video and problem.kind == "uncaptioned_video" else problem

    def includes(self, path: str) -> bool:
        other_medium = () if not self.dataset else images.EXTENSIONS if self.dataset.is_video else video.EXTENSIONS
        if path.rpartition(".")[2].lower() in other_medium and self.listed is None:
            return False
        if self.listed is None or path in self.listed:
            return True
        if not layout_of(path.lower()):
            return False
        return self.cache_dir is None or os.path.dirname(path) == os.path.abspath(self.cache_dir)


def targets_of(datasets: Sequence[Dataset]) -> list[Target]:
    return [_target(dataset, subset) for dataset in datasets for subset in dataset.subsets if subset.repeats > 0]


def _target(dataset: Dataset, subset: Subset) -> Target:
    # Until the first caching run there is no cache folder.
    is_cached = dataset.cache_dir != subset.image_dir and os.path.isdir(dataset.cache_dir or "")
    target = Target(
        subset.image_dir or "", dataset.policy, cache_dir=dataset.cache_dir if is_cached else None, dataset=dataset
    )
    if not subset.list_file:
        return replace(target, caption_extension=subset.caption_extension)
    listed = IndexedSources.read_list(subset.list_file, by_line=subset.by_line)
    paths = [os.path.abspath(os.path.join(target.dir, key)) for key in listed]
    if not paths:
        raise JobError(f"{subset.list_file} lists nothing.")
    folders = set(map(os.path.dirname, paths))
    real = {folder: os.path.realpath(folder) for folder in folders}
    if os.path.realpath(os.path.commonpath(folders)) in map(str, PurePath(os.path.commonpath(real.values())).parents):
        # The list spells one place in two ways, through a link and not.
        paths = [os.path.join(real[os.path.dirname(path)], os.path.basename(path)) for path in paths]
        folders = set(real.values())
    return replace(target, dir=os.path.commonpath(folders), recursive=len(folders) > 1, listed=frozenset(paths))


@dataclass
class Check:
    """`caveats` fills as the daemon answers."""

    client: Client
    targets: Sequence[Target]
    sync: Sync
    model: str | None = None
    caveats: Json = field(default_factory=dict)

    def problems(self) -> Iterator[Problem]:
        """What the index knows. A file that several targets share is reported once."""
        seen = set()
        for target in self.targets:
            for problem in self._of(target):
                if problem not in seen:
                    if len(self.targets) > 1:
                        seen.add(problem)
                    yield problem

    def _of(self, target: Target) -> Iterator[Problem]:
        sync, cursor = self.sync, None
        while True:
            page = self.client.problems(
                target.dir,
                target.policy,
                recursive=target.recursive,
                sync=sync,
                cache_dir=target.cache_dir,
                caption_extension=target.caption_extension,
                model=self.model,
                limit=_PAGE,
                cursor=cursor,
            )
            self.caveats |= {key: self.caveats.get(key) or page.get(key, 0) for key in _CAVEATS}
            yield from filter(None, (target.judged(from_json(Problem, each)) for each in page["problems"]))
            sync, cursor = "none", page["next"]
            if not cursor:
                break
        if target.dataset and target.dataset.is_video:
            yield from self._of_dataset(target.dataset)
            return
        for path, why in self.client.size_report(sorted(target.listed or ()))["misses"].items():
            if not why.startswith("unreadable") and not os.path.isfile(path):
                remedy = "Bring it back, or take it off the list."
                yield Problem(path, "unreadable_image", "error", "It is listed, but not there.", remedy)

    def _of_dataset(self, dataset: Dataset) -> Iterator[Problem]:
        file = TRAINERS[dataset.trainer].dataset_file
        assert file and file.check
        try:
            for problem in file.check(dataset, IndexedSources(self.client, "none"), self.model):
                yield replace(problem, path=os.path.abspath(problem.path))
        except Invalid as error:
            raise JobError(str(error)) from error
        except NotFound:
            if not self.caveats.get("skipped_videos"):  # which is reported
                raise

    def files(self) -> list[str]:
        """What a deep check should read."""
        paths: dict[str, None] = {}
        for target in self.targets:
            for dir, recursive in ((target.dir, target.recursive), (target.cache_dir, False)):
                if dir:
                    found = deep_check.candidates(self.client, os.path.abspath(dir), recursive=recursive)
                    paths |= dict.fromkeys(filter(target.includes, found))
        return list(paths)
