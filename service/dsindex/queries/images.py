"""Sizes and records of single images, and all of a scope's images as pages of columns."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from dsindex.buckets import Policy
from dsindex.formats.caches import names as cache_names
from dsindex.model import File, Folder, Kind, Scope, State, Unknown
from dsindex.store import files
from dsindex.store.database import Database

from .answers import dumps, line

_IMAGES_PER_LINE = 4000
_PLACEMENT_COLUMNS = ("bucket_width", "bucket_height", "resized_width", "resized_height", "crop_left", "crop_top")


def by_folder(paths: Sequence[str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for folder, name in map(os.path.split, paths):
        grouped.setdefault(folder, []).append(name)
    return grouped


def _size(file: File, turn: bool) -> tuple[int, int] | None:
    size = file.pixel_size
    return size[::-1] if size and turn and (file.orientation or 1) > 4 else size


def _why_no_size(file: File | None) -> str:
    if file is None or file.state == State.UNREAD:
        return "not in the index"
    if file.kind != Kind.IMAGE:
        return "ignored" if file.kind == Kind.IGNORED else "not an image"
    return f"unreadable: {file.error}"


async def sizes(db: Database, paths: Sequence[str], holders: Mapping[str, Folder | None], turn: bool) -> dict[str, Any]:
    found: dict[str, dict[str, File]] = {}
    for path, names in by_folder(paths).items():
        if folder := holders.get(path):
            found[path] = await files.find(db, folder.id, names)
    answers, misses, unverified = [], {}, 0
    for path in paths:
        folder_path, name = os.path.split(path)
        file = found.get(folder_path, {}).get(name)
        answers.append(size := file and _size(file, turn))
        if file and size:
            unverified += file.state == State.NAMED
        else:
            misses[path] = _why_no_size(file) if folder_path in holders else "outside every root"
    return {"sizes": answers, "misses": misses, "unverified": unverified}


async def record(db: Database, folder: Folder, name: str, turn: bool) -> dict[str, Any]:
    stem = cache_names.stem_of(name)
    kin = await files.with_stem(db, folder.id, stem)
    file = next((file for file in kin if file.name == name), None)
    if file is None and (file := (await files.find(db, folder.id, [name])).get(name)) and file.name != name:
        return await record(db, folder, file.name, turn)
    if not file or not (size := _size(file, turn)):
        raise Unknown(f"{os.path.join(folder.path, name)} is {_why_no_size(file)}.")
    prefix = os.path.join(folder.path, "")
    image_stems = {cache_names.stem_of(other.name) for other in kin if other.kind == Kind.IMAGE}
    captions = [other.name for other in kin if other.kind == Kind.CAPTION and cache_names.stem_of(other.name) == stem]
    caches = [
        other.name
        for other in kin
        if other.kind == Kind.CACHE and cache_names.parse(other.name, image_stems).stem == stem
    ]
    return {
        "path": prefix + name,
        "width": size[0],
        "height": size[1],
        "orientation": file.orientation,
        "format": file.format,
        "size_source": "cache_name" if file.state == State.NAMED else "header",
        "captions": [prefix + caption for caption in captions],
        "caches": [prefix + cache for cache in caches],
        "unverified": int(file.state == State.NAMED),
    }


async def image_pages(db: Database, folder: Folder, turn: bool) -> AsyncIterator[files.ImageColumns]:
    after, more = "", folder.images > 0
    while more:
        page = await files.image_columns(db, folder.id, after, _IMAGES_PER_LINE, turn=turn)
        if page.images:
            yield page
        after, more = page.last, page.images == _IMAGES_PER_LINE


async def stream(
    db: Database, scope: Scope, turn: bool, policy: Policy | None = None, echo: Mapping[str, Any] = {}
) -> AsyncIterator[bytes]:
    """JSON lines, with each image's bucket if there is a policy. SQLite builds the columns, not Python."""
    images, caveats = 0, scope.caveats
    for folder in scope.folders:
        async for page in image_pages(db, folder, turn):
            images += page.images
            more = _placement_columns(policy, page) if policy else b""
            yield b'{"dir":%b,"name":%b,"width":%b,"height":%b,"orientation":%b%b}\n' % (
                dumps(folder.path),
                *page[2:],
                more,
            )
    yield line({"end": True, "images": images, **caveats, "changed": scope.has_changed(), **echo})


def _placement_columns(policy: Policy, page: files.ImageColumns) -> bytes:
    placed = policy.place(*(np.array(orjson.loads(sides), np.int64) for sides in (page.width, page.height)))
    crops = ((placed.resized_width - placed.bucket_width) // 2, (placed.resized_height - placed.bucket_height) // 2)
    columns: Sequence[Any] = (*placed, *crops)
    if not placed.assigned.all():
        columns = [np.ma.masked_array(column, ~placed.assigned).tolist() for column in columns]
    return b"," + dumps(dict(zip(_PLACEMENT_COLUMNS, columns, strict=True)))[1:-1]
