"""`imagesize.get`, with the installed version's own errors: sd-scripts puts them in the names of its caches."""

import io
import struct
from functools import cache, partial
from typing import Any

from ..layer import Layer
from ..snapshot import Facts
from .stand_in import stand_in

# In other formats, readers disagree about rotation.
_PLAIN_FORMATS = ("PNG", "JPEG", "MPO", "WEBP")
_UNKNOWN = (-1, -1)

# The headers of 300x200 images, to learn how this version reads such files.
_EXIF = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x0112, 3, 1, 6, 0, 0)
_FRAME = struct.pack(">HHBHHB3x", 0xFFC0, 11, 8, 200, 300, 1)
_ROTATED_JPEG = struct.pack(">HHH", 0xFFD8, 0xFFE1, len(_EXIF) + 2) + _EXIF + _FRAME + b"\xff\xd9"
_EXTENDED_WEBP = struct.pack("<4sI8sIIHxHx", b"RIFF", 22, b"WEBPVP8X", 10, 0, 299, 199)
_PLAIN_WEBP = struct.pack("<4sI8sI3x3sHH", b"RIFF", 22, b"WEBPVP8 ", 10, b"\x9d\x01\x2a", 300, 200)
_BMP = struct.pack("<2sI4xIIiiHH24x", b"BM", 54, 54, 40, 300, 200, 1, 24)
_ERRORS_PX: dict[object, int] = {(300, 200): 0, (299, 199): -1}


def patch(module: Any, layer: Layer) -> None:
    real = module.get

    @cache
    def probe(header: bytes) -> tuple[int, ...] | None:
        try:
            return tuple(real(io.BytesIO(header)))
        except Exception:  # An old version takes only paths.
            return None

    def from_index(facts: Facts) -> tuple[int, int] | None:
        assert facts.size
        if facts.format == "BMP":
            return _UNKNOWN if probe(_BMP) == _UNKNOWN else None
        error_px: int | None = 0
        if facts.format == "WEBP":
            error_px = _ERRORS_PX.get(probe(_EXTENDED_WEBP if facts.extended else _PLAIN_WEBP))
        # A reader that rotates does so for some kinds of tag only, and the index doesn't keep the kind.
        may_rotate = (facts.orientation or 1) >= 5 and probe(_ROTATED_JPEG) != (300, 200)
        if facts.format not in _PLAIN_FORMATS or error_px is None or may_rotate:
            return None
        return facts.size[0] + error_px, facts.size[1] + error_px

    def get(*args: Any, **options: Any) -> Any:
        place = layer.locate(args[0]) if len(args) == 1 and not options else None
        if not place or place.kind not in ("image", None):
            return real(*args, **options)
        return layer.ask(place, "size", from_index, partial(real, *args), needs="size", key=tuple)

    stand_in(module, "get", get)
