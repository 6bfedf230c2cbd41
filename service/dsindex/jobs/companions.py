"""Which captions, masks, controls and caches belong to which images and videos, for `discard` and `find`.

Names tell most of it, for any trainer. A trainer's dry runs add what only its file can say.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from dsindex.check.rules.caches import is_named_for
from dsindex.model import TEXT_ENDINGS, File, Kind, Link, may_be_a_source
from dsindex.names import stem_of
from dsindex.sidecars import Located, StemGroup, in_groups
from dsindex.trainers.base import DryRun, Kept
from dsindex.trainers.registry import TRAINERS

from .indexed_folders import IndexedFolders


class Companions:
    """`owners` has the files that need each companion. It knows those of the `runs`, and of the folders `added`.

    Each path in it is a `key`, so that a file which links lead to in two ways is one.
    """

    def __init__(
        self,
        folders: IndexedFolders,
        runs: Sequence[DryRun] = (),
        caption_ending: str | None = None,
        cache_dir: str | None = None,
    ) -> None:
        self.folders, self._cache_dir = folders, cache_dir
        self._endings = [*TEXT_ENDINGS, *filter(None, [caption_ending])]
        self._real, self._added = cache(os.path.realpath), set[str]()
        self.owners: dict[str, set[str]] = defaultdict(set)
        self.sources = {self.key(path) for run in runs for path, use in run.uses.items() if use.is_source}
        sharing = defaultdict[str, set[str]](set)  # the folders of sources, by that of their caches
        for run in runs:
            self._endings += {subset.caption_extension for subset in run.dataset.subsets if subset.caption_extension}
            for path, use in run.uses.items():
                for companion in filter(None, (use.caption_path, *use.companions)):
                    self._own(companion, [path])
                if use.is_source and run.dataset.cache_dir and run.trainer.caches:
                    sharing[folders.absolute(run.dataset.cache_dir)].add(os.path.dirname(path))
        for dir, sources in sharing.items():
            self._add_caches(dir, sources)

    def key(self, path: str) -> str:
        """With its folder resolved, and its name as the drive spells it."""
        dir, name = os.path.split(path)
        file = self.folders.file(path)
        return os.path.join(self._real(dir), file.name if file else name)

    def add(self, dirs: Collection[str]) -> None:
        """What the names in these folders say."""
        for dir in set(dirs) - self._added:
            self._added.add(dir)
            by_stem = defaultdict[str, list[File]](list)
            for file in filter(self._may_need_some, self.folders.names(dir).values()):
                by_stem[stem_of(file.name)].append(file)
            captions = (Kept(os.path.join(dir, stem + end), stem) for stem in by_stem for end in set(self._endings))
            of_trainers = (kept for trainer in TRAINERS.values() for kept in trainer.kept_for(dir, self.folders))
            for path, stem, name in (*captions, *of_trainers):
                alike = (file.name for file in by_stem.get(stem, ()) if name in (None, file.name))
                self._own(path, [os.path.join(dir, each) for each in alike])
            self._add_caches(dir, [dir])
            self._add_links(dir)
        if self._cache_dir:
            self._add_caches(self._cache_dir, self._added)

    def _may_need_some(self, file: File) -> bool:
        return may_be_a_source(file) and not file.name.endswith(tuple(self._endings))

    def _own(self, path: str, owners: Sequence[str]) -> None:
        """What trains is nobody's companion."""
        if owners and self.folders.file(path) and (key := self.key(path)) not in self.sources:
            self.owners[key].update(map(self.key, owners))

    def _add_links(self, dir: str) -> None:
        """A link, such as a caption that several images share, needs what it leads to."""
        for file in self.folders.names(dir).values():
            if (
                file.link == Link.SYMBOLIC
                and (target := os.path.realpath(path := os.path.join(dir, file.name))) in self.owners
            ):
                self.owners[target].add(self.key(path))

    def _add_caches(self, dir: str, source_dirs: Iterable[str]) -> None:
        listings = {each: self.folders.names(each).values() for each in (dir, *source_dirs)}
        for group in in_groups(listings, None):
            for each in group.caches:
                if each.dir == dir and each.parsed and each.parsed.role != "other":
                    self._own(each.path, [source.path for source in self._made_from(each, group)])

    def _made_from(self, cached: Located, group: StemGroup) -> list[Located]:
        unread = [other for other in group.others if self._may_need_some(other.file)]
        assert cached.parsed
        if cached.parsed.role == "text":
            return [*group.images, *group.videos, *unread]
        if cached.parsed.role == "video":
            return [*group.videos, *(other for other in group.others if other.file.is_folder)]
        sized = group.images if group.images[1:] else []
        named_for = [each for each in sized if is_named_for(cached, self.folders.read(each.path, Kind.IMAGE))]
        return named_for or [*group.images, *unread]

    def sources_of(self, path: str) -> set[str]:
        """The files that it belongs to, be it through a mask or a control. Itself, if it is nobody's."""
        found, waiting, seen = set(), [self.key(path)], set()
        while waiting:
            if (key := waiting.pop()) not in seen:
                seen.add(key)
                waiting += self.owners.get(key, ())
                found |= set() if key in self.owners else {key}
        return found
