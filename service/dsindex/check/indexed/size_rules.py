"""Find the images that the buckets lose or spoil. Sizes are judged, and only then are their images looked up."""

import os
from collections import Counter
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

from dsindex.buckets import Bucketing
from dsindex.catalogue import NO_STEP, Problem
from dsindex.model import Folder, Size
from dsindex.queries.heavy import PLACING
from dsindex.queries.selection import Selection
from dsindex.store import files, lookups

from ..rules.sizes import SizeRule
from .parts import BySize, Part, Position, Section


async def parts(
    selection: Selection, bucketing: Bucketing, rules: Mapping[Section, SizeRule], *, needs_a_step: bool
) -> list[Part]:
    """If the trainer `needs_a_step` and no image is in any batch, that is one more part."""
    db, apply_exif, found = selection.db, selection.apply_exif, []
    by_id = {folder.id: folder for folder in selection.scope.folders}

    async def read(folder: Folder, size_rule: SizeRule, sizes: list[Size]) -> AsyncGenerator[Sequence[Problem], None]:
        after = ""
        while page := await lookups.images_of_sizes(
            db, folder.id, sizes, after, files.PAGE_ROWS, apply_exif=apply_exif
        ):
            taken = compress(page.items(), selection.takes(folder, list(page)))
            yield [size_rule.problem(os.path.join(folder.path, name), size) for name, size in taken]
            after = max(page)

    histogram = await selection.histogram()
    placed = await PLACING.run(lambda: bucketing.place(histogram.width, histogram.height))
    for section, size_rule in rules.items():
        sizes = await PLACING.run(partial(size_rule.sizes, histogram, placed))
        by_folder = await replace(selection, sizes=sizes).by_folder() if sizes else {}
        if section is Section.UNBATCHED and needs_a_step and len(sizes) == len(histogram.images) > 0:
            no_step = NO_STEP.at(selection.scope.folders[0].path, "No bucket fills a batch, so no step is left.")
            found.append(Part.of("", [no_step], section))
        for id, images in ((id, images) for id, images in by_folder.items() if images):
            counts = Counter({(size_rule.kind.name, size_rule.kind.severity): images})
            position, read_them = Position(section, by_id[id].path), partial(read, by_id[id], size_rule, sizes)
            found.append(Part(position, counts, read_them, by_size=BySize(size_rule, sizes, not selection.passed_over)))
    return found
