"""TFRecord framing, plain or wrapped in gzip or zlib.

Every checksum is verified, so a shard is `ok` only if TensorFlow would read all of it. A length in the file
is never allocated: memory follows the bytes that are really there, up to `_MAX_PARSED_BYTES`.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import google_crc32c

from dsindex.model import NO_SIZE, Sample

from ..base import Damaged, Reader
from . import example

_HEADER = struct.Struct("<QI")
_FOOTER_BYTES = 4
_BLOCK_BYTES = 1 << 20
_STEP_BYTES = 1 << 16
_ANCHOR_BYTES = 4096
# A longer record is checked as it goes by, and gets no image size.
_MAX_PARSED_BYTES = 64 << 20
_WINDOW_BITS = {"gzip": 31, "zlib": 15}


def frame(payload: bytes) -> bytes:
    length = len(payload).to_bytes(8, "little")
    return b"".join((length, _checksum(length), payload, _checksum(payload)))


class Scanner(Reader):
    """Reads one shard, and can go on from where it stopped once the file has grown.

    `good_bytes` and the samples' offsets count in the decompressed stream.
    `content` lists the feature names of the first record.
    """

    good_bytes: int

    def __init__(self) -> None:
        self.layout = "plain"
        self.good_bytes = self.read_bytes = self.held_bytes = 0
        self._first = self._last = b""
        self._inflater: zlib._Decompress | None = None
        self._pending = bytearray()
        # The record in hand: its payload's length, how much of that has gone by, and the checksum of that.
        self._length: int | None = None
        self._passed_bytes = self._crc = 0

    def continues(self, file: BinaryIO) -> bool:
        """Whether `file` still starts and goes on as it did, as far as its two ends show."""
        if self.read_bytes < _HEADER.size:  # too little to have told the compression by
            return False
        file.seek(0)
        if file.read(len(self._first)) != self._first:
            return False
        file.seek(self.read_bytes - len(self._last))
        return file.read(len(self._last)) == self._last

    def read(self, file: BinaryIO, size_bytes: int) -> Iterator[Sample]:
        """The records not yet seen, up to `size_bytes`. Raises Damaged; only `truncated` can be resumed."""
        file.seek(self.read_bytes)
        while block := file.read(min(_BLOCK_BYTES, size_bytes - self.read_bytes)):
            if not self.read_bytes:
                self.layout = _compression(block) or "plain"
                self._first = block[:_ANCHOR_BYTES]
            self.read_bytes += len(block)
            self._last = (self._last + block[-_ANCHOR_BYTES:])[-_ANCHOR_BYTES:]
            for data in self._inflate(block, self.layout) if self.layout in _WINDOW_BITS else (block,):
                self._pending += data
                yield from self._records()
        self.held_bytes = len(self._pending)
        if self._pending or self._length is not None:
            raise Damaged("truncated", f"it ends inside the record at byte {self.good_bytes:,}")
        if self._inflater and not self._inflater.eof:
            raise Damaged("truncated", f"its {self.layout} stream has no end")
        if not self.good_bytes:
            raise Damaged("empty", "it holds no record")

    def _inflate(self, block: bytes, compression: str) -> Iterator[bytes]:
        for start in range(0, len(block), _STEP_BYTES):
            data, is_full = block[start : start + _STEP_BYTES], False
            while data or is_full:
                if self._inflater is None or self._inflater.eof:  # gzip files can be joined end to end
                    self._inflater = zlib.decompressobj(_WINDOW_BITS[compression])
                try:
                    out = self._inflater.decompress(data, _STEP_BYTES)
                except zlib.error as error:
                    raise Damaged("corrupt", f"its {compression} stream is damaged") from error
                yield out
                data = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
                is_full = len(out) == _STEP_BYTES and not self._inflater.eof

    def _records(self) -> Iterator[Sample]:
        while True:
            if self._length is None:
                if len(self._pending) < _HEADER.size:
                    return
                header = self._take(_HEADER.size)
                if not _is_header(header):
                    raise self._corrupt()
                self._length, self._passed_bytes, self._crc = _HEADER.unpack(header)[0], 0, 0
            left = self._length - self._passed_bytes
            if len(self._pending) < left + _FOOTER_BYTES:
                if self._length > _MAX_PARSED_BYTES:
                    self._pass(left)
                return
            payload = self._pass(left)
            if self._take(_FOOTER_BYTES) != _masked(self._crc):
                raise self._corrupt()
            is_whole = len(payload) == self._length
            if is_whole and not self.good_bytes:
                self.content = json.dumps(example.feature_names(payload)).encode()
            offset, length = self.good_bytes, _HEADER.size + self._length + _FOOTER_BYTES
            self.good_bytes, self._length = offset + length, None
            yield Sample(offset, length, example.pixel_size(payload) if is_whole else NO_SIZE)

    def _take(self, count: int) -> bytes:
        data = bytes(memoryview(self._pending)[:count])
        del self._pending[:count]
        return data

    def _pass(self, count: int) -> bytes:
        data = self._take(count)
        self._crc = google_crc32c.extend(self._crc, data)
        self._passed_bytes += len(data)
        return data

    def _corrupt(self) -> Damaged:
        return Damaged("corrupt", f"the record at byte {self.good_bytes:,} fails its checksum")


def _compression(head: bytes) -> str | None:
    # The checksum goes first, since a plain file's first length can look like either magic number.
    if _is_header(head[: _HEADER.size]):
        return None
    if head.startswith(b"\x1f\x8b"):
        return "gzip"
    is_zlib = len(head) > 1 and head[0] & 0x8F == 8 and int.from_bytes(head[:2], "big") % 31 == 0
    return "zlib" if is_zlib else None


def _is_header(data: bytes) -> bool:
    return data[8:] == _checksum(data[:8])


def _checksum(data: bytes) -> bytes:
    return _masked(google_crc32c.value(data))


def _masked(crc: int) -> bytes:
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")
