"""Tell a file that was only touched from one that was edited, without reading all of it."""

import zlib
from collections.abc import Callable

_HEAD_BYTES, _TAIL_BYTES = 16384, 4096


def of_both_ends(read_at: Callable[[int, int], bytes], size_bytes: int) -> int:
    """Never 0. With the length, it will do for compressed data, in which an edit shifts all that follows."""
    total = zlib.crc32(read_at(0, _HEAD_BYTES))
    if size_bytes > _HEAD_BYTES:
        total = zlib.crc32(read_at(size_bytes - _TAIL_BYTES, _TAIL_BYTES), total)
    return total + 1
