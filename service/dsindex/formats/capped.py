"""Keep a parser from reading without bound, and tell its complaints from the drive's."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from dsindex.errors import BadFile, TooLarge


class _Capped(io.RawIOBase):
    def __init__(self, file: BinaryIO, limit_bytes: int) -> None:
        self._file, self._limit_bytes, self._left = file, limit_bytes, limit_bytes
        self.drive_error: OSError | None = None

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(min(len(buffer), 1 << 20))
        except OSError as error:
            self.drive_error = error
            raise
        self._left -= len(data)
        if self._left < 0:
            raise TooLarge(f"its header takes more than {self._limit_bytes >> 20} MiB to read")
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class _Buffered(io.BufferedReader):
    """Parsers may read a byte at a time, or ask for whatever length a damaged file claims."""

    limit_bytes: int

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size if size is None or size <= self.limit_bytes else self.limit_bytes + 1)


@contextmanager
def parsing(file: BinaryIO, limit_bytes: int, complaint: str) -> Iterator[BinaryIO]:
    """Lend `file` to a library. Whatever that raises becomes BadFile, unless the fault is not the file's."""
    capped = _Capped(file, limit_bytes)
    buffered = _Buffered(capped, 4096)
    buffered.limit_bytes = limit_bytes
    try:
        yield buffered
    except (BadFile, MemoryError, ImportError):
        raise
    except Exception as error:
        # EINVAL is a seek to an offset that the file made up.
        is_ours = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
        if is_ours:
            raise
        raise capped.drive_error or BadFile(complaint) from error
    if capped.drive_error:  # The library swallowed it, so what it found may not be all.
        raise capped.drive_error


def read_all(file: BinaryIO, limit_bytes: int) -> bytes:
    """Raises TooLarge past the limit. It holds for a pipe or a device too, whose length can't be asked for."""
    if len(data := file.read(limit_bytes + 1)) > limit_bytes:
        raise TooLarge(f"it is longer than the limit of {limit_bytes >> 20} MiB")
    return data
