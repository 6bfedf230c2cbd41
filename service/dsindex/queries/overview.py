"""The images that a policy crops most, for the dashboard. Never waits for indexing."""

import asyncio
import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsindex import sidecars
from dsindex.buckets import Bucketing, Histogram
from dsindex.formats.caches.names import stem_of
from dsindex.model import Folder, Scope, Size, State, Unknown
from dsindex.store import files, lookups
from dsindex.store.database import Database

_WORST_SHOWN = 12
_SIZES_AT_ONCE = 20_000
_LEAST_CROP = 0.005
_CAPTION_BYTES = 600


class Cropped(NamedTuple):
    """`is_inside` tells whether its pixels may be served."""

    path: str
    pixel_size: Size
    bucket: Size
    resized: Size
    caption: str
    is_inside: bool

    @property
    def crop(self) -> float:
        return 1 - self.bucket.area / self.resized.area


def narrowed(everything: Scope, dir: str) -> Scope:
    if not dir:
        return everything
    prefix = os.path.join(os.path.normpath(dir), "")
    if folders := [folder for folder in everything.folders if os.path.join(folder.path, "").startswith(prefix)]:
        return replace(everything, folders=folders)
    raise Unknown(f"{dir} is not an indexed folder. Give its full path, or leave it empty for all roots.")


async def worst_cropped(db: Database, scope: Scope, bucketing: Bucketing, found: Histogram) -> list[Cropped]:
    """The worst sizes, then the folders that hold them, then names."""
    worst, turn = await _worst_sizes(bucketing, found), bucketing.params.turn
    by_id = {folder.id: folder for folder in scope.folders}
    shown: list[Cropped] = []
    # The last size may have more images than there are places, so it takes those that are left.
    for sizes in filter(None, (worst[:-1], worst[-1:])):
        for id, images in (await lookups.count_of_sizes(db, by_id, sizes, turn=turn)).items():
            if not (limit := min(images, _WORST_SHOWN - len(shown))):
                break
            for name, size in (await lookups.images_of_sizes(db, id, sizes, "", limit, turn=turn)).items():
                shown.append(await _describe(db, scope, bucketing, by_id[id], name, size))
    return sorted(shown, key=lambda image: (-image.crop, os.path.split(image.path)))


async def _worst_sizes(bucketing: Bucketing, found: Histogram) -> list[Size]:
    """Enough to fill the places. In slices, since placing a million sizes at once takes over 100 MB."""
    crop = np.empty(len(found.images))
    for start in range(0, len(crop), _SIZES_AT_ONCE):
        part = slice(start, start + _SIZES_AT_ONCE)
        crop[part] = bucketing.place(found.width[part], found.height[part]).crop
        await asyncio.sleep(0)
    sizes, places_left = [], _WORST_SHOWN
    for i in np.argsort(-crop, kind="stable")[:_WORST_SHOWN]:
        if places_left > 0 and crop[i] >= _LEAST_CROP:
            sizes.append(Size(int(found.width[i]), int(found.height[i])))
            places_left -= int(found.images[i])
    return sizes


async def _describe(db: Database, scope: Scope, bucketing: Bucketing, folder: Folder, name: str, size: Size) -> Cropped:
    file = (await files.named(db, folder.id, [name])).get(name)
    is_inside = bool(file and scope.is_inside(file.target or folder.real))
    caption = await caption_of(db, scope, folder, name)
    return Cropped(os.path.join(folder.path, name), size, *bucketing.place_one(size), caption, is_inside)


async def caption_of(db: Database, scope: Scope, folder: Folder, name: str) -> str:
    """Its beginning, or nothing if it lies outside the roots."""
    kin = await files.with_stem(db, folder.id, stem_of(name), content=True)
    inside = [file for file in kin if scope.is_inside(file.target or folder.real)]
    captions = [file for file in sidecars.indexed_captions(stem_of(name), inside) if file.state == State.READ]
    content = next((file.content for file in captions if file.content), b"")
    return content[:_CAPTION_BYTES].decode("utf-8-sig", "replace")
