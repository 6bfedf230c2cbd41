"""The trainer's verdict on its datasets.

The trainer's own check follows it from file to file. The daemon adds what it knows of the files that the trainer takes,
and of their caches. Of that, only an image that is cut short can be an error.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from dsindex import remedies
from dsindex.formats import video
from dsindex.formats.caches import names
from dsindex.model import Problem
from dsindex.trainers.datasets import Dataset, Subset, Verdict, checks
from dsindex_client import Client, NotFound, Sync

from ..dataset_config import Description
from ..sources import ALL_KINDS, IndexedSources
from . import Check, deep

_OF_TAKEN_FILES = (
    "unreadable_image", "format_mismatch", "exif_rotated", "deep_grey", "transparency", "shared_stem", "rotated_video",
    "truncated_image",
)  # fmt: skip
_OF_CACHES = ("corrupt_cache", "orphan_cache", "stale_cache", "too_large")
_NAMED_ONCE = (*_OF_CACHES, "unreadable_image", "shared_stem")  # The trainer's check may have said it in other words.


class DatasetCheck(Check):
    def __init__(self, client: Client, sync: Sync | None, description: Description) -> None:
        super().__init__(client, sync)
        self.sources = IndexedSources(client, sync, ALL_KINDS)
        self.setup = setup = description.setup(self.sources)
        self.verdict = setup.file.check(setup.datasets, self.sources, setup.launch) if setup.datasets else Verdict()
        self._taken = set(map(os.path.abspath, self.verdict.taken))
        self._opened = set(map(os.path.abspath, self.verdict.opened))
        self._settled = set(map(os.path.abspath, self.verdict.settled))
        self._keeps_alpha = set(map(os.path.abspath, self.verdict.keeps_alpha))
        self._folders = set(map(os.path.dirname, self._taken))

    def problems(self) -> Iterator[Problem]:
        """Errors first, and each once."""
        found, seen = [*self._of_the_trainer(), *self.known_to_the_index()], set()
        for problem in sorted(found, key=lambda problem: (problem.severity, problem.remedy in remedies.UNUSED)):
            problem = replace(problem, path=os.path.abspath(problem.path or self.setup.path))
            key = problem.path, problem.kind, problem.kind in (*_NAMED_ONCE, checks.UNFIT) or problem.message
            if key not in seen:
                seen.add(key)
                yield problem

    def _of_the_trainer(self) -> list[Problem]:
        found = [*self.setup.problems, *self.sources.stops, *self.verdict.problems]
        for dir, why in self.sources.unindexed.items():
            message = (
                "It was read without the index, so its caches' age and all but its images' headers were not checked."
            )
            found.append(Problem.warning(dir, "not_checked", message, why))
        if self.verdict.samples or any(problem.severity == "error" for problem in found):
            return found
        if any(problem.kind == checks.EMPTY for problem in found):
            return [replace(each, severity="error") if each.kind == checks.EMPTY else each for each in found]
        message = "The trainer would find nothing to train on."
        return [
            *found,
            Problem.error(self.setup.path, checks.EMPTY, message, "The warnings say why, if there are any."),
        ]

    def known_to_the_index(self) -> Iterator[Problem]:
        for dataset in self.setup.datasets:
            for subset in dataset.subsets:
                for problem in self._ask_about(dataset, subset):
                    if problem.kind == "truncated_image" and self.would_stop_at(os.path.abspath(problem.path)):
                        yield problem
                    elif self._matters(problem, dataset, subset):
                        yield replace(problem, severity="warning")
        asked = {os.path.abspath(subset.source) for dataset in self.setup.datasets for subset in dataset.subsets}
        for dir in sorted(set(map(os.path.dirname, self._opened)) - asked):  # Those of masks and controls, too.
            with suppress(NotFound):
                cut_short = self.problems_in(dir, None, "none", recursive=False, kind="truncated_image")
                yield from (problem for problem in cut_short if self.would_stop_at(problem.path))
        self.caveats["offline"] = self.caveats.get("offline") or self.sources.offline

    def _ask_about(self, dataset: Dataset, subset: Subset) -> Iterable[Problem]:
        """The trainer's check has brought these folders up to date."""
        cache_dir = self._cache_dir_apart(dataset, subset)
        options = {"cache_dir": cache_dir, "caption_extension": subset.caption_extension or None}
        dirs = sorted(self._folders) if subset.list_file else [subset.source]
        if cache_dir and len(dirs) > 1:  # One question, or else each folder would be paired with all the caches.
            with suppress(NotFound, ValueError):
                return list(self.problems_in(os.path.commonpath(dirs), None, "none", **options))
        found: list[Problem] = []
        for dir in dirs:
            with suppress(NotFound):  # which has been reported
                found += self.problems_in(dir or ".", None, "none", recursive=False, **options)
        return found

    def _cache_dir_apart(self, dataset: Dataset, subset: Subset) -> str | None:
        dir = dataset.cache_dir
        is_indexed = dir and self.sources.is_folder(dir) and dir not in self.sources.unindexed
        return dir if is_indexed and dir != subset.image_dir else None

    def _matters(self, problem: Problem, dataset: Dataset, subset: Subset) -> bool:
        path, kind = os.path.abspath(problem.path), problem.kind
        if kind in _OF_TAKEN_FILES:
            return path in self._taken and not (kind == "transparency" and path in self._keeps_alpha)
        if kind == "orphan_caption":
            return not subset.list_file and path not in self._taken
        if kind == "not_checked":
            return problem.remedy != video.NO_READER  # The trainer's check says so where videos are trained.
        if kind not in _OF_CACHES or path in self._settled or not self.is_its_cache(path, dataset):
            return False
        # Only the trainer's check knows what belongs in a cache folder, or in a list.
        return kind != "orphan_cache" or dataset.cache_dir in (None, subset.image_dir)

    def is_its_cache(self, path: str, dataset: Dataset) -> bool:
        layout, model = self.setup.trainer.caches, self.setup.launch.model
        if not (layout and path.endswith(layout.extension)):
            return False
        if dataset.cache_dir and os.path.dirname(path) != os.path.abspath(dataset.cache_dir):
            return False
        return not model or names.parse(os.path.basename(path), ()).model in (model, "")

    def caches(self) -> list[str]:
        found: list[str] = []
        for dataset in self.setup.datasets:
            for dir in [os.path.abspath(dataset.cache_dir)] if dataset.cache_dir else self._folders:
                paths = (os.path.join(dir, name) for name in self.sources.folder(dir))
                found += (path for path in paths if self.is_its_cache(path, dataset))
        return list(dict.fromkeys(found))

    def would_stop_at(self, path: str) -> bool:
        return path in self._opened

    def files(self) -> list[str]:
        broken = {os.path.abspath(problem.path) for problem in (*self.sources.stops, *self.verdict.problems)
                  if problem.severity == "error"}  # fmt: skip
        paths = (path for path in (*sorted(self._taken), *self.caches()) if path not in broken)
        return [path for path in paths if deep.can_read(path) and self.sources.is_file(path)]
