import io
import pickle
import struct
import tracemalloc

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from dsindex.errors import BadFile
from dsindex.formats.shards.base import Damaged
from dsindex.formats.shards.litdata import chunks
from dsindex.formats.shards.litdata import index as litdata_index
from shards.builders import LAYOUTS, chunk, chunk_set, item, picture, sizes

SETS = {layout: chunk_set([5], layout) for layout in LAYOUTS}
seeded = settings(derandomize=True, deadline=None, max_examples=400, database=None)


def read(files, change=bytes):
    index = litdata_index.parse(files["index.json"])
    (entry,) = index.chunks
    reader = chunks.ChunkReader(index.config, entry, entry.filename)
    data, samples = change(files[entry.filename]), []
    try:
        for sample in reader.read(io.BufferedReader(io.BytesIO(data)), len(data)):
            samples.append((sample.offset, sample.length, *sample.pixel_size))
    except Damaged as fault:
        return fault.state, reader.layout, samples
    return "ok", reader.layout, samples


def one_sample(formats, *fields):
    data = chunk([item(*fields)])
    entry = litdata_index.Chunk(filename="chunk-0-0.bin", chunk_size=1, chunk_bytes=len(data))
    index = litdata_index.encode([entry], {str(n): kind for n, kind in enumerate(formats)}, "1")
    return {"index.json": index, entry.filename: data}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_its_samples_sizes(layout):
    state, found, samples = read(SETS[layout])
    assert (state, found, [sample[2:] for sample in samples]) == ("ok", layout, sizes(5))


@pytest.mark.parametrize(
    ("formats", "fields", "size"),
    [
        (["pil"], [struct.pack("<III", 3, 2, 1) + b"L" + bytes(6)], (3, 2)),
        (["jpeg"], [struct.pack("<III", 3, 2, 1) + b"L" + bytes(6)], (3, 2)),
        (["pil"], [picture(5, 6, "JPEG")], (5, 6)),
        (["str", "image:jpg"], [b"a", picture(5, 6)], (5, 6)),
        (["bytes", "jpeg"], [picture(1, 1), picture(5, 6)], (5, 6)),
        (["bytes", "bytes"], [b"text", picture(5, 6, "TIFF")], (5, 6)),
        (["jpeg_array"], [struct.pack("<II", 1, len(picture(5, 6))) + picture(5, 6)], (5, 6)),
        (["str"], [picture(5, 6)], (0, 0)),
    ],
)
def test_the_size_is_that_of_the_first_image_field(formats, fields, size):
    assert read(one_sample(formats, *fields))[2][0][2:] == size


def test_a_pickled_field_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    assert read(one_sample(["pickle"], pickle.dumps(Trap())))[0] == "ok"
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_chunk_cut_anywhere_is_truncated(layout):
    whole = read(SETS[layout])[2]
    for cut in range(1, len(next(iter(SETS[layout].values()))), 3):
        state, _, samples = read(SETS[layout], lambda data, cut=cut: data[:cut])
        assert (state, samples) == ("truncated", whole[: len(samples)])


def test_a_chunk_written_over_under_an_old_index_is_corrupt():
    other = chunk([item(picture(9, 9), bytes(8))] * 5)
    assert read(SETS["plain"], lambda _: other)[0] == "corrupt"
    assert read(SETS["plain"], lambda _: chunk_set([4])["chunk-0-0.bin"])[0] == "corrupt"


@seeded
@given(
    st.sampled_from(LAYOUTS),
    st.integers(0, 130) | st.integers(0, 4000),
    st.binary(min_size=1, max_size=8) | st.just(b"\xff" * 4),
)
def test_an_altered_chunk_gives_a_state_in_little_memory(layout, position, patch):
    def alter(data):
        start = position % len(data)
        return data[:start] + patch + data[start + len(patch) :]

    picture(1, 1, "TIFF")  # Loading Pillow's plugins is not the chunk's doing.
    tracemalloc.start()
    try:
        state, _, samples = read(SETS[layout], alter)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()
    assert len(samples) == 5 if state == "ok" else state in ("truncated", "corrupt")


def test_a_compression_bomb_is_never_unpacked_whole():
    packer = zstandard.ZstdCompressor().compressobj()
    parts = [struct.pack("<7I", 5, 28, *[2**32 - 1] * 5), *[bytes(1 << 20)] * 200]
    bomb = b"".join(map(packer.compress, parts)) + packer.flush()
    tracemalloc.start()
    try:
        assert read(SETS["zstd-chunk"], lambda _: bomb)[0] == "truncated"
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@seeded
@given(st.integers(0, 600), st.integers(0, 5), st.text('[]{}",:\\0189-.enul', max_size=5))
def test_an_altered_index_is_read_or_refused(position, cut, patch):
    data = SETS["plain"]["index.json"]
    try:
        index = litdata_index.parse(data[:position] + patch.encode() + data[position + cut :])
    except BadFile as refusal:
        assert str(refusal)
    else:
        assert len(index.config.field_names) == len(index.config.data_format or ())


def test_rank_files_go_in_numeric_order_until_they_are_merged():
    parts = ["10.index.json", "2.index.json", "chunk-0-0.bin", "0.index.json"]
    assert litdata_index.in_force(parts) == ["0.index.json", "2.index.json", "10.index.json"]
    assert litdata_index.in_force([*parts, "index.json"]) == ["index.json"]
