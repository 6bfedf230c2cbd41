"""Images that the run's buckets lose or spoil. Sizes are judged, and only then are their images looked up."""

import os
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from functools import partial

from dsindex.buckets import faults
from dsindex.model import Folder, Problem, Size
from dsindex.queries.heavy import PLACING
from dsindex.queries.selection import Selection
from dsindex.store import files, lookups

from ..rule import ON_SCOPES, Part, Place, ScopeCase, Section


@ON_SCOPES.append
async def badly_placed(case: ScopeCase) -> list[Part]:
    params, sought = case.bucketing.params, []
    if params.no_upscale:  # Otherwise any image can be enlarged to cover a bucket.
        sought.append((Section.UNPLACED, faults.NO_BUCKET))
    if case.knows_resolution:
        sought.append((Section.ENLARGED, faults.TINY))
    if case.full_batch:
        sought.append((Section.UNBATCHED, faults.never_batched(case.full_batch)))
    if not sought:
        return []
    found = await Selection(case.db, case.scope, turn=params.turn).histogram()
    placed = await PLACING.run(lambda: case.bucketing.place(found.width, found.height))
    parts = []
    for section, fault in sought:
        parts += await _parts(case, section, fault, await PLACING.run(partial(fault.sizes, found, placed)))
    return parts


async def _parts(case: ScopeCase, section: Section, fault: faults.Fault, sizes: list[Size]) -> list[Part]:
    turn, by_id = case.bucketing.params.turn, {folder.id: folder for folder in case.scope.folders}

    async def read(folder: Folder) -> AsyncGenerator[Sequence[Problem], None]:
        after = ""
        while page := await lookups.images_of_sizes(case.db, folder.id, sizes, after, files.PAGE_ROWS, turn=turn):
            yield [fault.problem(os.path.join(folder.path, name), size) for name, size in page.items()]
            after = max(page)

    counts = await lookups.count_of_sizes(case.db, by_id, sizes, turn=turn) if sizes else {}
    return [
        Part(Place(section, by_id[id].path), Counter({(fault.kind, fault.severity): images}), partial(read, by_id[id]))
        for id, images in counts.items()
    ]
