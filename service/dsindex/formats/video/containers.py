"""What a container's outermost structure says: whether the file is complete, and whether it has an index."""

import struct
from typing import BinaryIO

from dsindex.errors import BadFile

CUT_SHORT = "it is cut short"
_EBML, _SEGMENT = bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067")
_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"wide", b"skip")
_MAX_BOXES = 32


def require_full_length(file: BinaryIO, size_bytes: int) -> None:
    """A Matroska or AVI file that is cut short decodes with no error, as a shorter video."""
    start = read_at(file, 0, 256)
    if start.startswith(b"RIFF"):
        stated = int.from_bytes(start[4:8], "little")
        is_cut = stated != 0xFFFFFFFF and 8 + stated > size_bytes
    else:
        is_cut = start.startswith(_EBML) and _segment_end(start) > size_bytes
    if is_cut:
        raise BadFile(CUT_SHORT)


def has_index(file: BinaryIO, size_bytes: int) -> bool:
    """True of AVI, and of MP4 and MOV unless they are in fragments."""
    start = read_at(file, 0, 8)
    if start[4:] not in _FIRST_BOXES:
        return start.startswith(b"RIFF")
    offset = 0
    for _ in range(_MAX_BOXES):
        if offset + 16 > size_bytes:
            return True
        length, name, long_length = struct.unpack(">I4sQ", read_at(file, offset, 16).ljust(16, b"\0"))
        if name in (b"moof", b"sidx"):
            return False
        offset += long_length if length == 1 else length or size_bytes
    return False


def read_at(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def _segment_end(start: bytes) -> int:
    """0 where it is not stated, as in a live recording."""
    header_length, offset = _number(start, len(_EBML))
    offset += header_length
    if not start.startswith(_SEGMENT, offset):
        return 0
    length, offset = _number(start, offset + len(_SEGMENT))
    return offset + length if length else 0


def _number(data: bytes, offset: int) -> tuple[int, int]:
    """An EBML number, or 0 for "unknown", and the offset after it. Its leading zero bits tell its width."""
    width = 9 - int.from_bytes(data[offset : offset + 1]).bit_length()
    unknown = (1 << 7 * width) - 1
    value = int.from_bytes(data[offset : offset + width]) & unknown
    return 0 if value == unknown else value, offset + width
