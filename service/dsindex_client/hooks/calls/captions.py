"""`open` of a caption for reading. Python's own buffer and decoder lie on top, so errors and line ends are its own."""

import builtins
import io
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from ..deferred import Deferred
from ..layer import Layer
from ..modes import Place
from ..snapshot import Facts
from .stand_in import stand_in

_TEXT_MODES = ("r", "rt")


def install(layer: Layer) -> None:
    real, locate = builtins.open, layer.locate

    def open(
        file: Any,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        closefd: bool = True,
        opener: Any = None,
    ) -> Any:
        if (mode in _TEXT_MODES or mode == "rb") and (place := locate(file)):
            from_drive = partial(real, file, mode, buffering, encoding, errors, newline, closefd, opener)
            is_caption = place.kind == "caption" or (place.kind is None and mode != "rb")
            is_plain = buffering == -1 and closefd and opener is None
            if is_caption and is_plain and (mode != "rb" or (encoding, errors, newline) == (None, None, None)):
                return _open(layer, place, os.fspath(file), from_drive, mode, encoding, errors, newline)
            if place.kind:
                layer.tally.add("drive", "other read")
        return real(file, mode, buffering, encoding, errors, newline, closefd, opener)

    stand_in(builtins, "open", open)


def _open(layer: Layer, place: Place, name: str, from_drive: Callable[[], Any], mode: str, *decoding: Any) -> Any:
    def from_index(facts: Facts) -> Any:
        content = (facts.caption or "").encode("utf-8", "surrogateescape")
        buffer = io.BufferedReader(_Raw(name, content, layer.defer(place, facts, partial(io.FileIO, name))))
        if mode == "rb":
            return buffer
        encoding, errors, newline = decoding
        # Python 3.10 would ask for the descriptor, to find the default encoding.
        text = io.TextIOWrapper(buffer, io.TextIOWrapper(io.BytesIO(), encoding).encoding, errors, newline)
        text.mode = mode  # type: ignore[misc]
        return text

    return layer.ask(place, "caption", from_index, from_drive, needs="caption", key=_content)


def _content(file: Any) -> bytes:
    buffer = getattr(file, "buffer", file)
    content: bytes = buffer.read()
    buffer.seek(0)
    return content


class _Raw(io.RawIOBase):
    """Reads from memory until the real file has been opened, for its descriptor or because it is about to change."""

    mode = "rb"

    def __init__(self, name: str, content: bytes, file: Deferred) -> None:
        self.name, self._memory, self._file = name, io.BytesIO(content), file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._source().readinto(buffer)

    def readall(self) -> bytes:
        return self._source().read()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._source().seek(offset, whence)

    def fileno(self) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        self._file.open()
        return self._source().fileno()

    def close(self) -> None:
        self._file.release()
        self._file.close(io.FileIO.close)
        super().close()

    def _source(self) -> io.BytesIO:
        real: io.BytesIO | None = self._file.open() if self._file.was_rewritten() else self._file.opened
        if real and not self._memory.closed:
            real.seek(self._memory.tell())
            self._memory.close()
        return real or self._memory
