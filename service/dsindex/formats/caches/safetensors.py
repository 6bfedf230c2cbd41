"""The tensor names and metadata of a .safetensors cache, from its JSON header."""

import io
import json
import math
import struct
from collections.abc import Iterable
from typing import Any, BinaryIO

from dsindex.errors import BadFile

from .contents import Contents

_TYPES = {1: "BOOL U8 I8 F8_E5M2 F8_E4M3", 2: "I16 U16 F16 BF16", 4: "I32 U32 F32", 8: "I64 U64 F64"}
_ITEM_BYTES = {name: item_bytes for item_bytes, names in _TYPES.items() for name in names.split()}


def read(file: BinaryIO) -> Contents:
    (header_bytes,) = struct.unpack("<Q", file.read(8))
    size_bytes = file.seek(0, io.SEEK_END)
    if 8 + header_bytes > size_bytes:
        raise BadFile("it is cut short, or not a safetensors file")
    file.seek(8)
    tensors = json.loads(file.read(header_bytes))
    stored = tensors.pop("__metadata__", None)
    metadata = dict(stored or {})
    expected_bytes = 8 + header_bytes + max((tensor["data_offsets"][1] for tensor in tensors.values()), default=0)
    if size_bytes < expected_bytes:
        raise BadFile(f"it is cut short: {size_bytes:,} bytes of {expected_bytes:,}")
    # The library tells empty metadata from none, and a row doesn't.
    is_plain = stored is None or (bool(metadata) and stored == {key: str(text) for key, text in metadata.items()})
    return Contents(list(tensors), metadata, is_plain and _fill(tensors.values(), size_bytes - 8 - header_bytes))


def _fill(tensors: Iterable[dict[str, Any]], data_bytes: int) -> bool:
    """Whether they lie end to end, each as long as its shape says. The library insists on that."""
    end = 0
    for tensor in sorted(tensors, key=lambda tensor: list(tensor["data_offsets"])):
        shape, item_bytes = tensor.get("shape"), _ITEM_BYTES.get(str(tensor.get("dtype")))
        if not (item_bytes and isinstance(shape, list) and all(type(side) is int and side >= 0 for side in shape)):
            return False
        start, end = end, end + item_bytes * math.prod(shape)
        if tensor["data_offsets"] != [start, end]:
            return False
    return end == data_bytes
