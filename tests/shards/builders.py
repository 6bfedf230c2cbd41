"""Small shards made by hand, in each layout that the real writers use."""

import io
import json
import struct
from itertools import accumulate
from pathlib import Path

import pytest
import zstandard
from PIL import Image

from dsindex.formats.shards.litdata import index as litdata_index
from dsindex.formats.shards.tfrecord import example
from dsindex.formats.shards.tfrecord import records as tfrecord

REFERENCE = Path(__file__).parents[3] / "shared" / "reference"
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="../shared/reference is absent")
LAYOUTS = ("plain", "zstd-chunk", "zstd-batch", "zstd-sample")


def picture(width, height, format="PNG", mode="RGB", **options):
    out = io.BytesIO()
    Image.radial_gradient("L").resize((width, height)).convert(mode).save(out, format, **options)
    return out.getvalue()


def sizes(count):
    return [(10 + number, 30 + number % 7) for number in range(count)]


def records(count):
    return [tfrecord.frame(example.encode({"image": picture(*size)})) for size in sizes(count)]


def item(*fields):
    return struct.pack(f"<{len(fields)}I", *map(len, fields)) + b"".join(fields)


def items(count):
    return [item(picture(*size, "JPEG"), bytes(8)) for size in sizes(count)]


def _table(parts, first):
    return struct.pack(f"<{len(parts) + 1}I", *accumulate(map(len, parts), initial=first))


def chunk(parts, layout="plain"):
    if layout == "zstd-batch":
        batches = [parts[start : start + 2] for start in range(0, len(parts), 2)]
        head = struct.pack("<8sHHIII", b"LDFZ01", 1, 0, len(parts), 2, len(batches)) + _table(parts, 0)
        position, body = len(head) + 24 * len(batches), b""
        for number, batch in enumerate(batches):
            raw = b"".join(batch)
            stored = zstandard.compress(raw)
            head += struct.pack("<IIQII", 2 * number, len(batch), position + len(body), len(stored), len(raw))
            body += stored
        return head + body
    if layout == "zstd-sample":
        parts = list(map(zstandard.compress, parts))
    plain = struct.pack("<I", len(parts)) + _table(parts, 4 * len(parts) + 8) + b"".join(parts)
    return zstandard.compress(plain) if layout == "zstd-chunk" else plain


def chunk_set(counts, layout="plain", rank=0):
    """File name -> bytes, for a litdata folder with a chunk of each count."""
    files, chunks = {}, []
    for number, count in enumerate(counts):
        name = f"chunk-{rank}-{number}{'.zstd' if layout == 'zstd-chunk' else ''}.bin"
        files[name] = chunk(items(count), layout)
        stated = len(chunk(items(count)) if layout == "zstd-chunk" else files[name])
        chunks.append(litdata_index.Chunk(filename=name, chunk_size=count, chunk_bytes=stated))
    index = json.loads(litdata_index.encode(chunks, {"x": "jpeg", "y": "int"}, "1"))
    if layout != "plain":
        index["config"] |= {"compression": "zstd", "compression_level": layout.removeprefix("zstd-")}
    return files | {"index.json": json.dumps(index).encode()}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
