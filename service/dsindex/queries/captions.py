"""A scope's images or videos with their captions, as pages of columns."""

import json
from collections.abc import AsyncIterator, Sequence
from itertools import compress
from os.path import normcase

from dsindex.formats.captions import first_bad_byte, text_of
from dsindex.model import Folder
from dsindex.names import stem_of
from dsindex.sidecars import caption_endings
from dsindex.store.selecting import CaptionRow

from . import pages
from .answers import last_line, line
from .selection import Selection


async def stream(selection: Selection, extension: str | None, of_videos: bool) -> AsyncIterator[bytes]:
    """A caption is empty where there is none, and null where it can't be read."""
    caveats, total, uncaptioned = selection.scope.caveats, 0, 0
    async for folder, names in _names(selection, of_videos):
        stems = list(map(stem_of, names))
        found = await pages.captions_by_stem(selection.db, selection.scope, folder, stems)
        chosen = [_choose(found.get(stem, []), extension) for stem in stems]
        total, uncaptioned = total + len(names), uncaptioned + chosen.count(None)
        yield line({"dir": folder.path, "name": names, "caption": [_text(row) if row else "" for row in chosen]})
    figures = {"videos" if of_videos else "images": total, "uncaptioned": uncaptioned}
    yield last_line(selection.scope, caveats, **figures, **selection.remarks)


async def _names(selection: Selection, of_videos: bool) -> AsyncIterator[tuple[Folder, list[str]]]:
    if of_videos:
        async for folder, _, page, kept in selection.videos():
            yield folder, list(compress(page.names, kept))
        return
    for folder in selection.folders:
        async for columns in selection.pages_of(folder):
            yield folder, json.loads(columns.name)


def _choose(rows: Sequence[CaptionRow], extension: str | None) -> CaptionRow | None:
    """With no extension given, the usual ones go first, and then any that the daemon reads."""
    by_ending = (row for ending in caption_endings(extension) for row in rows if normcase(row.name).endswith(ending))
    return next(by_ending, None) or (rows[0] if rows and not extension else None)


def _text(row: CaptionRow) -> str | None:
    return None if row.content is None or first_bad_byte(row.content) is not None else text_of(row.content)
