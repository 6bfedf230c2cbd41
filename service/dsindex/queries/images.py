"""Sizes and records of single images, and all of a scope's images as pages of columns."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import orjson
from pydantic import Field

from dsindex import sidecars
from dsindex.buckets import Bucketing
from dsindex.errors import Unknown
from dsindex.formats import video
from dsindex.model import File, Folder, Holders, Kind, Size, State
from dsindex.names import stem_of
from dsindex.store import files
from dsindex.store.database import Database
from dsindex.store.letter_case import captions_for
from dsindex_client.errors import OUTSIDE

from .answers import Answer, dumps, example, last_line
from .selection import Selection

_T = TypeVar("_T")
_SKIPPED = "a video, which the daemon can't read without its `video` extra"
_LINE = b'{"dir":%b,"name":%b,"width":%b,"height":%b,"orientation":%b%b}\n'
_PLACEMENT_COLUMNS = ("bucket_width", "bucket_height", "resized_width", "resized_height", "crop_left", "crop_top")


class Sizes(Answer):
    model_config = example(sizes=[[1920, 1080], None], misses={"/data/portraits/gone.jpg": "not in the index"})
    sizes: list[Annotated[list[int], Field(min_length=2, max_length=2)] | None]
    misses: dict[str, str]


class ImageRecord(Answer):
    path: str = Field(examples=["/data/portraits/a.jpg"])
    width: int = Field(examples=[1920])
    height: int = Field(examples=[1080])
    orientation: int | None = Field(examples=[1])
    format: str | None = Field(examples=["JPEG"])
    size_source: Literal["header", "cache_name"]
    captions: list[str] = Field(examples=[["/data/portraits/a.txt"]])
    caches: list[str] = Field(examples=[["/data/portraits/a_1920x1080_flux.npz"]])


def by_folder(paths: Sequence[str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for folder, name in map(os.path.split, paths):
        grouped.setdefault(folder, []).append(name)
    return grouped


def _size(file: File, apply_exif: bool) -> Size | None:
    size = file.pixel_size
    if size and apply_exif and file.kind == Kind.VIDEO:
        return size.turned() if video.Motion.of(file).rotation % 180 == 90 else size
    return size.turned(file.orientation) if size and apply_exif else size


def _why_no_size(file: File | None) -> str:
    if file is None or file.state == State.UNREAD:
        return "not in the index"
    if file.state == State.PUT_OFF:
        return "not in the index" if video.HAS_READER else _SKIPPED
    if file.kind not in (Kind.IMAGE, Kind.VIDEO):
        return "ignored" if file.kind == Kind.IGNORED else "not an image"
    return f"unreadable: {file.error}"


async def sizes(db: Database, paths: Sequence[str], holders: Holders, apply_exif: bool) -> Sizes:
    found: dict[str, dict[str, File]] = {}
    for path, names in by_folder(paths).items():
        if folder := holders.folders.get(path):
            found[path] = await files.find(db, folder, names, content=apply_exif and folder.videos > 0)
    answers, misses, unverified = [], {}, 0
    for path in paths:
        folder_path, name = os.path.split(path)
        file = found.get(folder_path, {}).get(name)
        size = _size(file, apply_exif) if file else None
        answers.append(list(size) if size else None)
        if file and size:
            unverified += file.state == State.NAMED
        else:
            misses[path] = _why_no_size(file) if folder_path in holders.folders else OUTSIDE
    return Sizes(sizes=answers, misses=misses, **holders.caveats(unverified, list(misses.values()).count(_SKIPPED)))


async def record(db: Database, path: str, holders: Holders, apply_exif: bool) -> ImageRecord:
    parent, name = os.path.split(path)
    if not (folder := holders.folders.get(parent)):
        raise Unknown(f"{path} is {'not in the index' if holders.folders else OUTSIDE}.")
    kin = await files.with_stem(db, folder.id, stem_of(name))
    file = next((file for file in kin if file.name == name), None)
    if file is None and (file := (await files.find(db, folder, [name])).get(name)):
        name, kin = file.name, await files.with_stem(db, folder.id, stem_of(file.name))  # as the drive spells it
    prefix = os.path.join(folder.path, "")
    if file and file.kind == Kind.VIDEO:
        raise Unknown(f"{prefix}{name} is not an image. /v1/videos lists the videos.")
    if not file or not (size := _size(file, apply_exif)):
        raise Unknown(f"{prefix}{name} is {_why_no_size(file)}.")
    captions = sidecars.indexed_captions(stem_of(name), kin) + await captions_for(db, folder, stem_of(name))
    return ImageRecord(
        path=prefix + name,
        width=size.width,
        height=size.height,
        orientation=file.orientation,
        format=file.format,
        size_source="cache_name" if file.state == State.NAMED else "header",
        captions=sorted({prefix + caption.name for caption in captions}),
        caches=[prefix + cache.name for cache in sidecars.caches_among(stem_of(name), kin)],
        **holders.caveats(unverified=int(file.state == State.NAMED)),
    )


async def stream(selection: Selection, bucketing: Bucketing | None = None) -> AsyncIterator[bytes]:
    """JSON lines, with each image's bucket if there is a policy."""
    scope, images, caveats = selection.scope, 0, selection.scope.caveats
    async for folder, page in _one_ahead(_pages(selection, with_broken=bucketing is None)):
        images += page.images
        columns = page.name, page.width, page.height, page.orientation
        more = _placement_columns(bucketing, page) if bucketing else b""
        yield _LINE % (dumps(folder.path), *columns, more)
    params = bucketing.params.model_dump() if bucketing else {}
    yield last_line(scope, caveats, images=images, **params, **selection.remarks)


async def _pages(selection: Selection, with_broken: bool) -> AsyncIterator[tuple[Folder, files.ImageColumns]]:
    for folder in selection.folders:
        async for page in selection.pages_of(folder):
            yield folder, page
        if with_broken and (names := await selection.without_sizes(folder, Kind.IMAGE)):
            zeros, nulls = dumps([0] * len(names)), dumps([None] * len(names))
            yield folder, files.ImageColumns(len(names), None, dumps(names), zeros, zeros, nulls)


async def _one_ahead(items: AsyncIterator[_T]) -> AsyncIterator[_T]:
    """SQLite builds the next page, on its own thread, while this one is placed and sent."""
    following = asyncio.ensure_future(anext(items, None))
    try:
        while (item := await following) is not None:
            following = asyncio.ensure_future(anext(items, None))
            await asyncio.sleep(0)  # so that it starts
            yield item
    finally:
        if not following.cancel() and not following.cancelled():
            following.exception()  # Nobody is left to hear of it.


def _placement_columns(bucketing: Bucketing, page: files.ImageColumns) -> bytes:
    placed = bucketing.place(*(np.array(orjson.loads(sides), np.int64) for sides in (page.width, page.height)))
    crops = ((placed.resized_width - placed.bucket_width) // 2, (placed.resized_height - placed.bucket_height) // 2)
    columns: Sequence[Any] = (*placed, *crops)
    if not placed.assigned.all():
        columns = [np.ma.masked_array(column, ~placed.assigned).tolist() for column in columns]
    return b"," + dumps(dict(zip(_PLACEMENT_COLUMNS, columns, strict=True)))[1:-1]
