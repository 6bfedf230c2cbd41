"""A video's size, rotation, rate and frame count, as a full decode by PyAV would give them.

MP4, MOV and AVI list their frames in an index, which often does. Reading a file from end to end is put off.
"""

import importlib.metadata
import json
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple

from dsindex.errors import BadFile, PutOff
from dsindex.model import Facts, File
from dsindex.names import extension_of

from ..checksums import of_both_ends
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
    return extension_of(name) in EXTENSIONS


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

    found = (counting.by_reading if whole else counting.by_index)(file, size_bytes)
    motion = json.dumps(Motion(found.frames, found.fps, found.rotation)).encode()
    checksum = 0 if found.is_intra_only else of_both_ends(partial(containers.read_at, file), size_bytes)
    return Facts(*found.pixel_size, content=motion, traits=0, checksum=checksum)
