"""What an export is asked for, and the images with their captions that most exports write."""

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from dsindex.formats.caches.names import Latent, as_latent, stem_of
from dsindex.model import Size
from dsindex.sidecars import caption_endings
from dsindex.wording import counted
from dsindex_client import Assignment, Client, DataChanged, Entry, Filters, Image, NotFound, Policy, Sync, Video
from dsindex_client.paths import absolute

from .. import JobError
from ..atomic import STDOUT, atomic_output
from ..captions import caption_for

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


def _folder_of(image: _Source) -> str:
    return os.path.dirname(image.path)


def write_list(write: Callable[[Iterable[Row], BinaryIO], str | None], request: Request) -> str:
    """For an export that is one file. `write` may return a warning."""
    rows = Rows(request)
    with atomic_output(request.out, force=request.force) as file:
        warning = write(rows, file)
    where = "the standard output" if request.out == STDOUT else request.out
    return " ".join(filter(None, [f"Wrote {rows.describe()} to {where}.", warning]))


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
        captions: dict[str, Entry] = {}
        latents: dict[str, list[Latent]] = defaultdict(list)
        try:
            for entry in self._request.client.entries(folder, sync=self._request.sync, kinds=("caption",)):
                if (name := os.path.normcase(entry.name)).endswith(self._endings):
                    captions[name] = entry
                elif latent := as_latent(entry.name):
                    latents[latent.stem].append(latent)
        except NotFound as error:
            raise DataChanged(f"{folder} went away during the export. Try again.") from error
        below = Path(os.path.relpath(folder, self._dir))
        prefix = f"{below.as_posix()}/" if below.parts else ""
        for image in images:
            name, bucket = os.path.basename(image.path), None
            if isinstance(image, Assignment) and image.bucket_width and image.bucket_height:
                bucket = Size(image.bucket_width, image.bucket_height)
            caption, own = caption_for(folder, stem_of(name), captions, self._endings), latents.get(stem_of(name), [])
            self._images += 1
            self._uncaptioned += caption is None
            video, orientation = (image, None) if isinstance(image, Video) else (None, image.orientation)
            yield Row(image.path, prefix + name, image.width, image.height, orientation, caption, own, bucket, video)
