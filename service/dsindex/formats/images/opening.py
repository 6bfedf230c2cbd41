"""Whether `PIL.Image.open` will take a file whose size was found the short way.

Pillow checks more than a size needs, and trainers count on its error to drop a bad file. So `dsindex run` answers
in its place only where this says yes. A needless no costs one read of the drive.
"""

import struct
import zlib

from .headers import Read

_MAX_TEXT_BYTES = 1 << 20  # Pillow's limit for one compressed chunk
_PNG_DEPTHS = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}  # by colour type
_PNG_LEAST_BYTES = {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"pHYs": 9}
_PNG_UNSURE = (b"IHDR", b"IEND", b"acTL", b"fcTL", b"fdAT")
_JPEG_TABLES_AND_TEXT = (0xC4, 0xDD, 0xFE)


def pillow_surely_opens(format: str, read: Read, size_bytes: int) -> bool:
    try:
        return format in _CHECKS and _CHECKS[format](read, size_bytes)
    except (struct.error, zlib.error, IndexError):
        return False


def _jpeg(read: Read, size_bytes: int) -> bool:
    offset = 2
    while True:  # the short way has been down the same segments, and they end
        marker, length = struct.unpack(">xBH", read(offset, 4))
        if marker == 0xDA:
            return bool(offset + 2 + length <= size_bytes)
        if marker == 0xDB:
            tables, at = read(offset + 4, length - 2), 0
            while at < len(tables):
                at += 129 if tables[at] >> 4 else 65
            is_valid = at == len(tables)
        elif marker in (0xC0, 0xC1, 0xC2):
            is_valid = length == 8 + 3 * read(offset + 9, 1)[0]
        else:
            is_valid = marker in _JPEG_TABLES_AND_TEXT or (
                0xE0 <= marker <= 0xEF and length >= (16 if marker == 0xE2 else 14)
            )
        if not is_valid:
            return False
        offset += 2 + length


def _png(read: Read, size_bytes: int) -> bool:
    depth, colour, _, filtering = read(24, 4)
    if depth not in _PNG_DEPTHS.get(colour, ()) or filtering:
        return False
    offset, least_bytes = 33, _PNG_LEAST_BYTES | {b"tRNS": {0: 2, 2: 6}.get(colour, 0)}
    while True:
        length, name = struct.unpack(">I4s", read(offset, 8))
        if name == b"IDAT":
            return True
        data, checksum = struct.unpack(f">{length + 4}sI", read(offset + 4, length + 8))
        if zlib.crc32(data) != checksum or name in _PNG_UNSURE or length < least_bytes.get(name, 0):
            return False
        if name in (b"iCCP", b"zTXt", b"iTXt") and not _unpacks(name, data.partition(b"\0")[2]):
            return False
        offset += 12 + length


def _unpacks(name: bytes, after_keyword: bytes) -> bool:
    if name == b"iTXt":
        return after_keyword[0] == 0  # not compressed
    inflater = zlib.decompressobj()
    inflater.decompress(after_keyword[1:], _MAX_TEXT_BYTES)
    return after_keyword[0] == 0 and inflater.eof


def _webp(read: Read, size_bytes: int) -> bool:
    """Pillow takes in the whole file, and libwebp wants its chunks to add up."""
    end, offset, canvas = 8 + int.from_bytes(read(4, 4), "little"), 12, None
    if end > size_bytes:
        return False
    if read(12, 8) == b"VP8X\x0a\0\0\0":
        if read(20, 1)[0] & 0b11000011:  # animated, or of a later version
            return False
        offset, canvas = 30, [int.from_bytes(read(at, 3), "little") + 1 for at in (24, 27)]
    for allowed in (b"ICCP", b"ALPH") if canvas else ():
        name, length = struct.unpack("<4sI", read(offset, 8))
        offset += 8 + length + length % 2 if name == allowed else 0
    name, length, frame = struct.unpack("<4sI10s", read(offset, 18))
    if not (size := _webp_frame_size(name, length, frame)) or canvas not in (None, size):
        return False
    offset += 8 + length + length % 2
    for allowed in (b"EXIF", b"XMP ") if canvas else ():
        name, length = struct.unpack("<4sI", read(offset, 8)) if offset < end else (b"", 0)
        offset += 8 + length + length % 2 if name == allowed else 0
    return bool(offset == end)


def _webp_frame_size(name: bytes, length: int, frame: bytes) -> list[int] | None:
    if name == b"VP8L" and frame[0] == 0x2F and frame[4] >> 5 == 0:
        bits = int.from_bytes(frame[1:5], "little")
        return [(bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1]
    tag = int.from_bytes(frame[:3], "little")
    is_shown_key_frame = tag & 0b11001 == 0b10000
    if name == b"VP8 " and is_shown_key_frame and tag >> 5 < length and frame[3:6] == b"\x9d\x01\x2a":
        return [side & 0x3FFF for side in struct.unpack("<HH", frame[6:])]
    return None


_CHECKS = {"JPEG": _jpeg, "PNG": _png, "WEBP": _webp}
