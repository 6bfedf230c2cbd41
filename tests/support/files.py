"""Generated images and caches."""

import io
import json
import math
import os
import struct
import zlib
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image


@lru_cache(maxsize=4096)
def image_bytes(width, height, format="PNG", orientation=None):
    buffer = io.BytesIO()
    Image.new("RGB", (width, height), "teal").save(
        buffer, format, **({"exif": exif_bytes(orientation)} if orientation else {})
    )
    return buffer.getvalue()


def noise(width, height, format, white_pixel=None, **options):
    """It doesn't compress, so that a small picture is longer than its header's read."""
    image = Image.fromarray(np.random.default_rng(0).integers(0, 200, (height, width, 3), np.uint8))
    if white_pixel:
        image.putpixel(white_pixel, (255, 255, 255))
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def with_chunk_behind_pixels(png, name, data):
    return (
        png[:-12] + struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data)) + png[-12:]
    )


def exif_bytes(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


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
