"""The key names of an .npz cache, its `apply_*` switches, and the shape of a latent whose key doesn't tell it.

No array is loaded and nothing is unpickled.
"""

import io
import zipfile
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from .contents import Contents

PLAIN_LATENT, SHAPE = "latents", "latents.shape"
_MAX_SWITCH_BYTES = 1024


def read(file: BinaryIO) -> Contents:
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
            elif key == PLAIN_LATENT:
                with archive.open(member) as stored, suppress(ValueError):
                    np.lib.format.read_magic(stored)
                    values[SHAPE] = np.lib.format.read_array_header_1_0(stored)[0]
        # NumPy goes by the first bytes, where zipfile would take a prefix.
        starts_at_0 = any(member.header_offset == 0 for member in archive.infolist())
    return Contents(keys, values, starts_at_0)


def _switch(npy: BinaryIO) -> bool | None:
    if np.lib.format.read_magic(npy) != (1, 0):
        return None
    shape, _, dtype = np.lib.format.read_array_header_1_0(npy)
    return npy.read(1) != b"\0" if shape == () and dtype == np.bool_ else None
