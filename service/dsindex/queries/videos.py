"""A scope's videos: all of them as pages of columns, and an overview for the dashboard."""

import os
from collections import Counter
from collections.abc import AsyncIterator
from typing import NamedTuple

from dsindex.formats.video import Motion
from dsindex.model import File, Folder, Kind, Scope, Size, State
from dsindex.store import files
from dsindex.store.database import Database

from .answers import last_line, line
from .overview import caption_of

SHOWN_AT_ONCE = 24


class Shown(NamedTuple):
    """`is_inside` tells whether its pixels may be served."""

    path: str
    pixel_size: Size | None
    motion: Motion
    caption: str
    is_inside: bool


class Overview(NamedTuple):
    lengths: Counter[int]  # frames -> videos
    seconds: float
    shown: list[Shown]


async def _pages(db: Database, scope: Scope) -> AsyncIterator[tuple[Folder, list[File]]]:
    for folder in (folder for folder in scope.folders if folder.videos):
        async for page in files.pages(db, folder.id, kinds=(Kind.VIDEO,), states=(State.READ,), content=True):
            yield folder, page


async def stream(db: Database, scope: Scope) -> AsyncIterator[bytes]:
    videos, caveats = 0, scope.caveats
    async for folder, page in _pages(db, scope):
        videos += len(page)
        columns = {"name": [file.name for file in page]}
        sizes = {"width": [file.width for file in page], "height": [file.height for file in page]}
        motions = dict(zip(Motion._fields, zip(*map(Motion.of, page), strict=True), strict=True))
        yield line({"dir": folder.path, **columns, **sizes, **motions})
    yield last_line(scope, caveats, videos=videos)


async def overview(db: Database, scope: Scope, first_shown: int) -> Overview:
    """Never waits for indexing."""
    lengths, seconds, shown, number = Counter[int](), 0.0, [], 0
    async for folder, page in _pages(db, scope):
        for file in page:
            motion = Motion.of(file)
            lengths[motion.frames] += 1
            seconds += motion.frames / motion.fps if motion.fps else 0
            if first_shown <= number < first_shown + SHOWN_AT_ONCE:
                path, is_inside = os.path.join(folder.path, file.name), scope.is_inside(file.target or folder.real)
                caption = await caption_of(db, scope, folder, file.name)
                shown.append(Shown(path, file.pixel_size, motion, caption, is_inside))
            number += 1
    return Overview(lengths, seconds, shown)
