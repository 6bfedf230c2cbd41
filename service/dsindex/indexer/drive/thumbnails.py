"""Previews for the dashboard. These are the only pixels that the daemon decodes."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from dsindex.errors import Unknown
from dsindex.formats import video
from dsindex.formats.images import pillow

from .disk import Disk

SMALL_SIDE, LARGE_SIDE = 320, 2048
MAX_PIXELS = 40_000_000
_SQUARE = 10  # of the chequerboard behind what is transparent


def render(disk: Disk, path: str, apply_exif: bool, side: int, is_inside: Callable[[str], bool]) -> bytes | str:
    """A JPEG of an image or a first frame, or else why there is none. With `apply_exif`, it is as it is meant to show.

    Runs on a drive thread, and raises the drive's OSError.
    """
    from PIL import ImageOps

    real = disk.realpath(path)
    if not is_inside(real):
        raise Unknown(f"{path} resolves outside every root, so its content is not served.")
    with open(disk.open(real, follow=False), "rb") as file:
        try:
            image = _first_frame(file, apply_exif) if video.is_video(path) else pillow().open(file)
            image.draft("RGB", (side, side))
            if image.width * image.height > MAX_PIXELS:
                return "Too large for a preview"
            image = _in_eight_bits(image)
            image.thumbnail((side, side))
            preview = io.BytesIO()
            _opaque(ImageOps.exif_transpose(image) if apply_exif else image).save(preview, "JPEG", quality=85)
        except Exception as error:  # Decoders raise all sorts.
            if isinstance(error, OSError) and error.errno and not video.is_video(path):
                raise
            return "Cut short or damaged"
    return preview.getvalue()


def _in_eight_bits(image: Any) -> Any:
    """Pillow's own conversion clips."""
    if not image.mode.startswith(("I", "F")):
        return image
    white = max(image.getextrema()[1], 1) if image.mode == "F" else 65535
    return image.convert("F").point(lambda value: value * (255 / white)).convert("L")


def _opaque(image: Any) -> Any:
    if not image.has_transparency_data:
        return image.convert("RGB")
    is_dark = (np.indices((image.height, image.width)) // _SQUARE).sum(axis=0) % 2
    board = pillow().fromarray((255 - 50 * is_dark).astype(np.uint8)).convert("RGBA")
    return pillow().alpha_composite(board, image.convert("RGBA")).convert("RGB")


def _first_frame(file: BinaryIO, apply_exif: bool) -> Any:
    from dsindex.formats.video.decoding import first_frame

    return first_frame(file, MAX_PIXELS, apply_exif=apply_exif)
