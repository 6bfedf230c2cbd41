"""Pages of pictures, for the dashboard. Never waits for indexing."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from dsindex import sidecars
from dsindex.buckets import Bucketing, Histogram, Ints
from dsindex.errors import Unknown
from dsindex.formats.captions import text_of
from dsindex.formats.video import Motion
from dsindex.model import File, Folder, Kind, Scope, Size, State
from dsindex.names import is_within, stem_of
from dsindex.store import files
from dsindex.store.letter_case import captions_for
from dsindex.trainers.registry import keeper_of

from .heavy import PLACING
from .selection import Selection

_SIZES_AT_ONCE = 20_000


class Found(NamedTuple):
    folder: Folder
    name: str

    @property
    def path(self) -> str:
        return os.path.join(self.folder.path, self.name)


class Picture(NamedTuple):
    """`is_inside` tells whether its pixels may be served. `captions` has None for one that can't be read.

    `problem` is the one that it was chosen for. If it can't be read, it has no `pixel_size`.
    """

    folder: Folder
    file: File
    pixel_size: Size | None
    captions: dict[str, str | None]
    is_inside: bool
    problem: str
    bucket: Size | None = None
    resized: Size | None = None
    motion: Motion | None = None

    @property
    def path(self) -> str:
        return os.path.join(self.folder.path, self.file.name)

    @property
    def stamp(self) -> str:
        return stamp_of(self.file)

    @property
    def crop(self) -> float:
        return 1 - self.bucket.area / self.resized.area if self.bucket and self.resized else 0


def narrowed(everything: Scope, dir: str) -> Scope:
    """A name may end in a space, but more often that is a slip."""
    if not dir:
        return everything
    for top in map(os.path.normpath, (dir, dir.strip().strip('"'))):
        if folders := [folder for folder in everything.folders if is_within(folder.path, top)]:
            return replace(everything, folders=folders)
    raise Unknown(f"{dir} is not an indexed folder. Give its full path, or leave it empty for all roots.")


def stamp_of(file: File) -> str:
    """It changes when the pixels may have."""
    return f"{hash((file.size_bytes or 0, file.mtime_ns or 0, file.ctime_ns or 0, file.inode)) % 2**48:x}"


async def broken(selection: Selection) -> list[Found]:
    """The images and videos that pass though they have no size."""
    kinds = (Kind.IMAGE, Kind.VIDEO) if selection.flagged else ()
    places = ((folder, kind) for folder in selection.folders for kind in kinds)
    return [Found(folder, name) for folder, kind in places for name in await selection.without_sizes(folder, kind)]


async def by_path(selection: Selection, start: int, wanted: int) -> list[Found]:
    return [each for each, _ in await _take(selection, start, wanted)]


async def by_crop(selection: Selection, bucketing: Bucketing, found: Histogram, start: int, wanted: int) -> list[Found]:
    """The worst first, and then by size and path. `found` is the selection's histogram."""
    order = await PLACING.run(lambda: _worst_first(bucketing, found))
    ends = np.cumsum(found.images[order])
    first, last = np.searchsorted(ends, [start, start + wanted - 1], "right").tolist()
    sizes = found.only(order[first : last + 1]).sizes
    skipped, taken = start - int(ends[first - 1] if first else 0), list[tuple[Found, Size]]()
    # The first and the last size may reach beyond this page.
    for some in filter(None, (sizes[:1], sizes[1:-1], sizes[1:][-1:])):
        taken += await _take(replace(selection, sizes=some), 0 if taken else skipped, wanted - len(taken))
    ranks = {size: rank for rank, size in enumerate(sizes)}
    return [each for each, _ in sorted(taken, key=lambda each: ranks[each[1]])]


def _worst_first(bucketing: Bucketing, found: Histogram) -> Ints:
    """In slices, since placing a million sizes at once takes over 100 MB."""
    crop = np.empty(len(found.images))
    for start in range(0, len(crop), _SIZES_AT_ONCE):
        part = slice(start, start + _SIZES_AT_ONCE)
        crop[part] = bucketing.place(found.width[part], found.height[part]).crop
    return np.argsort(-crop, kind="stable")


async def _take(selection: Selection, skipped: int, wanted: int) -> list[tuple[Found, Size]]:
    """By path."""
    counts, taken = await selection.by_folder(), list[tuple[Found, Size]]()
    for folder in selection.folders:
        if skipped >= (left := counts.get(folder.id, 0)):
            skipped -= left
            continue
        async for page in selection.pages_of(folder):
            part = slice(skipped, skipped + wanted - len(taken))
            rows = zip(*(json.loads(column)[part] for column in (page.name, page.width, page.height)), strict=True)
            taken += ((Found(folder, name), Size(width, height)) for name, width, height in rows)
            skipped, left = max(0, skipped - page.images), left - page.images
            if len(taken) >= wanted:
                return taken
            if left <= 0:
                break
    return taken


async def videos(selection: Selection) -> tuple[Counter[Motion], list[Found]]:
    """All that pass."""
    motions, taken = Counter[Motion](), []
    async for folder, rows, _, kept in selection.videos():
        for file in compress(rows, kept):
            motions[Motion.of(file)] += 1
            taken.append(Found(folder, file.name))
    return motions, taken


async def described(selection: Selection, bucketing: Bucketing, taken: Iterable[Found]) -> list[Picture]:
    pictures, is_inside = [], selection.scope.is_inside
    for folder, name in taken:
        kin = await files.with_stem(selection.db, folder.id, stem := stem_of(name), content=True)
        if not (file := next((file for file in kin if file.name == name), None)):
            continue
        captions = {
            each.name: text_of(each.content or b"")
            if each.state == State.READ and is_inside(each.target or folder.real)
            else None
            for each in sidecars.indexed_captions(stem, kin) + await captions_for(selection.db, folder, stem)
        }
        size = file.pixel_size and file.pixel_size.turned(file.orientation if selection.apply_exif else None)
        problem = selection.flagged.message_for(folder, name, size) if selection.flagged else ""
        picture = Picture(folder, file, size, captions, is_inside(file.target or folder.real), problem)
        if size and file.kind == Kind.VIDEO:
            picture = picture._replace(motion=Motion.of(file))
        elif size and (placed := bucketing.place_one(size))[0].width:
            picture = picture._replace(bucket=placed[0], resized=placed[1])
        pictures.append(picture)
    return pictures


async def caches_of(selection: Selection, picture: Picture) -> dict[str, int]:
    """The length of each, by its path from the picture's folder."""
    db, home, stem = selection.db, picture.folder, stem_of(picture.file.name)
    beside = sidecars.caches_among(stem, await files.with_stem(db, home.id, stem))
    found = {file.name: file.size_bytes or 0 for file in beside}
    for folder in selection.scope.folders:
        if os.path.dirname(folder.path) == home.path and (keeper := keeper_of(folder.path)):
            its = (file for file in await files.with_stem(db, folder.id, stem) if keeper.stem_in(file.name) == stem)
            found |= {os.path.join(os.path.basename(folder.path), file.name): file.size_bytes or 0 for file in its}
    return found
