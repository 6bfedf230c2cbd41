"""Open a video with PyAV, so that it reads no other file, and so that its complaints are told from the drive's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from dsindex.errors import BadFile, PutOff

from .containers import read_at

# Without this list, a text file named .mp4 can be a playlist of other files.
_FORMATS = (
    "mov matroska avi flv asf mpeg mpegts mpegvideo m4v h264 hevc obu ivf nut ogg rm mxf dv yuv4mpegpipe "
    "gif gif_pipe apng png_pipe jpeg_pipe webp_pipe bmp_pipe"
)
_OPTIONS = {"format_whitelist": _FORMATS.replace(" ", ",")}
# FFmpeg would read and decode a number of frames, to learn what an index tells anyway.
_UNPROBED = {"probesize": "32", "codec_whitelist": "none"}


class _Source:
    """A file with a position of its own. PyAV mishandles exceptions, so an error is kept, and looks like the end."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position, self._size_bytes = file, 0, file.seek(0, os.SEEK_END)
        self.error: OSError | None = None

    def read(self, size: int) -> bytes:
        try:
            data = (
                b"" if self.error or self._position >= self._size_bytes else read_at(self._file, self._position, size)
            )
        except OSError as error:
            self.error, data = error, b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size_bytes)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


@contextmanager
def first_stream(file: BinaryIO, *, probe: bool = True) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The one that trainers decode. Raises BadFile, or the drive's OSError; without a `probe`, PutOff if in doubt."""
    source: Any = _Source(file)
    try:
        with av.open(source, "r", container_options=_OPTIONS if probe else _OPTIONS | _UNPROBED) as container:
            if not container.streams.video:
                raise BadFile("it has no video stream")
            if (stream := container.streams.video[0]).disposition & Disposition.attached_pic:
                raise BadFile("its picture is only cover art")
            if not stream.codec_context:
                raise BadFile("PyAV has no decoder for its codec")
            stream.codec_context.thread_count = 1
            yield container, stream
    except Exception as error:  # not always an FFmpegError
        # FFmpeg's own "out of memory" is its word for a length that the file made up.
        if isinstance(error, PutOff) or type(error) is MemoryError:
            raise
        raise source.error or _complaint(error, probe) from error
    if source.error:
        raise source.error


def _complaint(error: Exception, is_sure: bool) -> Exception:
    if isinstance(error, BadFile):
        return BadFile(*error.args)
    if isinstance(error, UnicodeDecodeError):
        return BadFile("one of its tags is not UTF-8, so PyAV refuses it")
    return BadFile("it is not a video, or is damaged or cut short") if is_sure else PutOff()
