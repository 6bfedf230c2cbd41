"""Pages of pictures, for the dashboard. Never waits for indexing."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from dsindex import sidecars
from dsindex.buckets import Bucketing, Histogram, Ints
from dsindex.catalogue import Problem
from dsindex.errors import Unknown
from dsindex.formats.caches import names
from dsindex.formats.captions import text_of
from dsindex.formats.video import Motion
from dsindex.model import File, Folder, Kind, Scope, Size, State
from dsindex.names import is_within, stem_of
from dsindex.store import files
from dsindex.store.letter_case import captions_for

from .heavy import PLACING
from .selection import Selection

AT_ONCE = 24
_SIZES_AT_ONCE = 20_000
_CAPTION_BYTES = 4000


class Picture(NamedTuple):
    """`is_inside` tells whether its pixels may be served. `stamp` changes when they may have."""

    path: str
    pixel_size: Size
    caption: str
    is_inside: bool
    stamp: str
    bucket: Size | None = None
    resized: Size | None = None
    motion: Motion | None = None

    @property
    def crop(self) -> float:
        return 1 - self.bucket.area / self.resized.area if self.bucket and self.resized else 0


class _Found(NamedTuple):
    folder: Folder
    name: str


def narrowed(everything: Scope, dir: str) -> Scope:
    if not dir:
        return everything
    top = os.path.normpath(dir)
    if folders := [folder for folder in everything.folders if is_within(folder.path, top)]:
        return replace(everything, folders=folders)
    raise Unknown(f"{dir} is not an indexed folder. Give its full path, or leave it empty for all roots.")


def stamp_of(file: File) -> str:
    return f"{hash((file.size_bytes or 0, file.mtime_ns or 0, file.ctime_ns or 0, file.inode)) % 2**48:x}"


async def by_name(selection: Selection, bucketing: Bucketing, start: int) -> list[Picture]:
    return await _described(selection, bucketing, await _take(selection, start, AT_ONCE))


async def by_crop(selection: Selection, bucketing: Bucketing, found: Histogram, start: int) -> list[Picture]:
    """The worst first, and then by size and path. `found` is the selection's histogram."""
    order = await PLACING.run(lambda: _worst_first(bucketing, found))
    ends = np.cumsum(found.images[order])
    first, last = np.searchsorted(ends, [start, start + AT_ONCE - 1], "right").tolist()
    sizes = found.only(order[first : last + 1]).sizes
    skipped, taken = start - int(ends[first - 1] if first else 0), list[_Found]()
    # The first and the last size may reach beyond this page.
    for some in filter(None, (sizes[:1], sizes[1:-1], sizes[1:][-1:])):
        taken += await _take(replace(selection, sizes=some), 0 if taken else skipped, AT_ONCE - len(taken))
    ranks = {size: rank for rank, size in enumerate(sizes)}
    return sorted(await _described(selection, bucketing, taken), key=lambda each: ranks.get(each.pixel_size, 0))


def _worst_first(bucketing: Bucketing, found: Histogram) -> Ints:
    """In slices, since placing a million sizes at once takes over 100 MB."""
    crop = np.empty(len(found.images))
    for start in range(0, len(crop), _SIZES_AT_ONCE):
        part = slice(start, start + _SIZES_AT_ONCE)
        crop[part] = bucketing.place(found.width[part], found.height[part]).crop
    return np.argsort(-crop, kind="stable")


async def _take(selection: Selection, skipped: int, wanted: int) -> list[_Found]:
    """By path."""
    counts, taken = await selection.by_folder(), list[_Found]()
    for folder in selection.scope.folders:
        if skipped >= (left := counts.get(folder.id, 0)):
            skipped -= left
            continue
        async for page in selection.pages_of(folder):
            taken += (_Found(folder, name) for name in json.loads(page.name)[skipped : skipped + wanted - len(taken)])
            skipped, left = max(0, skipped - page.images), left - page.images
            if len(taken) == wanted:
                return taken
            if left <= 0:
                break
    return taken


async def videos(selection: Selection, frames: range | None, start: int) -> tuple[Counter[Motion], list[Picture]]:
    """All that pass, counted, and one page of those with so many `frames`."""
    motions, taken, number = Counter[Motion](), [], 0
    async for folder, rows, _, kept in selection.videos():
        for file in compress(rows, kept):
            motions[motion := Motion.of(file)] += 1
            if frames is None or motion.frames in frames:
                taken += [_Found(folder, file.name)] if start <= number < start + AT_ONCE else []
                number += 1
    return motions, await _described(selection, None, taken)


async def of_problems(selection: Selection, bucketing: Bucketing, problems: Sequence[Problem]) -> list[Picture | None]:
    """That of a caption or a cache is its image."""
    by_path, pictures = {folder.path: folder for folder in selection.scope.folders}, []
    for dir, name in (os.path.split(problem.path) for problem in problems):
        found, stem = list[File](), stem_of(name)
        if folder := by_path.get(dir):
            for each in dict.fromkeys([stem, names.parse(name, ()).stem]):
                kin = await files.with_stem(selection.db, folder.id, each)
                found += (file for file in kin if file.kind in (Kind.IMAGE, Kind.VIDEO) and stem_of(file.name) == each)
            found.sort(key=lambda file: file.name != name)
        described = await _described(selection, bucketing, [_Found(folder, found[0].name)] if folder and found else [])
        pictures.append(described[0] if described else None)
    return pictures


async def _described(selection: Selection, bucketing: Bucketing | None, taken: Iterable[_Found]) -> list[Picture]:
    pictures, is_inside = [], selection.scope.is_inside
    for folder, name in taken:
        kin = await files.with_stem(selection.db, folder.id, stem := stem_of(name), content=True)
        file = next((file for file in kin if file.name == name), None)
        if not (file and (size := file.pixel_size)):
            continue
        captions = sidecars.indexed_captions(stem, kin) + await captions_for(selection.db, folder, stem)
        inside = [each for each in captions if each.state == State.READ and is_inside(each.target or folder.real)]
        content = next((each.content for each in inside if each.content), b"")
        path, caption = os.path.join(folder.path, name), text_of(content[:_CAPTION_BYTES])
        size = size.turned(file.orientation) if selection.apply_exif else size
        picture = Picture(path, size, caption, is_inside(file.target or folder.real), stamp_of(file))
        if file.kind == Kind.VIDEO:
            picture = picture._replace(motion=Motion.of(file))
        elif bucketing and (placed := bucketing.place_one(picture.pixel_size))[0].width:
            picture = picture._replace(bucket=placed[0], resized=placed[1])
        pictures.append(picture)
    return pictures
