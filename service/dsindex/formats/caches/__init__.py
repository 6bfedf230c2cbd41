"""The registry of cache formats."""

import json
import sys
from collections.abc import Callable
from typing import BinaryIO

from dsindex.errors import TooLarge
from dsindex.model import Facts
from dsindex.names import extension_of

from ..capped import parsing
from . import npz, safetensors
from .contents import Contents

MAX_HEADER_BYTES, MAX_FACTS_BYTES = 4 << 20, 128 << 10
# extension -> a function from an open file to what its header says
READERS: dict[str, Callable[[BinaryIO], Contents]] = {
    "npz": npz.read,
    "safetensors": safetensors.read,
}


def read(name: str, file: BinaryIO, size_bytes: int) -> Facts:
    extension = extension_of(name)
    with parsing(file, MAX_HEADER_BYTES, f"it is cut short, or not a valid .{extension} file") as capped:
        contents = READERS[extension](capped)
        keys, values = json.dumps(contents.keys), json.dumps(contents.values)
    if len(keys) + len(values) > MAX_FACTS_BYTES:
        raise TooLarge(f"its key names and metadata take more than {MAX_FACTS_BYTES >> 10} KiB")
    return Facts(content=values.encode(), keys=sys.intern(keys), opens=int(contents.opens), traits=0)
