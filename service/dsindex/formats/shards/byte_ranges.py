"""Read byte ranges whose lengths come from the file itself, without ever allocating on its word."""

from collections.abc import Callable
from typing import BinaryIO, cast

import zstandard

from .base import Damaged

_BLOCK_BYTES = 1 << 20

# (offset, count) -> exactly that many bytes, or Damaged
Read = Callable[[int, int], bytes]


def reader(file: BinaryIO) -> Read:
    def read(offset: int, count: int) -> bytes:
        file.seek(offset)
        return _exactly(file.read, count)

    return read


class Window:
    """One byte range, read like a file."""

    def __init__(self, read: Read, start: int, length: int) -> None:
        self._read, self._position, self._end = read, start, start + length

    def read(self, count: int) -> bytes:
        data = self._read(self._position, min(count, self._end - self._position))
        self._position += len(data)
        return data


class Unpacked:
    """What zstd data decompresses to, forwards only."""

    def __init__(self, source: BinaryIO | Window) -> None:
        self._stream = zstandard.ZstdDecompressor().stream_reader(
            cast(BinaryIO, source), read_across_frames=True, closefd=False
        )

    def read(self, count: int) -> bytes:
        return _up_to(self._stream.read, count)

    def take(self, count: int) -> bytes:
        return _exactly(self._stream.read, count)

    def skip(self, count: int) -> None:
        for done in range(0, count, _BLOCK_BYTES):
            self.take(min(_BLOCK_BYTES, count - done))


def _up_to(read: Callable[[int], bytes], count: int) -> bytes:
    parts = []
    while count and (part := read(min(count, _BLOCK_BYTES))):
        parts.append(part)
        count -= len(part)
    return b"".join(parts)


def _exactly(read: Callable[[int], bytes], count: int) -> bytes:
    if len(data := _up_to(read, count)) < count:
        raise Damaged("truncated", "it ends before its last sample")
    return data
