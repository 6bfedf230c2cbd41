"""Find the images that the buckets lose or spoil. Sizes are judged, and only then are their images looked up."""

import os
from collections import Counter
from collections.abc import AsyncGenerator, Mapping, Sequence
from functools import partial

from dsindex.buckets import Bucketing
from dsindex.catalogue import Problem
from dsindex.model import Folder, Scope, Size
from dsindex.queries.heavy import PLACING
from dsindex.queries.selection import Selection
from dsindex.store import files, lookups
from dsindex.store.database import Database

from ..rules.sizes import SizeRule
from .parts import Part, Position, Section


async def parts(db: Database, scope: Scope, bucketing: Bucketing, rules: Mapping[Section, SizeRule]) -> list[Part]:
    if not rules:
        return []
    apply_exif, by_id, found = bucketing.params.apply_exif, {folder.id: folder for folder in scope.folders}, []

    async def read(folder: Folder, size_rule: SizeRule, sizes: list[Size]) -> AsyncGenerator[Sequence[Problem], None]:
        after = ""
        while page := await lookups.images_of_sizes(
            db, folder.id, sizes, after, files.PAGE_ROWS, apply_exif=apply_exif
        ):
            yield [size_rule.problem(os.path.join(folder.path, name), size) for name, size in page.items()]
            after = max(page)

    histogram = await Selection(db, scope, apply_exif=apply_exif).histogram()
    placed = await PLACING.run(lambda: bucketing.place(histogram.width, histogram.height))
    for section, size_rule in rules.items():
        sizes = await PLACING.run(partial(size_rule.sizes, histogram, placed))
        for id, images in (
            await lookups.count_of_sizes(db, by_id, sizes, apply_exif=apply_exif) if sizes else {}
        ).items():
            counts = Counter({(size_rule.kind.name, size_rule.kind.severity): images})
            found.append(Part(Position(section, by_id[id].path), counts, partial(read, by_id[id], size_rule, sizes)))
    return found
