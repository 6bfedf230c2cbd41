"""Generated videos."""

import io
from functools import lru_cache
from pathlib import Path

import av
import numpy as np

from .files import write

# extension -> container and codec
FORMATS = {
    "mp4": ("mp4", "libx264"), "m4v": ("mp4", "libx264"), "mov": ("mov", "libx264"), "mkv": ("matroska", "libx264"),
    "webm": ("webm", "libvpx"), "avi": ("avi", "mpeg4"), "flv": ("flv", "flv"), "wmv": ("asf", "wmv2"),
    "mpg": ("mpeg", "mpeg2video"), "mpeg": ("mpeg", "mpeg1video"),
}  # fmt: skip


@lru_cache(maxsize=256)
def video_bytes(
    extension, frames, width=64, height=48, fps=25, rotation=0, movflags=None, noisy=False, scrolling=False
):
    """`noisy` frames don't compress. A `scrolling` picture does about as well as real footage."""
    container_name, codec = FORMATS[extension]
    buffer, random = io.BytesIO(), np.random.default_rng(0)
    with av.open(buffer, "w", container_name, options={"movflags": movflags} if movflags else {}) as container:
        options = {"g": "12", **({"preset": "veryfast"} if codec == "libx264" else {})}
        stream = container.add_stream(codec, fps, options, width=width, height=height, pix_fmt="yuv420p")
        if rotation:
            stream.set_display_rotation(rotation)
        blocks = random.integers(0, 255, (height // 8, width // 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
        for number in range(frames):
            shape = height, width, 3
            pixels = random.integers(0, 255, shape, np.uint8) if noisy else np.full(shape, 5 * number % 256, np.uint8)
            pixels = np.roll(blocks, 3 * number, 1) if scrolling else pixels
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    return buffer.getvalue()


def write_video(path, frames, *size, caption="a clip", **options):
    if caption:
        write(Path(path).with_suffix(".txt"), caption)
    return write(path, video_bytes(Path(path).suffix[1:].lower(), frames, *size, **options))


def without_first_packets(data, skipped, container_name):
    """As a cut with no re-encoding leaves a video."""
    buffer = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(buffer, "w", container_name) as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in [packet for packet in source.demux(video=0) if packet.size][skipped:]:
            packet.stream = stream
            target.mux(packet)
    return buffer.getvalue()


def joined(data, skipped):
    """The video, and then itself without its first packets, as a join with no re-encoding leaves it."""
    buffer, end = io.BytesIO(), 0
    with av.open(buffer, "w", "mp4") as target:
        with av.open(io.BytesIO(data)) as source:
            stream = target.add_stream_from_template(source.streams.video[0])
        for start in 0, skipped:
            with av.open(io.BytesIO(data)) as source:
                for packet in [packet for packet in source.demux(video=0) if packet.size][start:]:
                    packet.pts, packet.dts, packet.stream = packet.pts + end, packet.dts + end, stream
                    target.mux(packet)
                end += source.streams.video[0].duration
    return buffer.getvalue()


def decoded_frames(data):
    with av.open(io.BytesIO(data)) as container:
        return sum(1 for _ in container.decode(video=0))
