"""The registry of cache formats."""

from collections.abc import Callable
from typing import BinaryIO

from ..capped import parsing
from . import npz, safetensors

MAX_HEADER_BYTES = 4 << 20
# extension -> a function from an open file to its key names and its small values
READERS: dict[str, Callable[[BinaryIO], tuple[list[str], dict[str, object]]]] = {
    "npz": npz.read,
    "safetensors": safetensors.read,
}


def read_cache(name: str, file: BinaryIO) -> tuple[list[str], dict[str, object]]:
    extension = name.rpartition(".")[2].lower()
    with parsing(file, MAX_HEADER_BYTES, f"it is cut short, or not a valid .{extension} file") as capped:
        return READERS[extension](capped)
