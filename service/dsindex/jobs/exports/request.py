"""What an export is asked for, and the images with their captions that most exports write."""

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from dsindex.formats.caches.names import Latent, as_latent
from dsindex.model import Size
from dsindex.names import stem_of
from dsindex.sidecars import caption_endings
from dsindex.wording import counted
from dsindex_client import Assignment, Client, DataChanged, Entry, Filters, Image, NotFound, Policy, Sync, Video
from dsindex_client.paths import absolute
from dsindex_client.records import Json

from .. import JobError
from ..atomic import STDOUT, atomic_output
from ..captions import Captions
from ..omissions import CutShort, left_out

_Source = Image | Assignment | Video


class Request(NamedTuple):
    client: Client
    dir: Path
    out: Path
    force: bool = False
    sync: Sync = "exact"
    caption_extension: str | None = None
    policy: Policy | None = None
    link_tree: Path | None = None
    warn: Callable[[str], None] = print
    videos: bool = False  # instead of images
    filters: Filters | None = None

    def shard_sets(self, format: str) -> list[Json]:
        return [found for found in self.client.shards(self.dir, sync=self.sync)["sets"] if found["format"] == format]


class Row(NamedTuple):
    """`name` is the path below the exported folder. It has a `bucket` only under a policy."""

    path: str
    name: str
    width: int
    height: int
    orientation: int | None
    caption: str | None
    latents: list[Latent]
    bucket: Size | None
    video: Video | None


def json_line(record: Mapping[str, object]) -> bytes:
    """In ASCII, so that names which aren't UTF-8 survive, and no caption can break its line."""
    return json.dumps(record).encode() + b"\n"


def with_caches_apart(rows: Iterable[Row], key: Callable[[Row], Hashable], trainer: str, remedy: str) -> Iterator[Row]:
    """Refuse two rows with one `key`, which stands for what the trainer names their caches by."""
    seen: dict[Hashable, str] = {}
    for row in rows:
        if (first := seen.setdefault(key(row), row.path)) != row.path:
            raise JobError(
                f"{first} and {row.path} have the same stem, so {trainer} would train both from one cache. "
                f"Nothing was written. {remedy}"
            )
        yield row


def _folder_of(image: _Source) -> str:
    return os.path.dirname(image.path)


def write_list(write: Callable[[Iterable[Row], BinaryIO], str | None], request: Request) -> str:
    """For an export that is one file. `write` may return a remark."""
    rows = Rows(request)
    with atomic_output(request.out, force=request.force) as file:
        remark = write(rows, file)
    where = "the standard output" if request.out == STDOUT else request.out
    return " ".join(filter(None, [f"Wrote {rows.describe()} to {where}.{rows.left_out()}", remark]))


class Rows:
    """Every readable image or video, holding one folder's captions at a time. Iterate once."""

    def __init__(self, request: Request) -> None:
        self._request, self._dir = request, absolute(request.dir)
        self._endings = caption_endings(request.caption_extension)
        self._noun = "video" if request.videos else "image"
        self._images = self._uncaptioned = 0

    def describe(self) -> str:
        images = counted(self._images, self._noun)
        if not self._uncaptioned:
            return images
        return f"{images} ({self._uncaptioned:,} with no {' or '.join(self._endings)} caption)"

    def left_out(self) -> str:
        request = self._request
        return left_out(request.client, self._dir, request.policy, request.filters, videos=request.videos)

    @cached_property
    def _cut_short(self) -> CutShort:
        return CutShort(self._request.client, self._dir)

    def __iter__(self) -> Iterator[Row]:
        client, policy, filters = self._request.client, self._request.policy, self._request.filters
        which: dict[str, Any] = {"sync": self._request.sync, "filters": filters}
        images: Iterator[_Source]
        if self._request.videos:
            images = client.videos(self._dir, **which)
        else:
            images = client.assignments(self._dir, policy, **which) if policy else client.images(self._dir, **which)
        for folder, group in itertools.groupby(images, _folder_of):
            yield from self._in_folder(Path(folder), group)
        if not self._images and filters:
            raise JobError(f"No {self._noun} in {self._dir} passes the filters, so nothing was written.")
        if not self._images:
            raise JobError(f"There are no {self._noun}s in {self._dir}, so nothing was written. Check the path.")

    def _in_folder(self, folder: Path, images: Iterator[_Source]) -> Iterator[Row]:
        others: list[Entry] = []
        latents: dict[str, list[Latent]] = defaultdict(list)
        try:
            for entry in self._request.client.entries(folder, sync=self._request.sync, kinds=("caption",)):
                if entry.name.lower().endswith(tuple(map(str.lower, self._endings))):
                    others.append(entry)
                elif latent := as_latent(entry.name):
                    latents[latent.stem].append(latent)
        except NotFound as error:
            raise DataChanged(f"{folder} went away during the export. Try again.") from error
        captions = Captions(folder, others, self._endings)
        below = Path(os.path.relpath(folder, self._dir))
        prefix = f"{below.as_posix()}/" if below.parts else ""
        for image in images:
            if not image.width:
                raise JobError(f"{image.path} can't be read, so nothing was written. `dsindex find` lists such files.")
            if not isinstance(image, Video):
                self._cut_short.refuse_any([image.path])
            name, bucket = os.path.basename(image.path), None
            if isinstance(image, Assignment) and image.bucket_width and image.bucket_height:
                bucket = Size(image.bucket_width, image.bucket_height)
            caption, own = captions.text_for(stem_of(name)), latents.get(stem_of(name), [])
            self._images += 1
            self._uncaptioned += caption is None
            video, orientation = (image, None) if isinstance(image, Video) else (None, image.orientation)
            yield Row(image.path, prefix + name, image.width, image.height, orientation, caption, own, bucket, video)
