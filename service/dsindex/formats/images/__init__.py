"""An image's size as `PIL.Image.open(f).size` gives it, and the orientation still to be applied.

The format is told by content. Plain JPEG, PNG and WebP take the short ways in headers.py;
whatever those are unsure of is left to Pillow, which decodes no pixels (its JXL plugin excepted).
"""

import zlib
from typing import BinaryIO

from dsindex.errors import BadFile
from dsindex.model import MAX_SIDE, Facts, Size, Trait

from ..capped import parsing
from . import ending
from .headers import DAMAGED, HEAD_BYTES, ORIENTATION_TAG, Header, quick_header, reader
from .library import EXTENSIONS, MAX_HEADER_BYTES, UNREAD_EXTENSIONS, pillow
from .opening import pillow_surely_opens

MAX_PIXELS = 2 * 89_478_485
# The end of the head is the likeliest to hold pixels. Over 5 KiB, zlib would let go of the interpreter lock,
# and winning it back costs more than the checksum.
_CHECKED_BYTES = 4096
__all__ = ["EXTENSIONS", "MAX_HEADER_BYTES", "UNREAD_EXTENSIONS", "pillow"]


def read(name: str, file: BinaryIO, size_bytes: int, *, to_end: bool = False) -> Facts:
    """Unless it is told to read `to_end`, it does so only where that takes no second read."""
    read_at = reader(file)
    quick = quick_header(read_at)
    opens = not quick or pillow_surely_opens(quick.format, read_at, size_bytes)
    header = _with_a_size(quick or _ask_pillow(file))
    width, height, orientation, format, extended, traits = header
    sample, checksum = zlib.crc32(read_at(0, HEAD_BYTES)[-_CHECKED_BYTES:]).to_bytes(4), None
    if to_end or size_bytes <= HEAD_BYTES:
        is_whole, orientation = ending.read(header, file, read_at, size_bytes)
        traits, checksum = (
            traits if is_whole else traits | Trait.CUT_SHORT,
            ending.checksum(format, read_at, size_bytes),
        )
    return Facts(width, height, orientation, format, extended, sample, None, int(opens), traits, checksum)


def read_header(file: BinaryIO) -> Header:
    """`file` is positioned at its start. Raises BadFile, or the drive's OSError."""
    return _with_a_size(quick_header(reader(file)) or _ask_pillow(file))


def why_refused(size: Size) -> str | None:
    """Unless a program lifts its limit."""
    is_over = size.area > MAX_PIXELS
    return f"At {size} it has more than the {MAX_PIXELS:,} pixels that Pillow opens." if is_over else None


def _with_a_size(header: Header) -> Header:
    if not (0 < header.width <= MAX_SIDE and 0 < header.height <= MAX_SIDE):
        raise BadFile(f"its header gives the size {header.width}x{header.height}")
    return header


def _ask_pillow(file: BinaryIO) -> Header:
    images = pillow()
    with parsing(file, MAX_HEADER_BYTES, DAMAGED) as capped:
        image = images.open(capped)
        try:
            # The base class's method, since PNG's own decodes the pixels to look behind them.
            orientation = images.Image.getexif(image).get(ORIENTATION_TAG)
        except (SyntaxError, ValueError):
            orientation = None  # broken EXIF doesn't keep an image from loading
        # Pillow turns a TIFF by itself.
        turned = image.format != "TIFF" and orientation in range(1, 9)
        traits = Trait.DEEP_GREY * image.mode.startswith(("I", "F")) | Trait.ALPHA * image.has_transparency_data
        return Header(image.width, image.height, int(orientation) if turned else 1, image.format, 0, traits)
