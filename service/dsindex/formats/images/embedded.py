"""The size of an image file that lies inside a shard."""

import io
import re
from collections.abc import Callable

from dsindex.errors import BadFile
from dsindex.model import NO_SIZE, Size

from . import MAX_HEADER_BYTES, read_header

_HEAD_BYTES = 16384
_TIFF = (b"II*\0", b"MM\0*")
# Most byte fields are no image, and Pillow is slow to say so. JXL is left out: its plugin decodes pixels.
_MAGIC = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|GIF8|BM|II\*\0|MM\0\*|P[56]\s|....ftyp", re.DOTALL)


def image_size(first_bytes: Callable[[int], bytes], length: int) -> Size:
    """The size of an embedded image file, from as little of it as will do."""
    head = first_bytes(min(length, _HEAD_BYTES))
    if not _MAGIC.match(head):
        return NO_SIZE
    # A TIFF's directory can be anywhere, and Pillow accepts half of one.
    size = NO_SIZE if head.startswith(_TIFF) and length > len(head) else _size(head)
    if size == NO_SIZE and length > len(head):
        return _size(first_bytes(min(length, MAX_HEADER_BYTES)))
    return size


def size_of_bytes(data: bytes) -> Size:
    return image_size(lambda count: data[:count], len(data))


def _size(data: bytes) -> Size:
    try:
        return read_header(io.BytesIO(data)).pixel_size
    except BadFile:
        return NO_SIZE
