"""Find the damage that headers don't show, by decoding every image and video, and reading every .npz to its end.

This runs on the caller's side, so that the daemon stays small. Files are only ever opened for reading.
"""

import os
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from dsindex import limits
from dsindex.catalogue import (
    CORRUPT_CACHE,
    NOT_CHECKED,
    TOO_LARGE,
    TRUNCATED_IMAGE,
    UNREADABLE_IMAGE,
    UNREADABLE_VIDEO,
    Problem,
)
from dsindex.errors import BadFile, TooLarge
from dsindex.formats import caches, video
from dsindex.formats.images import EXTENSIONS, MAX_PIXELS, pillow
from dsindex.names import extension_of

from .. import JobError

_THREADS = min(16, 2 * (os.cpu_count() or 1))


def can_read(path: str) -> bool:
    """A .safetensors file has no checksum to test."""
    return extension_of(path) in (*EXTENSIONS, *video.EXTENSIONS, "npz")


def is_opaque(path: str) -> bool:
    with suppress(Exception), _opened(path) as image:  # What can't be decoded is reported as that.
        return bool(image.width * image.height <= MAX_PIXELS and image.convert("RGBA").getextrema()[3][0] == 255)
    return False


def inspect_all(paths: Iterable[str]) -> Iterator[Problem | None]:
    """Each file's problem or None, in order."""
    pillow()
    running: deque[Future[Problem | None]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for path in paths:
            running.append(pool.submit(_inspect, path))
            if len(running) > 4 * _THREADS:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _inspect(path: str) -> Problem | None:
    is_cache = path.lower().endswith(".npz")
    try:
        return (_inspect_npz if is_cache else _inspect_video if video.is_video(path) else _inspect_image)(path)
    except (TooLarge, MemoryError) as error:
        message = f"It was not read in full: {str(error) or 'there is not enough memory'}."
        return TOO_LARGE.at(path, message)
    except FileNotFoundError as error:
        if os.path.isdir(os.path.dirname(path)):
            return None  # removed meanwhile
        raise JobError(f"--deep reads the files itself, but {path} is not on this host. Use --map.") from error
    except Exception as error:  # decoders raise all sorts
        if is_cache:
            return CORRUPT_CACHE.at(path, f"It can't be read to its end: {error}.", "Delete it and cache it again.")
        if isinstance(error, OSError) and error.errno:
            kind = UNREADABLE_VIDEO if video.is_video(path) else UNREADABLE_IMAGE
            return kind.at(path, f"It can't be read: {error.strerror}.")
        return TRUNCATED_IMAGE.at(path, f"It is cut short or damaged: {error}.")


def _inspect_npz(path: str) -> Problem | None:
    with open(path, "rb") as file:
        caches.read(path, file, 0)  # which holds its list of members to a limit
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.NPZ_BYTES:
            raise TooLarge(f"it holds more than the limit of {limits.NPZ_BYTES >> 30} GiB")
        if member := archive.testzip():
            raise zipfile.BadZipFile(f"the checksum of {member} is wrong")
    return None


def _inspect_video(path: str) -> Problem | None:
    if not video.HAS_READER:
        return NOT_CHECKED.at(path, "It was not decoded.", "Install dsindex with its `video` extra.")
    from dsindex.formats.video.decoding import count_frames

    try:
        with open(path, "rb") as file:
            count_frames(file)
    except BadFile:
        return UNREADABLE_VIDEO.at(path, "One of its frames is damaged.")
    return None


def _opened(path: str) -> Any:
    if os.path.getsize(path) > limits.IMAGE_BYTES:
        raise TooLarge(f"it is longer than the limit of {limits.IMAGE_BYTES >> 20} MiB")
    return pillow().open(path)


def _inspect_image(path: str) -> Problem | None:
    with _opened(path) as image:
        if image.width * image.height > MAX_PIXELS:
            return None  # It has been reported, and might take all the memory there is.
        image.load()
    if image.format == "PNG":
        # Decoding skips the chunks' checksums. A missing end marker (OSError) loses no pixel.
        with pillow().open(path) as image, suppress(OSError):
            image.verify()
    return None
