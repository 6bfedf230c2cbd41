"""Generated images and caches."""

import io
import json
import math
import os
import struct
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image


@lru_cache(maxsize=4096)
def image_bytes(width, height, format="PNG", orientation=None):
    exif = Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    buffer = io.BytesIO()
    Image.new("RGB", (width, height), "teal").save(buffer, format, **({"exif": exif.tobytes()} if orientation else {}))
    return buffer.getvalue()


def write(path, data):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def write_image(path, width, height, format=None, orientation=None):
    format = format or Image.registered_extensions()[Path(path).suffix.lower()]
    return write(path, image_bytes(width, height, format, orientation))


def write_npz(path, **arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays or {"latents": np.zeros(4, np.float32)})
    return write(path, buffer.getvalue())


def write_safetensors(path, keys=("latents_1x8x8_float32",), **metadata):
    """`keys` may map each to its shape."""
    tensors, end = {}, 0
    for key in keys:
        shape = keys[key] if isinstance(keys, dict) else [1]
        tensors[key] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end := end + 4 * math.prod(shape)]}
    header = json.dumps({"__metadata__": metadata, **tensors}).encode()
    return write(path, struct.pack("<Q", len(header)) + header + bytes(end))


def scan(root):
    """The sizes and the captions below `root`, by relative path, read afresh."""
    sizes, captions = {}, {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (os.path.join(folder, name) for name in files if not name.startswith(".")):
            try:
                with open(path, "rb") as file:
                    if path.endswith(".txt"):
                        captions[os.path.relpath(path, root)] = file.read()
                    elif path.endswith((".bmp", ".png", ".jpg")):
                        sizes[os.path.relpath(path, root)] = Image.open(file).size
            except OSError:
                pass
    return sizes, captions
