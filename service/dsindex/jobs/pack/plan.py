"""Decide which image goes into which shard, before a byte is written.

The plan follows from the source and the options alone. That lets writers work side by side, and a rerun pick
up exactly where a killed one stopped.
"""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from dsindex import limits
from dsindex.formats.shards.base import ShardFormat
from dsindex.model import NO_SIZE, Size
from dsindex.names import stem_of
from dsindex.sidecars import caption_endings
from dsindex_client import Client, DataChanged, Filters, Policy, Sync

from .. import JobError
from ..captions import Captions
from ..omissions import CutShort

NO_LABEL = -1
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_STAT_THREADS = 16
_PNG_HEADER_BYTES = 256


class SourceImage(NamedTuple):
    """One image. `path` is relative, with `/`; the size is the one that the shard's reader decodes."""

    path: str
    format: str
    pixel_size: Size
    caption: str
    label: int
    size_bytes: int
    mtime_ns: int
    bucket: Size = NO_SIZE


class PlannedShard(NamedTuple):
    name: str
    sources: list[SourceImage]


def parse_bytes(text: str) -> int:
    """Units are powers of 1000, as in litdata, unless written like `MiB`."""
    match = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*(?:([kmgt])(i?)b?|b)\s*", text.lower())
    if match:
        unit = match[2] or ""
        scale = 1024 ** list(_UNITS).index(unit) if match[3] else _UNITS[unit]
        if size_bytes := int(Decimal(match[1]) * scale):
            return size_bytes
    raise JobError(f"--shard-size {text!r} is not a size. Write a number and a unit, like 64MB or 1.5GB.")


def gather(
    client: Client, dir: Path, target: ShardFormat, policy: Policy, sync: Sync, filters: Filters | None
) -> list[SourceImage]:
    """Every readable image under `dir` that passes: folders by path, then names by code point."""
    client.sync(dir, sync=sync)
    labels = {found["id"]: found["index"] for found in client.classes(dir, sync="none", skip_hidden=True)["classes"]}
    cut_short = CutShort(client, dir)
    folders: dict[Path, set[str]] = {}
    all_images = client.images(
        dir, sync="none", filters=filters, policy=policy if "min_crop" in (filters or {}) else None
    )
    for dirname, group in groupby(all_images, lambda image: os.path.dirname(image.path)):
        folders[Path(dirname)] = {os.path.basename(image.path) for image in group}
    # The usual ones first, then any that the daemon has been told to take for captions.
    indexed = (each for root in client.status()["roots"] for each in root["extensions"]["caption"])
    endings = tuple(dict.fromkeys([*caption_endings(None), *(f".{extension}" for extension in indexed)]))
    sources = []
    with ThreadPoolExecutor(_STAT_THREADS) as pool:
        for folder, names in folders.items():
            parts = folder.relative_to(dir).parts
            if parts and parts[0] not in labels:
                raise DataChanged(f"{folder} appeared while the shards were being planned. Pack again.")
            entries = list(client.entries(folder, sync="none", kinds=("image", "caption")))
            captions = Captions(folder, entries, endings, verb="packed")
            images = [entry for entry in entries if entry.size and entry.name in names]
            cut_short.refuse_any(str(folder / image.name) for image in images)
            stats = pool.map(_stat, [folder / image.name for image in images])
            for image, stat in zip(images, stats, strict=True):
                if not image.size or not image.format:
                    raise JobError(f"{folder / image.name} has not been read yet. Pack with --sync exact.")
                if stat.st_size > limits.IMAGE_BYTES:
                    limit = f"{limits.IMAGE_BYTES >> 20} MiB"
                    raise JobError(f"{folder / image.name} is longer than the limit of {limit}, so nothing was packed.")
                size = Size(*image.size).turned(image.orientation if image.format in target.turned else 1)
                path, label = "/".join((*parts, image.name)), labels[parts[0]] if parts else NO_LABEL
                caption = captions.text_for(stem_of(image.name)) or ""
                sources.append(SourceImage(path, image.format, size, caption, label, stat.st_size, stat.st_mtime_ns))
    if not sources:
        raise JobError(
            f"{dir} holds no readable images{' that pass the filters' if filters else ''}, so nothing was packed."
        )
    placed = client.assign([source.pixel_size for source in sources], policy)
    buckets = (Size(*place[:2]) if place else NO_SIZE for place in placed)
    return [source._replace(bucket=bucket) for source, bucket in zip(sources, buckets, strict=True)]


def divide(
    sources: Sequence[SourceImage], target: ShardFormat, *, samples: int | None, size_bytes: int, by_bucket: bool
) -> list[PlannedShard]:
    """Close a shard at `samples` if given, else before it would pass `size_bytes`."""
    by_group = sorted(sources, key=lambda source: source.bucket) if by_bucket else sources
    groups, parts = [], []
    for group, members in groupby(by_group, lambda source: str(source.bucket) if by_bucket else "data"):
        for part in _cut(members, target, samples, size_bytes):
            groups.append(group)
            parts.append(part)
    return list(map(PlannedShard, target.shard_names(groups), parts))


def _cut(
    sources: Iterator[SourceImage], target: ShardFormat, samples: int | None, size_bytes: int
) -> Iterator[list[SourceImage]]:
    part: list[SourceImage] = []
    filled_bytes = target.shard_overhead_bytes
    for source in sources:
        needed_bytes = _packed_bytes(source, target)
        if part and (len(part) == samples if samples else filled_bytes + needed_bytes > size_bytes):
            yield part
            part, filled_bytes = [], target.shard_overhead_bytes
        part.append(source)
        filled_bytes += needed_bytes
    yield part


def _packed_bytes(source: SourceImage, target: ShardFormat) -> int:
    """An image that must become a PNG is given room for all its pixels."""
    image_bytes = source.size_bytes
    if source.format not in target.decoded:
        image_bytes = (4 * source.pixel_size.width + 1) * source.pixel_size.height + _PNG_HEADER_BYTES
    return image_bytes + len(source.caption.encode()) + len(os.fsencode(source.path)) + target.sample_overhead_bytes


def _stat(path: Path) -> os.stat_result:
    try:
        return path.stat()
    except OSError as error:
        raise JobError(f"Can't read {path}: {error.strerror}. Nothing was packed.") from error
