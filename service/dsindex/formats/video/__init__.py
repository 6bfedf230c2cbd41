"""A video's size, rotation, rate and frame count, as a full decode by PyAV would give them, without one.

MP4, MOV and AVI list their frames in an index. All other files have to be read from end to end, which is put off.
"""

import importlib.metadata
import json
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from dsindex.errors import BadFile, PutOff
from dsindex.model import Facts, File

from . import containers

EXTENSIONS = ("mp4", "webm", "avi", "mkv", "mov", "flv", "wmv", "m4v", "mpg", "mpeg")
NO_READER = "Install dsindex with its `video` extra, and restart the daemon."


def _has_reader() -> bool:
    """An older PyAV, such as musubi-tuner's, doesn't show a file's index."""
    with suppress(importlib.metadata.PackageNotFoundError):
        return int(importlib.metadata.version("av").partition(".")[0]) >= 17
    return False


HAS_READER = _has_reader()


class Motion(NamedTuple):
    """What a video's row holds beside its size. `rotation` is in degrees anticlockwise, and still to be applied."""

    frames: int
    fps: float | None
    rotation: int

    @classmethod
    def of(cls, file: File) -> "Motion":
        return cls(*json.loads(file.content or b""))


def is_video(name: str) -> bool:
    return name.rpartition(".")[2].lower() in EXTENSIONS


def read(name: str, file: BinaryIO, size_bytes: int) -> Facts:
    """Raises PutOff unless a few reads will do."""
    if not size_bytes:
        raise BadFile("it is empty")
    if not HAS_READER:
        raise PutOff
    containers.require_full_length(file, size_bytes)
    if not containers.has_index(file, size_bytes):
        raise PutOff
    return _facts(file, size_bytes, whole=False)


def read_whole(file: BinaryIO, size_bytes: int) -> Facts:
    containers.require_full_length(file, size_bytes)
    return _facts(file, size_bytes, whole=True)


def _facts(file: BinaryIO, size_bytes: int, *, whole: bool) -> Facts:
    from . import counting

    found = (counting.by_packets if whole else counting.by_index)(file, size_bytes)
    return Facts(*found.pixel_size, content=json.dumps(Motion(found.frames, found.fps, found.rotation)).encode())
