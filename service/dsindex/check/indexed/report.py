"""All the problems of a scope: counted, and listed a page at a time."""

import base64
import json
import os
from collections import Counter
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from dsindex.buckets import Bucketing
from dsindex.catalogue import CATALOGUE, Problem, ProblemScope
from dsindex.errors import Invalid
from dsindex.model import Folder, Kind, Scope
from dsindex.names import is_within
from dsindex.queries.selection import Selection
from dsindex.trainers.registry import keeper_of

from ..rules import sizes
from . import class_rules, folder_rules, size_rules
from .counts import FolderCounts, ProblemCounts
from .examine import CheckSettings, Subject, examine
from .parts import Part, Position, Section

# Where problems lie far apart, a page ends early so that it still comes soon.
_ROWS_PER_PROBLEM, _LEAST_ROWS = 20, 20_000


class ProblemPage(NamedTuple):
    problems: list[Problem]
    cursor: str | None = None  # for the rest, if there are more


@dataclass
class Report:
    counts: ProblemCounts
    settings: CheckSettings
    folders: Mapping[str, Folder]  # of the scope, by path
    parts: list[Part] = field(default_factory=list)
    captioned: set[Folder] = field(default_factory=set)
    caches: int = 0

    async def add_folders(self, folders: list[Folder], cache_folder: Folder | None = None) -> None:
        sources = tuple(folder for folder in folders if folder.count((Kind.IMAGE, Kind.VIDEO)))
        apart, of_apart = cache_folder if sources != (cache_folder,) else None, list[Problem]()
        if apart:
            of_apart = (
                await self._add(Section.CACHE_FOLDER, Subject(apart, self.settings, sources or (apart,)))
            ).of_folder
        if apart and apart not in folders:
            unread = await folder_rules.problems_of(self.counts.db, apart) if apart.error else []
            self.parts.append(Part.of(apart.path, [*unread, *of_apart]))
        for folder in folders:
            # With no dry run, the caches that lie beside the images are judged as well.
            cache_dir = apart.path if apart and (folder is apart or self.settings.bucketing) else None
            counts = await self._add(Section.FILES, self.subject_for(folder, cache_dir))
            found = counts.of_folder + await folder_rules.problems_of(self.counts.db, folder)
            if found := found + of_apart * (folder is apart):
                self.parts.append(Part.of(folder.path, found))
            if counts.has_captions:
                self.captioned.add(folder)

    def subject_for(self, folder: Folder, cache_dir: str | None = None) -> Subject:
        keeper, parent = keeper_of(folder.path), self.folders.get(os.path.dirname(folder.path))
        if keeper and parent and self.settings.trainer in (None, keeper):
            return Subject(folder, parent=parent)
        return Subject(folder, self.settings, cache_dir=cache_dir)

    async def add_scope(
        self, scope: Scope, bucketing: Bucketing, knows_resolution: bool, full_batch: int | None = None
    ) -> None:
        """Call it last. `full_batch` is the batch size, where short batches are dropped."""
        trainer, rules = self.settings.trainer, dict[Section, sizes.SizeRule]()
        await self._add_classes([] if trainer else class_rules.class_roots(scope, self.captioned))
        self.parts.append(Part.of("", list(class_rules.missing_classes(scope)), Section.SPLITS))
        if trainer and trainer.repeat_folders:
            filled = [folder.path for folder in scope.folders if folder.count((Kind.IMAGE,))]
            below = {top.path: [path for path in filled if is_within(path, top.path)] for top in scope.tops}
            skipped = (each for top in below for each in trainer.repeat_folders.passed_over(top, below[top]))
            self.parts.append(Part.of("", list(skipped), Section.LAYOUT))
        if not self.settings.bucketing:  # A dry run has applied these to the images that the trainer takes.
            rules |= {Section.UNPLACED: sizes.UNPLACED} if bucketing.params.no_upscale else {}
            rules |= {Section.ENLARGED: sizes.ENLARGED} if knows_resolution else {}
        dropper = trainer if trainer and (trainer.drops_short_batches or trainer.needs_a_full_batch) else None
        if dropper and self.settings.batch_size > 1:
            full_batch = self.settings.batch_size
        if full_batch:
            rules[Section.UNBATCHED] = sizes.unbatched(full_batch)
        if rules:
            selection = Selection(self.counts.db, scope, apply_exif=bucketing.params.apply_exif)
            selection = await selection.under(trainer.policy.name if trainer else None)
            self.parts += await size_rules.parts(selection, bucketing, rules, needs_a_step=bool(dropper))

    async def _add_classes(self, roots: list[class_rules.ClassRoot]) -> None:
        """It takes out what doesn't apply in class folders, and what applies only there."""
        in_classes = {folder.path for root in roots for folder in (root.folder, *root.below)}
        skipped: Counter[str] = Counter()
        for part in self.parts:
            skipped[part.position.path] += part.counts[class_rules.SKIPPED_BY_LOADER.name, "warning"]
            other = ProblemScope.TRAINER_FOLDER if part.position.path in in_classes else ProblemScope.CLASS_FOLDER
            for kind, severity in [key for key in part.counts if CATALOGUE[key[0]].scope is other]:
                del part.counts[kind, severity]
        for root in roots:
            found = [*class_rules.empty_classes(root, skipped), *await class_rules.hidden_names(self.counts.db, root)]
            self.parts.append(Part.of(root.folder.path, found, Section.CLASSES))

    async def _add(self, section: Section, subject: Subject) -> FolderCounts:
        async def read(after: str) -> AsyncGenerator[Sequence[Problem], None]:
            async for found in examine(self.counts.db, subject, after):
                if found.stretch != after:
                    return
                yield found.problems

        counts = await self.counts.get(subject)
        for after, of_stretch in counts.stretches.items():
            position = Position(section, subject.folder.path, after)
            rows = min(sum(subject.folder.tally.values()), subject.stretch_rows)
            self.parts.append(Part(position, of_stretch.copy(), partial(read, after), rows, subject))
        self.caches += counts.caches
        return counts

    def totals(self) -> tuple[dict[str, int], Counter[str]]:
        """By kind, and by severity."""
        by_kind: Counter[str] = Counter()
        by_severity: Counter[str] = Counter()
        for part in self.parts:
            for (kind, severity), n in part.counts.items():
                by_kind[kind] += n
                by_severity[severity] += n
        return dict(sorted(by_kind.items())), by_severity

    async def page(self, limit: int, cursor: str | None = None, kind: str | None = None) -> ProblemPage:
        start, skip = parse_cursor(cursor)
        listed: list[Problem] = []
        rows_left = max(_ROWS_PER_PROBLEM * limit, _LEAST_ROWS)
        for part in sorted(self.parts, key=lambda part: part.position):
            wanted = {(each, severity): n for (each, severity), n in part.counts.items() if kind in (None, each)}
            if part.position < start or not wanted:
                continue
            if listed and rows_left < 0:
                return ProblemPage(listed, _cursor(part.position, 0))
            rows_left -= part.rows
            seen, total = 0, sum(wanted.values())
            async with aclosing(part.read()) as pages:
                async for problems in pages:
                    for each in (each for each in problems if (each.kind, each.severity) in wanted):
                        if part.position != start or seen >= skip:
                            if len(listed) == limit:
                                return ProblemPage(listed, _cursor(part.position, seen))
                            listed.append(each)
                        seen += 1
                    if seen >= total:
                        break
        return ProblemPage(listed)


def _cursor(position: Position, skip: int) -> str:
    return base64.urlsafe_b64encode(json.dumps([*position, skip]).encode()).decode()


def parse_cursor(cursor: str | None) -> tuple[Position, int]:
    try:
        match json.loads(base64.urlsafe_b64decode(cursor)) if cursor else [0, "", "", 0]:
            case [int(section), str(path), str(after), int(skip)]:
                return Position(section, path, after), skip
    except (ValueError, RecursionError):
        pass
    raise Invalid("cursor: this is not the `next` of an earlier page. Leave it out to start again.")
