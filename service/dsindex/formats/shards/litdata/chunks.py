"""litdata's chunks: where each sample lies, and the size of its image. No field is ever unpickled.

Chunks have no checksums, so `ok` means that the tables agree with the index, the file's length and each
other. Tables are believed only as far as the file bears them out, and nothing is unpacked whole.
"""

import io
import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import BinaryIO

import zstandard

from dsindex.formats.images import MAX_HEADER_BYTES
from dsindex.formats.images.embedded import image_size
from dsindex.model import MAX_SIDE, NO_SIZE, Sample, Size
from dsindex.wording import counted

from ..base import Damaged, Reader
from ..byte_ranges import Read, Unpacked, Window, reader
from .index import Chunk, ChunkLayout

_MAX_SAMPLES = 1 << 24
_BATCH_MAGIC = b"LDFZ01\0\0"
_ARROW_MAGIC = b"LDARW01\0"
_BATCH_PREFIX = struct.Struct("<8xH2xI4xI")
_FRAME = struct.Struct("<IIQII")
# Serializers that may hold an image, the surest first. lightning 2.1 names a file's by its extension.
_PICTURES = ("jpeg", "pil", "image", "jpg", "png", "webp", "bmp", "gif", "tifffile", "jpeg_array")
_BLOBS = ("file", "bytes")

# Layouts that give counts only, and why.
OPAQUE = {
    "encrypted-chunk": "The chunks are encrypted, so only the index's counts are known.",
    "encrypted-sample": "The samples are encrypted, so their images' sizes are not known.",
    "arrow": "The samples are Arrow rows, which have no byte range of their own, so only counts are known.",
    "other": "The set has an item loader or a compression of its own, so only the index's counts are known.",
}


def header_bytes(samples: int) -> int:
    return 4 * (samples + 2)


def encode_item(values: Iterable[bytes | str | int]) -> bytes:
    fields = [
        struct.pack("<q", value) if isinstance(value, int) else value.encode() if isinstance(value, str) else value
        for value in values
    ]
    return b"".join((struct.pack(f"<{len(fields)}I", *map(len, fields)), *fields))


def write_chunk(file: BinaryIO, items: Iterable[bytes], samples: int) -> None:
    """Raises OverflowError at 4 GiB, where the offsets end."""
    file.seek(header_bytes(samples))
    offsets = array("I", accumulate(map(file.write, items), initial=header_bytes(samples)))
    file.seek(0)
    file.write(struct.pack(f"<{samples + 2}I", samples, *offsets))


