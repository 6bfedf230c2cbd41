"""What only the end of an image's file tells: whether it is cut short, and a PNG's EXIF behind its pixels.

Most files show at a glance that they are whole. Pillow decodes the others, so one that is merely odd is never blamed.
"""

import struct
import threading
import zlib
from typing import BinaryIO, NamedTuple

from dsindex.errors import BadFile, TooLarge

from ..capped import parsing
from ..checksums import of_both_ends
from .headers import HEAD_BYTES, ORIENTATION_TAG, PNG_METADATA, Header, Read, orientation_in
from .library import MAX_HEADER_BYTES, pillow

_BLOCK_BYTES = 1 << 16
_MAX_DECODED_PIXELS = 64_000_000
_DECODER = threading.Lock()  # It may take hundreds of megabytes.
# An edit in the middle of these changes neither their length nor their ends.
_UNCOMPRESSED = ("BMP", "PPM", "TIFF")
_TIFF_OFFSETS_AND_LENGTHS = ((273, 279), (324, 325))  # of strips, and of tiles
_PPM_PIXEL_BYTES = {"L": 1, "RGB": 3}


class Ending(NamedTuple):
    is_whole: bool
    orientation: int


def read(header: Header, file: BinaryIO, read_at: Read, size_bytes: int) -> Ending:
    try:
        if header.format == "PNG" and (orientation := _walk_png(read_at, size_bytes, header.orientation)):
            return Ending(True, orientation)
        if header.format != "PNG" and _looks_whole(header, file, read_at, size_bytes):
            return Ending(True, header.orientation)
    except (struct.error, BadFile):
        pass
    # Pillow would make a grey picture of the zeros that stand for the rest of a download.
    ends_in_zeros = header.format in ("JPEG", "MPO") and not any(read_at(size_bytes - 64, 64))
    if ends_in_zeros or header.pixel_size.area > _MAX_DECODED_PIXELS:
        return Ending(False, header.orientation)
    return _by_decoding(header, file)


def checksum(format: str, read_at: Read, size_bytes: int) -> int:
    """It stays the same only while the picture does. 0 where there is no cheap way to tell."""
    if format not in _UNCOMPRESSED or size_bytes <= HEAD_BYTES:
        return of_both_ends(read_at, size_bytes)
    if format != "BMP" or size_bytes > MAX_HEADER_BYTES:  # Of the three, only BMPs get caches that we judge.
        return 0
    total = 0
    for offset in range(0, size_bytes, _BLOCK_BYTES):
        total = zlib.crc32(read_at(offset, _BLOCK_BYTES), total)
    return total + 1


def _looks_whole(header: Header, file: BinaryIO, read_at: Read, size_bytes: int) -> bool:
    match header.format:
        case "JPEG" | "MPO":
            return _has_end_marker(read_at, size_bytes)
        case "WEBP":
            return 8 + int.from_bytes(read_at(4, 4), "little") <= size_bytes
        case "GIF":
            return read_at(size_bytes - 2, 2) == b"\0;"
        case "AVIF" | "HEIF":
            return _boxes_fit(read_at, size_bytes)
        case "BMP" | "PPM" | "TIFF":
            return _end_of_pixels(file) <= size_bytes
    return header.format == "JXL"  # whose plug-in has decoded it, to find its size


def _has_end_marker(read_at: Read, size_bytes: int) -> bool:
    """Phones put other data behind it. One that lies before the pixels is a preview's."""
    start = 2
    while (segment := struct.unpack(">BBH", read_at(start, 4)))[:2] != (0xFF, 0xDA):
        if segment[0] != 0xFF:
            return False
        start += 2 + segment[2]
    end, step = size_bytes, 4096
    while end > max(start, size_bytes - MAX_HEADER_BYTES):
        begin = max(start, end - step)
        if b"\xff\xd9" in read_at(begin, min(end + 1, size_bytes) - begin):
            return True
        end, step = begin, _BLOCK_BYTES
    return False


def _walk_png(read_at: Read, size_bytes: int, orientation: int) -> int | None:
    """The orientation, if its chunks lead to the last one and hold none in a form that takes Pillow."""
    offset, is_past_header = 8, False
    while offset + 12 <= size_bytes:
        length, name = struct.unpack(">I4s", read_at(offset, 8))
        if name == b"IEND" or (is_past_header and name == b"fcTL"):  # Of an animation, the first frame is used.
            return orientation
        if name == b"IDAT" and not is_past_header:
            is_past_header, offset = True, _last_of_equal_chunks(read_at, offset, 12 + length, size_bytes)
            continue
        if is_past_header and name == b"eXIf":
            orientation = orientation_in(read_at(offset + 8, length), b"")
        is_text = is_past_header and name.endswith(b"Xt")
        if not name.isalpha() or (is_text and read_at(offset + 8, 24).startswith(PNG_METADATA)):
            return None
        offset += 12 + length
    return None


def _last_of_equal_chunks(read_at: Read, first: int, step: int, size_bytes: int) -> int:
    """Writers cut the pixels into chunks of one length, so most of them need not be visited."""
    last = first + (size_bytes - 24 - first) // step * step
    return next((at for at in (last, last - step) if at > first and read_at(at + 4, 4) == b"IDAT"), first)


def _boxes_fit(read_at: Read, size_bytes: int) -> bool:
    offset = 0
    while offset < size_bytes:
        length, long_length = struct.unpack(">I4xQ", read_at(offset, 16).ljust(16, b"\0"))
        if (length := long_length if length == 1 else length) < 8:
            return False
        offset += length
    return offset == size_bytes


def _end_of_pixels(file: BinaryIO) -> int:
    """Raises BadFile where the header doesn't say."""
    file.seek(0)
    with parsing(file, MAX_HEADER_BYTES, "its header doesn't say") as capped:
        image = pillow().open(capped)
        if image.format == "TIFF":
            tags = next(pair for pair in _TIFF_OFFSETS_AND_LENGTHS if pair[0] in image.tag_v2)
            return int(max(map(sum, zip(*(image.tag_v2[tag] for tag in tags), strict=True))))
        ((codec, _, offset, arguments),) = image.tile
        if codec != "raw":
            raise BadFile("its rows have no fixed length")
        row_bytes = arguments[1] if image.format == "BMP" else image.width * _PPM_PIXEL_BYTES[image.mode]
        return int(offset + row_bytes * image.height)


def _by_decoding(header: Header, file: BinaryIO) -> Ending:
    file.seek(0)
    try:
        with _DECODER, parsing(file, 4 * MAX_HEADER_BYTES, "it is cut short") as capped:
            image = pillow().open(capped)
            image.load()
            behind = image.getexif().get(ORIENTATION_TAG) if header.format == "PNG" else None
    except BadFile as fault:
        return Ending(isinstance(fault, TooLarge), header.orientation)
    return Ending(True, int(behind or 0) if behind in range(1, 9) else header.orientation)
