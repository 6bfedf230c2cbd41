"""Small previews for the dashboard. These are the only pixels that the daemon decodes."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

from dsindex.formats import video
from dsindex.formats.images import pillow
from dsindex.model import Unknown

from .disk import Disk

SIDE = 320
MAX_PIXELS = 40_000_000


def render(disk: Disk, path: str, turn: bool, is_inside: Callable[[str], bool]) -> bytes:
    """A JPEG of an image or a first frame as stored, or with `turn` as it is meant to show. Runs on a drive thread."""
    from PIL import ImageOps

    try:
        real = disk.realpath(path)
        if not is_inside(real):
            raise Unknown(f"{path} resolves outside every root, so its content is not served.")
        with open(disk.open(real, follow=False), "rb") as file:
            image = _first_frame(file, turn) if video.is_video(path) else pillow().open(file)
            image.draft("RGB", (SIDE, SIDE))
            if image.width * image.height > MAX_PIXELS:
                raise Unknown(f"{path} is too large for a preview.")
            image.thumbnail((SIDE, SIDE))
            preview = io.BytesIO()
            (ImageOps.exif_transpose(image) if turn else image).convert("RGB").save(preview, "JPEG", quality=80)
    except Unknown:
        raise
    except Exception as error:
        raise Unknown(f"{path} can't be decoded for a preview. Run `dsindex check --deep` on its folder.") from error
    return preview.getvalue()


def _first_frame(file: BinaryIO, turn: bool) -> Any:
    from dsindex.formats.video.decoding import first_frame

    return first_frame(file, MAX_PIXELS, turn=turn)