class ChunkReader(Reader):
    """Reads one chunk against what the index says of it. `layout` is known once `read` has begun."""

    def __init__(self, config: ChunkLayout, chunk: Chunk, name: str) -> None:
        self.layout = "plain"
        self._config, self._chunk = config, chunk
        self._is_wrapped = ".zstd" in name
        formats = [name.partition(":")[0] for name in config.data_format or ()]
        self._formats = formats
        self._candidates = [
            number for kinds in (_PICTURES, _BLOBS) for number, kind in enumerate(formats) if kind in kinds
        ]

    def read(self, file: BinaryIO, size_bytes: int) -> Iterator[Sample]:
        """Raises Damaged. Yields nothing for a layout without byte ranges."""
        config = self._config
        if not size_bytes:
            raise Damaged("empty", "it has no bytes")
        try:
            if config.encryption and config.encryption.get("level") != "sample":
                self._measure("encrypted-chunk", size_bytes)
            elif not config.has_fields or not (config.compression or "zstd").startswith("zstd"):
                self._measure("other", size_bytes)
            elif self._is_wrapped:
                self.layout = "encrypted-sample" if config.encryption else "zstd-chunk"
                yield from self._wrapped(file)
            elif reader(file)(0, len(_BATCH_MAGIC)) == _BATCH_MAGIC:
                self.layout = "encrypted-sample" if config.encryption else "zstd-batch"
                yield from self._batches(reader(file), size_bytes)
            else:
                yield from self._plain(reader(file), size_bytes)
        except zstandard.ZstdError as error:
            raise Damaged("corrupt", "its zstd data is damaged") from error

    def _measure(self, layout: str, size_bytes: int) -> None:
        self.layout = layout
        if not self._is_wrapped and size_bytes < self._chunk.chunk_bytes:
            raise _short(size_bytes, self._chunk.chunk_bytes)

    def _plain(self, read: Read, size_bytes: int) -> Iterator[Sample]:
        offsets, footer_bytes = self._table(read), 0
        if size_bytes > offsets[-1] and read(size_bytes - 8, 8) == _ARROW_MAGIC:
            if offsets[0] == offsets[-1]:
                self._measure("arrow", size_bytes)
                return
            footer_bytes = size_bytes - offsets[-1]  # an Arrow copy of the rows follows ordinary items
        elif offsets[0] == offsets[-1] and self._chunk.chunk_size:
            self._measure("arrow", size_bytes)
            raise Damaged("corrupt", "its Arrow rows have no end mark")
        if self._config.encryption:
            self.layout = "encrypted-sample"
        elif self._config.compression and self._config.compression_level == "sample":
            self.layout = "zstd-sample"
        for start, end in pairwise(offsets):
            if end > size_bytes:
                raise _short(size_bytes, offsets[-1])
            if self.layout == "plain":
                size = self._size(read, start, end - start)
            elif self.layout == "zstd-sample":
                size = self._size_of_packed(Window(read, start, end - start))
            else:
                size = NO_SIZE
            yield Sample(start, end - start, size)
        self._expect_end(size_bytes, offsets[-1] + footer_bytes)

    def _wrapped(self, file: BinaryIO) -> Iterator[Sample]:
        stream = Unpacked(file)
        yield from self._items(stream, self._table(lambda _, count: stream.take(count)))
        if stream.read(1):
            raise Damaged("corrupt", "it goes on after its last sample")

    def _batches(self, read: Read, size_bytes: int) -> Iterator[Sample]:
        version, samples, frames = _BATCH_PREFIX.unpack(read(0, _BATCH_PREFIX.size))
        if version != 1:
            raise Damaged("corrupt", f"its frames have the unknown version {version}")
        offsets = self._offsets(read, _BATCH_PREFIX.size, samples, first=0)
        if frames > samples:
            raise Damaged("corrupt", "it has more frames than samples")
        table_at = _BATCH_PREFIX.size + 4 * len(offsets)
        done, position = 0, table_at + frames * _FRAME.size
        for first, count, start, stored, raw in _FRAME.iter_unpack(read(table_at, frames * _FRAME.size)):
            part = offsets[first : first + count + 1]
            if (first, start, count + 1) != (done, position, len(part)) or raw != part[-1] - part[0]:
                raise Damaged("corrupt", "its table of frames does not match its samples")
            done, position = first + count, start + stored
            if position > size_bytes:
                raise _short(size_bytes, position)
            try:
                yield from self._items(Unpacked(Window(read, start, stored)), part)
            except Damaged as fault:  # All of the frame is there, so it was not cut.
                raise Damaged("corrupt", f"the frame at byte {start:,} is damaged") from fault
        if done != samples:
            raise Damaged("corrupt", "its frames do not hold all its samples")
        self._expect_end(size_bytes, position)

    def _table(self, read: Read) -> Sequence[int]:
        samples = int.from_bytes(read(0, 4), "little")
        return self._offsets(read, 4, samples, first=header_bytes(samples))

    def _offsets(self, read: Read, at: int, samples: int, *, first: int) -> Sequence[int]:
        if samples != self._chunk.chunk_size:
            raise Damaged(
                "corrupt", f"it holds {counted(samples, 'sample')}, and the index says {self._chunk.chunk_size:,}"
            )
        if samples > _MAX_SAMPLES:
            raise Damaged("corrupt", f"it claims {samples:,} samples, more than we can check")
        offsets = array("I", read(at, 4 * (samples + 1)))
        if offsets[0] != first or any(start > end for start, end in pairwise(offsets)):
            raise Damaged("corrupt", "its table of offsets is out of order")
        return offsets

    def _expect_end(self, size_bytes: int, end: int) -> None:
        if size_bytes > end:
            raise Damaged("corrupt", "it goes on after its last sample")
        # Older versions count the items alone. Any other length is a chunk written over after the index.
        stated = self._chunk.chunk_bytes
        if stated not in (end, end - header_bytes(self._chunk.chunk_size)):
            raise Damaged("corrupt", f"it has {end:,} bytes, and the index says {stated:,}")

    def _items(self, stream: Unpacked, offsets: Sequence[int]) -> Iterator[Sample]:
        for start, end in pairwise(offsets):
            length = end - start
            if length > MAX_HEADER_BYTES or self._config.encryption:
                stream.skip(length)
                yield Sample(start, length)
            else:
                yield Sample(start, length, self._size(reader(io.BytesIO(stream.take(length))), 0, length))

    def _size_of_packed(self, frames: Window) -> Size:
        item = Unpacked(frames).read(MAX_HEADER_BYTES + 1)
        return NO_SIZE if len(item) > MAX_HEADER_BYTES else self._size(reader(io.BytesIO(item)), 0, len(item))

    def _size(self, read: Read, start: int, length: int) -> Size:
        """The size of the first image among an item's fields."""
        count = len(self._formats)
        lengths = struct.unpack(f"<{count}I", read(start, 4 * count)) if 4 * count <= length else None
        if lengths is None or 4 * count + sum(lengths) != length:
            raise Damaged("corrupt", "a sample's fields do not add up to its length")
        starts = list(accumulate(lengths, initial=start + 4 * count))
        for number in self._candidates:
            if (size := _field_size(self._formats[number], read, starts[number], lengths[number])) != NO_SIZE:
                return size
        return NO_SIZE


def _field_size(kind: str, read: Read, start: int, length: int) -> Size:
    if kind == "jpeg_array" and length >= 8:
        count, first_length = struct.unpack("<II", read(start, 8))
        if 4 + 4 * count + first_length > length:
            return NO_SIZE
        start, length = start + 4 + 4 * count, first_length
    # Older versions mix `pil` and `jpeg` samples under either name. No image file starts like these sizes.
    if kind in ("pil", "jpeg") and length > 12:
        width, height, mode_length = struct.unpack("<III", read(start, 12))
        if 0 < mode_length <= 8 and 0 < width * height <= min(8 * length, MAX_SIDE):
            return Size(width, height)
    return image_size(lambda count: read(start, count), length)


def _short(size_bytes: int, needed_bytes: int) -> Damaged:
    return Damaged("truncated", f"it has {size_bytes:,} bytes, and needs at least {needed_bytes:,}")
