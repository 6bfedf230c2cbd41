"""Walk a tar's files without reading their data, and find out why the walk ends.

webdataset leaves the headers to `tarfile`, and so do we. But `tarfile` takes a cut, a bad checksum and a second
archive for the end, without a word. So the stream under it keeps what is needed to tell those apart.
"""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

from ..base import Damaged

_MAX_RECORD_BYTES = 1 << 20  # a long name, or a file's extended attributes
_BLOCK_BYTES = 1 << 20
_END_MARK_BYTES = 2 * tarfile.BLOCKSIZE
_SILENTLY = "webdataset stops there without an error"


class Stream:
    """A tar's bytes, decompressed if need be. `last_read` is a file's header as soon as `tarfile` has parsed it."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        self.is_compressed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        self._file = gzip.GzipFile(fileobj=file) if self.is_compressed else file
        self._position = 0
        self.last_read = b""
        self.has_run_out = self.has_no_end = False

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, count: int) -> bytes:
        if not 0 <= count <= _MAX_RECORD_BYTES:
            raise tarfile.ReadError("a header claims an impossible length")
        self.last_read = self.take(count)
        return self.last_read

    def take(self, count: int) -> bytes:
        try:
            self._file.seek(self._position)
            data = self._file.read(count)
        except EOFError:
            data, self.has_no_end = b"", True
        except (gzip.BadGzipFile, zlib.error) as error:
            raise Damaged("corrupt", "its gzip stream is damaged") from error
        self._position += len(data)
        self.has_run_out |= len(data) < count
        return data


class Walk:
    """Ask for `files`, and then for the `ending`. `end` is where the file in hand ends, with its padding."""

    def __init__(self, file: BinaryIO, size_bytes: int) -> None:
        self.stream, self._size_bytes = Stream(file), size_bytes
        self.end = 0
        self.has_zero_tail = False
        self._head = b""

    def files(self) -> Iterator[tarfile.TarInfo]:
        """The regular ones. Raises Damaged wherever webdataset raises, and ends wherever it ends."""
        try:
            tar = tarfile.TarFile(fileobj=cast(BinaryIO, self.stream), encoding="utf-8")
            while member := tar.next():
                if member.size < 0 or not self.end < tar.offset < 2**62:
                    raise tarfile.ReadError("a header claims an impossible length")
                tar.members.clear()  # type: ignore[attr-defined]
                self.end, self._head = tar.offset, b""
                if member.isreg():
                    yield member
                if self.end > self._size_bytes and not self.stream.is_compressed:
                    raise self._cut()
        except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
            if self.stream.tell() <= tarfile.BLOCKSIZE and self.stream.last_read and b"\0" not in self.stream.last_read:
                raise Damaged("corrupt", "it is not a tar file") from error
            raise self._cut() if self.stream.has_run_out else Damaged("corrupt", self._bad_header()) from error

    def first_bytes(self, count: int) -> bytes:
        """Of the file in hand."""
        self._head += self.stream.take(max(0, count - len(self._head)))
        return self._head[:count]

    def require_data(self, member: tarfile.TarInfo) -> None:
        data_end = min(member.offset_data + member.size, self.end)
        if self.stream.is_compressed and data_end > self.stream.tell():
            self.stream.seek(data_end - 1)
            self.stream.take(1)
        if self.stream.has_run_out or (data_end > self._size_bytes and not self.stream.is_compressed):
            raise self._cut()

    def ending(self) -> None:
        """Raises Damaged unless the files are followed by the end mark, and that by zeros alone."""
        if self.stream.has_run_out:
            raise Damaged("truncated", f"it is cut off after byte {self.end:,}, and {_SILENTLY}")
        if any(self.stream.last_read):
            raise Damaged("corrupt", f"{self._bad_header()}, and {_SILENTLY}")
        while block := self.stream.take(_BLOCK_BYTES):
            if block.strip(b"\0"):
                cause = "two tars were joined, or a part was zeroed"
                raise Damaged(
                    "trailing_data", f"data follows the end mark at byte {self.end:,} ({cause}), and {_SILENTLY}"
                )
        padding_bytes = self.stream.tell() - self.end - _END_MARK_BYTES
        if padding_bytes < 0 or self.stream.has_no_end:
            raise Damaged("truncated", f"it is cut off after byte {self.end:,}, and {_SILENTLY}")
        self.has_zero_tail = padding_bytes >= tarfile.RECORDSIZE

    def _cut(self) -> Damaged:
        return Damaged("truncated", "it ends inside a file, where webdataset raises an error")

    def _bad_header(self) -> str:
        return f"the header at byte {self.end:,} is damaged"
