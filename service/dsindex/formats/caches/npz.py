"""The key names of an .npz cache, and its `apply_*` switches. No array is loaded and nothing is unpickled."""

import io
import zipfile
from typing import BinaryIO

import numpy as np

_MAX_SWITCH_BYTES = 1024


def read(file: BinaryIO) -> tuple[list[str], dict[str, object]]:
    keys: list[str] = []
    values: dict[str, object] = {}
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            keys.append(key := member.filename.removesuffix(".npy"))
            if key.startswith("apply_") and member.file_size <= _MAX_SWITCH_BYTES:
                with archive.open(member) as stored:
                    switch = _switch(io.BytesIO(stored.read(_MAX_SWITCH_BYTES)))
                if switch is not None:
                    values[key] = switch
    return keys, values


def _switch(npy: BinaryIO) -> bool | None:
    if np.lib.format.read_magic(npy) != (1, 0):
        return None
    shape, _, dtype = np.lib.format.read_array_header_1_0(npy)
    return npy.read(1) != b"\0" if shape == () and dtype == np.bool_ else None
