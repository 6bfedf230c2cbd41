"""The short way to the size of a JPEG, PNG or WebP: nearly always one read of 16 KB.

Pillow needs 75 to 1,250 µs for these and reads a WebP whole, and imagesize misses orientations
and MPO. A first index is bound by this code, so it walks the few segments that matter itself, and
answers None for anything unusual.
"""

import re
import struct
import zlib
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from dsindex.errors import BadFile
from dsindex.model import Size, Trait

from .library import MAX_HEADER_BYTES

DAMAGED = "it is not an image, or its header is damaged"
ORIENTATION_TAG = 0x0112
HEAD_BYTES = 16384
_MAX_SEGMENTS = 4096
_MAX_METADATA_BYTES = 1 << 20
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
PNG_METADATA = (b"exif\0", b"Raw profile type exif\0", b"XML:com.adobe.xmp\0")
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([0-9])')
_DEEP_GREY, _ALPHA = int(Trait.DEEP_GREY), int(Trait.ALPHA)  # plain ints, which are quicker

Read = Callable[[int, int], bytes]


class Header(NamedTuple):
    width: int
    height: int
    orientation: int
    format: str
    extended: int = 0
    traits: int = 0

    @property
    def pixel_size(self) -> Size:
        return Size(self.width, self.height)


def reader(file: BinaryIO) -> Read:
    """From an offset and a length to bytes. `file` is positioned at its start, which is read just once."""
    head = file.read(HEAD_BYTES)

    def read(offset: int, length: int) -> bytes:
        if offset + length <= HEAD_BYTES:
            return head[offset : offset + length]
        file.seek(offset)
        return file.read(min(length, _MAX_METADATA_BYTES))

    return read


def quick_header(read: Read) -> Header | None:
    head = read(0, HEAD_BYTES)
    if not head:
        raise BadFile("it is empty")
    try:
        if head.startswith(b"\xff\xd8\xff"):
            return _jpeg(read)
        if head.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"):
            return _png(read)
        if head.startswith(b"RIFF") and head.startswith(b"WEBP", 8):
            return _webp(read)
    except struct.error:
        return None
    return None


def _jpeg(read: Read) -> Header | None:
    offset, size, exif, xmp = 2, None, None, b""
    for _ in range(_MAX_SEGMENTS):
        lead, marker, length = struct.unpack(">BBH", read(offset, 4))
        if lead != 0xFF and not _has_a_marker(read, offset):
            raise BadFile(DAMAGED)
        if lead != 0xFF or not 0xC0 <= marker < 0xFF or 0xD0 <= marker <= 0xD9 or length < 2:
            return None
        if marker == 0xDA:
            return size and Header(*size, orientation_in(exif, xmp), "JPEG")
        if marker in _JPEG_FRAMES:
            bits, height, width, layers = struct.unpack(">BHHB", read(offset + 4, 6))
            if bits != 8 or layers not in (1, 3, 4):
                return None
            size = width, height
        elif marker == 0xE1:
            body = read(offset + 4, length - 2)
            if body.startswith(b"Exif\0\0"):
                exif = (exif or b"") + body[6:] if len(exif or b"") < _MAX_METADATA_BYTES else exif
            elif body.startswith(b"http://ns.adobe.com/xap/1.0/\0"):
                xmp = body
        elif marker == 0xE2 and read(offset + 4, 4) == b"MPF\0":
            return None
        offset += 2 + length
    return None


def _has_a_marker(read: Read, offset: int) -> bool:
    """Pillow would look for one a byte at a time, through all the zeros that a stopped download leaves."""
    starts = range(offset, offset + MAX_HEADER_BYTES, _MAX_METADATA_BYTES)
    return any(b"\xff" in read(start, _MAX_METADATA_BYTES) for start in starts)


def _png(read: Read) -> Header | None:
    width, height, depth, colour_type, checksum = struct.unpack(">IIBB3xI", read(16, 17))
    if zlib.crc32(read(12, 17)) != checksum:
        return None
    offset, exif = 33, None
    traits = _ALPHA if colour_type & 4 else _DEEP_GREY if (colour_type, depth) == (0, 16) else 0
    for _ in range(_MAX_SEGMENTS):
        length, name = struct.unpack(">I4s", read(offset, 8))
        if name == b"IDAT":
            return Header(width, height, orientation_in(exif, b""), "PNG", 0, traits)
        if name == b"tRNS":
            traits |= _ALPHA
        elif name == b"eXIf":
            exif = read(offset + 8, length)
        elif not name.isalpha() or (name.endswith(b"Xt") and read(offset + 8, 24).startswith(PNG_METADATA)):
            return None
        offset += 12 + length
    return None


def _webp(read: Read) -> Header | None:
    end, name, body = struct.unpack("<4xI4x4s4x10s", read(0, 30))
    if name == b"VP8 " and body[3:6] == b"\x9d\x01\x2a":
        width, height = struct.unpack_from("<HH", body, 6)
        return Header(width & 0x3FFF, height & 0x3FFF, 1, "WEBP")
    if name == b"VP8L" and body[0] == 0x2F:
        bits = int.from_bytes(body[1:5], "little")
        return Header((bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1, 1, "WEBP", 0, _ALPHA if bits >> 28 & 1 else 0)
    if name != b"VP8X":
        return None
    # The flags say which metadata lies behind the pixels, so most files need no second read.
    wanted = {chunk for flag, chunk in ((8, b"EXIF"), (4, b"XMP ")) if body[0] & flag}
    found: dict[bytes, bytes] = {}
    offset = 30
    for _ in range(_MAX_SEGMENTS):
        if len(found) == len(wanted) or offset >= end:
            width, height = (int.from_bytes(side, "little") + 1 for side in (body[4:7], body[7:]))
            orientation = orientation_in(found.get(b"EXIF"), found.get(b"XMP ", b""))
            return Header(width, height, orientation, "WEBP", 1, _ALPHA if body[0] & 16 else 0)
        name, length = struct.unpack("<4sI", read(offset, 8))
        if name in wanted:
            found[name] = read(offset + 8, length)
        offset += 8 + length + length % 2
    return None


def orientation_in(exif: bytes | None, xmp: bytes) -> int:
    """EXIF's value wins over XMP's, as in Pillow. One out of range turns nothing."""
    value = _exif_orientation(exif.removeprefix(b"Exif\0\0")) if exif else None
    if value is None and xmp and (match := _XMP_ORIENTATION.search(xmp)):
        value = int(match[1])
    return value if value and value <= 8 else 1


def _exif_orientation(tiff: bytes) -> int | None:
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        magic, start = struct.unpack_from(order + "HI", tiff, 2)
        for index in range(struct.unpack_from(order + "H", tiff, start)[0] if magic == 42 else 0):
            tag, value_type, value = struct.unpack_from(order + "HH4x4s", tiff, start + 2 + 12 * index)
            if tag == ORIENTATION_TAG:
                return int(struct.unpack_from(order + ("I" if value_type in (4, 9) else "H"), value)[0])
    except struct.error:
        pass
    return None
