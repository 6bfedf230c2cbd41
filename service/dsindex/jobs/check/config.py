"""The trainer's verdict on its file: a dry run of each dataset, and then the rules over the folders that it went to."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath

from dsindex.catalogue import EMPTY_DATASET, MISSING_CAPTION, NOT_CHECKED, SKIPPED_FOLDER, Problem
from dsindex.check import judge
from dsindex.check.rule import Context
from dsindex.check.rules import caches, captions
from dsindex.check.rules.files import partly_read
from dsindex.model import Kind, Lack
from dsindex.sidecars import StemGroup, caption_endings, in_groups
from dsindex.trainers.base import Cache, DryRun, Use
from dsindex.wording import no_such_folder
from dsindex_client import Client, Sync
from dsindex_client.records import Json

from ..configs import Setup
from ..indexed_folders import IndexedFolders
from . import Check, deep

_Uses = dict[str, dict[str, Use]]  # by folder, and then by path


class ConfigCheck(Check):
    """Once it is made, all paths in its `runs` are absolute."""

    def __init__(self, client: Client, sync: Sync | None, setup: Setup) -> None:
        self.folders, self._trainer = IndexedFolders(client, sync, for_check=True), setup.trainer
        self.config, self.runs = setup.dry_runs(self.folders)
        if self.runs:
            judge.dry_run(self.runs)
        used = self._used_folders()
        for run in self.runs:
            run.problems += self._passed_over(run, used)
            self._make_absolute(run)
        self.caches: dict[str, None] = {}
        self._opened = {path for run in self.runs for path, use in run.uses.items() if use.is_opened}

    def problems(self) -> Iterator[Problem]:
        """Errors first, and each once."""
        found = [replace(problem, path=os.path.abspath(problem.path)) for problem in self.config.problems]
        found += (problem for run in self.runs for problem in (*run.problems, *self._by_the_rules(run)))
        for dir, why in self.folders.unindexed.items():
            message = "It was read without the index, so the age of its caches was not checked."
            found.append(NOT_CHECKED.at(dir, message, why))
        found += self._of_described_caches()
        may_train = self.config.is_partial or any(run.samples or run.is_partial for run in self.runs)
        if not (may_train or any(problem.severity == "error" for problem in found)):
            found = self._with_nothing_to_train(found)
        listed = (
            file
            for dir in {dir for run in self.runs for dir in run.listed}
            for file in self.folders.names(dir).values()
        )
        ignored = sum(file.kind in (Kind.IGNORED, Kind.OTHER, Kind.LINK) for file in listed)
        self.caveats = {**self.folders.caveats, "ignored": ignored}
        return iter(judge.each_once(found))

    @property
    def about(self) -> Json:
        return {"trainer": self._trainer.policy.name, "assumed": list(self.config.notes)}

    @cached_property
    def described_caches(self) -> list[Cache]:
        """Those that the trainer's package describes. Of one that several datasets come to, those that use it count."""
        found = [cache._replace(path=os.path.abspath(cache.path)) for run in self.runs for cache in run.caches]
        used = {cache.path for cache in found if cache.is_used is not False}
        return [cache for cache in found if cache.is_used is not False or cache.path not in used]

    def _of_described_caches(self) -> Iterator[Problem]:
        return filter(None, map(caches.of_trainer, self.described_caches))

    def would_stop_at(self, path: str) -> bool:
        return path in self._opened

    def files(self) -> list[str]:
        taken = {path for run in self.runs for path, use in run.uses.items() if use.file.pixel_size}
        valid_caches = (path for path in self.caches if not self.folders.read(path, Kind.CACHE).error)
        return list(filter(deep.can_read, [*sorted(taken), *valid_caches]))

    def _used_folders(self) -> set[str]:
        """The folders that the datasets name, list or take from, and all above those."""
        subsets = [subset for run in self.runs for subset in run.dataset.subsets]
        named = [dir for subset in subsets for dir in (subset.image_dir, subset.control_dir)]
        named += (dir for run in self.runs for dir in (run.dataset.cache_dir, *run.listed))
        named += {os.path.dirname(path) for run in self.runs for path in run.uses}
        paths = [PurePath(self.folders.absolute(dir)) for dir in named if dir]
        return {str(each) for path in paths for each in (path, *path.parents)}

    def _passed_over(self, run: DryRun, used: Collection[str]) -> Iterator[Problem]:
        kinds, folders = run.dataset.kinds, self.folders
        nouns = " or ".join(f"{kind.name.lower()}s" for kind in kinds)
        endings = [ending for kind in kinds for ending in run.trainer.extensions[kind]]
        for dir in run.listed:
            for inner in folders.sub_folders(dir):
                is_in_use = folders.absolute(inner) in used or os.path.basename(inner) in run.trainer.own_folders
                if not is_in_use and folders.holds(inner, endings):
                    message = f"The trainer doesn't look into this sub-folder, so the {nouns} here are left out."
                    yield SKIPPED_FOLDER.at(inner, message, run.trainer.remedies.get(SKIPPED_FOLDER.name, ""))
        filled = {
            subset.source
            for dir, subset in run.listed.items()
            if any(run.trainer.lists(name, kind) for name in folders.names(dir) for kind in kinds)
        }
        reported = {
            problem.path
            for problem in run.problems
            if problem.severity == "error" or problem.kind == EMPTY_DATASET.name
        }
        for dir, subset in run.listed.items():
            if dir == subset.source and dir not in filled and dir not in reported:
                why = f"It holds no {nouns} that the trainer takes." if folders.is_folder(dir) else no_such_folder(dir)
                yield EMPTY_DATASET.at(dir, why)

    def _make_absolute(self, run: DryRun) -> None:
        def absolute(path: str) -> str:
            dir, name = os.path.split(path)
            return os.path.normpath(os.path.join(self.folders.absolute(dir), name))

        typed, run.uses = run.uses, {}
        for path, use in sorted(typed.items(), key=lambda each: each[1].is_opened):  # of two spellings, an opened one
            run.uses[absolute(os.path.join(os.path.dirname(path), use.file.name))] = use
            use.caption_path, use.companions = (
                use.caption_path and absolute(use.caption_path),
                list(map(absolute, use.companions)),
            )
        run.listed = {self.folders.absolute(dir): subset for dir, subset in run.listed.items()}
        run.uncaptioned = set(map(absolute, run.uncaptioned))
        run.problems = [replace(each, path=absolute(each.path or self.config.path)) for each in run.problems]

    def _by_the_rules(self, run: DryRun) -> Iterator[Problem]:
        uses: _Uses = defaultdict(dict, {dir: {} for dir in run.listed})
        for path, use in run.uses.items():
            uses[os.path.dirname(path)][path] = use
        alone = {dir: self._gather(run, uses, dir, []) for dir in sorted(uses)}
        for dir, (context, groups) in alone.items():
            problems, has_captions = judge.files(groups, context)
            others = [problem for problem in problems if problem.kind != MISSING_CAPTION.name]
            yield from problems if has_captions or others == problems else [captions.all_missing(context), *others]
            yield from partly_read(
                dir, sum(bool(use.file.lacks & (Lack.TRAITS | Lack.END)) for use in uses[dir].values())
            )
        sources = sorted(dir for dir in uses if dir in run.listed or any(use.is_source for use in uses[dir].values()))
        cache_dir = self.folders.absolute(run.dataset.cache_dir) if run.dataset.cache_dir else None
        for dir in [cache_dir] if cache_dir else sources:
            context, groups = self._gather(run, uses, dir, sources) if cache_dir and sources != [dir] else alone[dir]
            yield from judge.caches_in(groups, context)
            found = (cache for group in groups for cache in group.caches if caches.is_in_question(cache, context))
            self.caches |= dict.fromkeys(cache.path for cache in found)

    def _gather(self, run: DryRun, uses: _Uses, dir: str, sources: list[str]) -> tuple[Context, list[StemGroup]]:
        """A folder's files or, for a cache folder, those and the files in the folders of its `sources`."""
        listings = {each: self.folders.names(each).values() for each in (dir, *sources)}
        subset, is_apart = run.listed.get(next(iter(sources), dir)), bool(sources)
        ending = caption_endings(subset.caption_extension)[0] if subset and subset.caption_extension else None
        kinds = {Kind.IMAGE, Kind.VIDEO} if is_apart else {file.kind for file in listings[dir]}
        here = {path: use for each in listings for path, use in uses.get(each, {}).items()}
        context = Context(dir, Kind.IMAGE in kinds, Kind.VIDEO in kinds, run.trainer, ending, run, here, is_apart)
        context.has_text_caches = self._has_text_caches
        return context, in_groups(listings, ending)

    @cached_property
    def _has_text_caches(self) -> bool:
        """Beside any source of any dataset."""
        layout, model = self.runs[0].trainer.caches, self.runs[0].model
        dirs = {os.path.dirname(path) for run in self.runs for path, use in run.uses.items() if use.is_source}
        return bool(layout and model and any(self.folders.ending_in(dir, [layout.text_ending(model)]) for dir in dirs))

    def _with_nothing_to_train(self, found: list[Problem]) -> list[Problem]:
        if any(problem.kind == EMPTY_DATASET.name for problem in found):
            return [replace(each, severity="error") if each.kind == EMPTY_DATASET.name else each for each in found]
        message, remedy = "The trainer would find nothing to train on.", "The warnings say why, if there are any."
        return [*found, EMPTY_DATASET.at(os.path.abspath(self.config.path), message, remedy, stops=True)]
