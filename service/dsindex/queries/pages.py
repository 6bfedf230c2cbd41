"""From a folder's rows to the pages that filters look at."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from dsindex.filters.page import Mask, Page
from dsindex.filters.tags import folded
from dsindex.formats.captions import text_of
from dsindex.model import Folder, Kind, Scope
from dsindex.names import stem_of
from dsindex.sidecars import captioned_stem
from dsindex.store import selecting
from dsindex.store.database import Database
from dsindex.store.letter_case import captions_in_another_case

IMAGES = 2048
_BETWEEN_CAPTIONS = ",\n,"  # of one image. No tag or phrase runs across it.


def of_rows(rows: selecting.ImageRows, apply_exif: bool) -> Page:
    page = Page(np.array(rows.width, np.int64), np.array(rows.height, np.int64), rows.names)
    return turned(page, is_on_its_side(rows.orientation)) if apply_exif else page


def is_on_its_side(orientations: Sequence[int | None]) -> Mask:
    return np.array([(orientation or 1) > 4 for orientation in orientations], bool)


def turned(page: Page, where: Mask) -> Page:
    page.width, page.height = np.where(where, page.height, page.width), np.where(where, page.width, page.height)
    return page


async def captions_by_stem(
    db: Database, scope: Scope, folder: Folder, stems: Sequence[str]
) -> Mapping[str | None, list[selecting.CaptionRow]]:
    """One that lies outside the roots has no content, as one that can't be read."""
    found, is_inside = defaultdict(list), scope.is_inside(folder.real)
    rows = await selecting.captions(db, folder.id, stems) if stems and folder.count((Kind.CAPTION,)) else []
    for name, file in (await captions_in_another_case(db, folder)).items():
        rows.append(selecting.CaptionRow(name, file.content, file.target))
    for row in rows:
        is_served = scope.is_inside(row.target) if row.target else is_inside
        found[captioned_stem(row.name)].append(row if is_served else row._replace(content=None))
    return found


async def add_captions(db: Database, scope: Scope, folder: Folder, page: Page) -> bool:
    """Returns whether they are the same under any roots."""
    stems = list(map(stem_of, page.names))
    found = await captions_by_stem(db, scope, folder, stems)
    texts = {stem: [text_of(row.content) for row in rows if row.content is not None] for stem, rows in found.items()}
    page.captions = [folded(_BETWEEN_CAPTIONS.join(texts.get(stem, ()))) for stem in stems]
    page.unread = [place for place, stem in enumerate(stems) if stem in found and len(texts[stem]) < len(found[stem])]
    return scope.is_inside(folder.real) and not any(row.target for rows in found.values() for row in rows)
