"""Every readable image under a folder with its caption, holding one folder's captions at a time."""

import itertools
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from dsindex.formats.caches import names as cache_names
from dsindex_client import Assignment, Client, DataChanged, Entry, Image, NotFound, Policy, Sync
from dsindex_client.paths import absolute

from .. import JobError

_USUAL_EXTENSIONS = (".txt", ".caption")


class Sample(NamedTuple):
    """`name` is the path below the exported folder. `npz_sizes` are those in its sd-scripts caches' names."""

    path: str
    name: str
    width: int
    height: int
    orientation: int | None
    caption: str | None
    npz_sizes: set[tuple[int, int]]
    bucket: tuple[int, int] | None


def json_line(record: Mapping[str, object]) -> bytes:
    """In ASCII, so that names which aren't UTF-8 survive, and no caption can break its line."""
    return json.dumps(record).encode() + b"\n"


class Samples:
    """Iterate once. With a `policy`, samples have their bucket."""

    def __init__(
        self, client: Client, dir: Path, caption_extension: str | None, sync: Sync, policy: Policy | None = None
    ) -> None:
        self._client, self._dir, self._sync, self._policy = client, absolute(dir), sync, policy
        self._extensions: tuple[str, ...] = _USUAL_EXTENSIONS
        if caption_extension:
            self._extensions = ("." + caption_extension.removeprefix("."),)
        self._images = self._uncaptioned = 0

    def describe(self) -> str:
        images = f"{self._images:,} image{'s' * (self._images != 1)}"
        if not self._uncaptioned:
            return images
        return f"{images} ({self._uncaptioned:,} with no {' or '.join(self._extensions)} caption)"

    def __iter__(self) -> Iterator[Sample]:
        images: Iterator[Image | Assignment]
        if self._policy:
            images = self._client.assignments(self._dir, self._policy, sync=self._sync)
        else:
            images = self._client.images(self._dir, sync=self._sync)
        for folder, group in itertools.groupby(images, _folder_of):
            yield from self._in_folder(folder, group)
        if not self._images:
            raise JobError(f"There are no images in {self._dir}, so nothing was written. Check the path.")

    def _in_folder(self, folder: str, images: Iterator[Image | Assignment]) -> Iterator[Sample]:
        captions: dict[str, Entry] = {}
        npz_sizes: dict[str, set[tuple[int, int]]] = {}
        try:
            for entry in self._client.entries(folder, sync=self._sync, kinds=("caption",)):
                if entry.name.endswith(self._extensions) and entry.type in ("file", None):
                    captions[entry.name] = entry
                elif entry.name.endswith(".npz") and (cache := cache_names.parse(entry.name, ())).pixel_size:
                    npz_sizes.setdefault(cache.stem, set()).add(cache.pixel_size)
        except NotFound as error:
            raise DataChanged(f"{folder} went away during the export. Try again.") from error
        below = Path(os.path.relpath(folder, self._dir))
        prefix = f"{below.as_posix()}/" if below.parts else ""
        for image in images:
            name = os.path.basename(image.path)
            stem = cache_names.stem_of(name)
            found = next(filter(None, (captions.get(stem + ending) for ending in self._extensions)), None)
            bucket = None
            if isinstance(image, Assignment) and image.bucket_width and image.bucket_height:
                bucket = image.bucket_width, image.bucket_height
            self._images += 1
            self._uncaptioned += found is None
            caption = None if found is None else _text(Path(folder, found.name), found.caption)
            sizes = npz_sizes.get(stem, set())
            yield Sample(
                image.path, prefix + name, image.width, image.height, image.orientation, caption, sizes, bucket
            )


def _folder_of(image: Image | Assignment) -> str:
    return os.path.dirname(image.path)


def _text(path: Path, indexed: bytes | None) -> str:
    try:
        text = (path.read_bytes() if indexed is None else indexed).decode("utf-8-sig")
    except OSError as error:
        raise JobError(f"Can't read {path}: {error.strerror}. Nothing was written.") from error
    except UnicodeDecodeError as error:
        raise JobError(
            f"{path} is not UTF-8 (byte {error.start}), so nothing was written. "
            "Save it as UTF-8; `dsindex check` lists all such captions."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()
