"""Keep a parser from reading without bound, and tell its complaints from the drive's."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from dsindex.errors import BadFile, TooLarge


class _Capped(io.BufferedIOBase):
    def __init__(self, file: BinaryIO, limit_bytes: int) -> None:
        self._file, self._limit_bytes, self._left = file, limit_bytes, limit_bytes
        self.drive_error: OSError | None = None

    def read(self, size: int | None = -1) -> bytes:
        wanted = self._left + 1 if size is None or size < 0 else min(size, self._left + 1)
        parts = []
        while wanted and (part := self._read(min(wanted, 1 << 20))):
            parts.append(part)
            wanted -= len(part)
            self._left -= len(part)
        if self._left < 0:
            raise TooLarge(f"its header takes more than {self._limit_bytes >> 20} MiB to read")
        return b"".join(parts)

    def _read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except OSError as error:
            self.drive_error = error
            raise

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return True


@contextmanager
def parsing(file: BinaryIO, limit_bytes: int, complaint: str) -> Iterator[BinaryIO]:
    """Lend `file` to a library. Whatever that raises becomes BadFile, unless the fault is not the file's."""
    capped = _Capped(file, limit_bytes)
    try:
        yield cast(BinaryIO, capped)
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
