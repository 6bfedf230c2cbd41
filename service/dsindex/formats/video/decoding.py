"""The two uses of a video's pixels: a preview, and the deep check."""

from typing import Any, BinaryIO

from .opening import first_stream


def first_frame(file: BinaryIO, max_pixels: int, *, apply_exif: bool) -> Any:
    """A Pillow image."""
    with first_stream(file) as (container, stream):
        stream.codec_context.options["max_pixels"] = str(max_pixels)
        frame = next(container.decode(stream))
        image = frame.to_image()  # type: ignore[no-untyped-call]
        return image.rotate(frame.rotation, expand=True) if apply_exif else image


def count_frames(file: BinaryIO) -> int:
    with first_stream(file) as (container, stream):
        return sum(1 for _ in container.decode(stream))
