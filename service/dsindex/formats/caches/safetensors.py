"""The tensor names and metadata of a .safetensors cache, from its JSON header."""

import io
import json
import struct
from typing import BinaryIO

from dsindex.model import BadFile


def read(file: BinaryIO) -> tuple[list[str], dict[str, object]]:
    (header_bytes,) = struct.unpack("<Q", file.read(8))
    size_bytes = file.seek(0, io.SEEK_END)
    if 8 + header_bytes > size_bytes:
        raise BadFile("it is cut short, or not a safetensors file")
    file.seek(8)
    tensors = json.loads(file.read(header_bytes))
    metadata = dict(tensors.pop("__metadata__", None) or {})
    expected_bytes = 8 + header_bytes + max((tensor["data_offsets"][1] for tensor in tensors.values()), default=0)
    if size_bytes < expected_bytes:
        raise BadFile(f"it is cut short: {size_bytes:,} bytes of {expected_bytes:,}")
    return list(tensors), metadata
