import gzip
import io
import tracemalloc
import zlib
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsindex.formats.shards import is_shard, sets_in
from dsindex.formats.shards.base import Damaged
from dsindex.formats.shards.tfrecord import example
from dsindex.formats.shards.tfrecord import records as tfrecord
from dsindex.model import Shard
from shards.builders import picture, records, sizes

RECORDS = records(6)
PLAIN = b"".join(RECORDS)
ENDS = list(accumulate(map(len, RECORDS)))
WRAPPED = {None: PLAIN, "gzip": gzip.compress(PLAIN, mtime=0), "zlib": zlib.compress(PLAIN)}
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def scan(data, scanner=None):
    samples = []
    try:
        for sample in (scanner or tfrecord.Scanner()).read(io.BytesIO(data), len(data)):
            samples.append((sample.offset, sample.length, *sample.pixel_size))
    except Damaged as fault:
        return fault.state, samples
    return "ok", samples


def test_a_record_has_the_bytes_that_tensorflow_writes():
    assert tfrecord.frame(b"abc").hex() == "0300000000000000b099490e6162636e57f121"
    assert example.encode({"width": 300}).hex() == "0a110a0f0a05776964746812061a040a02ac02"


@pytest.mark.parametrize("compression", WRAPPED)
def test_each_record_gets_its_range_and_size_whatever_the_compression(compression):
    scanner = tfrecord.Scanner()
    expected = [(end - len(data), len(data), *size) for end, data, size in zip(ENDS, RECORDS, sizes(6), strict=True)]
    assert scan(WRAPPED[compression], scanner) == ("ok", expected)
    assert (scanner.layout, scanner.content) == (compression or "plain", b'["image"]')


def test_gzip_files_joined_end_to_end_are_one_shard():
    assert scan(WRAPPED["gzip"] * 2) == scan(PLAIN * 2)


@pytest.mark.parametrize("length", [35_615, 40_056])
def test_a_plain_shard_that_starts_like_a_compressed_one_is_plain(length):
    assert scan(tfrecord.frame(bytes(length))) == ("ok", [(0, length + 16, 0, 0)])


@pytest.mark.parametrize(
    ("features", "size"),
    [
        ({"width": 7, "height": 5, "image": picture(3, 3)}, (7, 5)),
        ({"image/width": 7, "image/height": 5}, (7, 5)),
        ({"width": -1, "height": 5, "image_raw": picture(3, 4, "JPEG")}, (3, 4)),
        ({"a_mask": picture(2, 2), "image": picture(4, 6)}, (4, 6)),
        ({"photo": picture(4, 6, "WEBP"), "text": "BM is no bitmap"}, (4, 6)),
        ({"photo": picture(4, 6), "thumbnail": picture(2, 3)}, (0, 0)),
        ({"image": picture(9, 8, "JPEG", icc_profile=bytes(90_000))}, (9, 8)),
        ({"image/encoded": bytes(100)}, (0, 0)),
    ],
)
def test_size_comes_from_the_features_else_from_the_one_image(features, size):
    assert example.pixel_size(example.encode(features)) == size


def test_unpacked_numbers_and_repeated_keys_read_as_in_tensorflow():
    unpacked_width = bytes.fromhex("0a100a0e12051a0308ac020a05") + b"width"
    assert example.pixel_size(example.encode({"width": 1, "height": 2}) + unpacked_width) == (300, 2)


@pytest.mark.parametrize("compression", WRAPPED)
def test_a_shard_cut_anywhere_keeps_its_whole_records_and_resumes_when_it_grows(compression):
    data, whole = WRAPPED[compression], scan(PLAIN)[1]
    for cut in range(12, len(data)):
        scanner = tfrecord.Scanner()
        state, before = scan(data[:cut], scanner)
        assert state == ("ok" if not compression and cut in ENDS else "truncated")
        assert scanner.continues(io.BytesIO(data))
        state, after = scan(data, scanner)
        assert (state, before + after) == ("ok", whole)


def test_a_shard_that_was_written_anew_is_not_resumed():
    scanner = tfrecord.Scanner()
    scan(PLAIN[:-9], scanner)
    assert not scanner.continues(io.BytesIO(b"".join(reversed(RECORDS))))


@seeded
@given(st.integers(0, len(PLAIN) - 1), st.integers(1, 255))
def test_any_altered_byte_of_a_plain_shard_is_caught(position, change):
    data = bytearray(PLAIN)
    data[position] ^= change
    assert scan(bytes(data)) == ("corrupt", scan(PLAIN)[1][: sum(end <= position for end in ENDS)])


@seeded
@given(st.sampled_from(["gzip", "zlib"]), st.integers(0, 999), st.integers(0, 9), st.binary(max_size=9))
def test_an_altered_compressed_shard_gives_a_state_and_only_true_records(compression, position, cut, patch):
    data = WRAPPED[compression]
    position %= len(data)
    state, samples = scan(data[:position] + patch + data[position + cut :])
    assert samples == scan(PLAIN)[1][: len(samples)]
    assert state in ("truncated", "corrupt") or len(samples) == 6


@seeded
@given(st.integers(0, len(RECORDS[0])), st.binary(max_size=12))
def test_a_record_that_is_no_example_still_counts(position, patch):
    payload = RECORDS[0][12:-4]
    state, samples = scan(tfrecord.frame(payload[:position] + patch + payload[position + len(patch) :]))
    assert (state, len(samples)) == ("ok", 1)


def test_a_huge_length_over_a_compression_bomb_takes_little_memory():
    length = (2**60).to_bytes(8, "little")
    packer = zlib.compressobj(1)
    parts = [length + tfrecord.frame(length)[-4:], *[bytes(1 << 20)] * 100]
    bomb = b"".join(map(packer.compress, parts)) + packer.flush()
    tracemalloc.start()
    try:
        assert scan(bomb) == ("truncated", [])
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_a_record_too_big_to_parse_is_checked_and_counted():
    big = tfrecord.frame(bytes(66 << 20))
    assert scan(big + RECORDS[0]) == ("ok", [(0, len(big), 0, 0), (len(big), len(RECORDS[0]), *sizes(1)[0])])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train00.tfrecords train03.tfrecords test00.tfrecords", {"test": (1, []), "train": (4, [1, 2])}),
        ("a-train.tfrecord-00001-of-00003", {"a-train": (2, [0, 2])}),
        ("t-1-of-3.tfrec t-3-of-3.tfrec", {"t": (4, [2])}),
        ("t_0.tfrecord t_10.tfrecord", {"t": (11, list(range(1, 10)))}),
        (
            "train07.tfrecords train_old.tfrecords train_v2_00.tfrecords",
            {"train": (8, list(range(7))), "train_old": (None, []), "train_v2": (1, [])},
        ),
        ("t-0-of-1 t-0-of-2", {"t-*-of-1": (1, []), "t-*-of-2": (1, [1])}),
        ("imagenet2012.tfrecord", {"imagenet2012": (None, [])}),
        ("data_v2.tfrecord", {"data_v2": (None, [])}),
        ("day20240101.tfrecord day20240105.tfrecord", {"day": (20240106, [])}),
        ("t-00000-of-999999999 t-00001-of-999999999", {"t": (2, [])}),
        ("0.tfrecord.gz", {"*.tfrecord.gz": (1, [])}),
    ],
)
def test_names_form_series_with_their_gaps(names, expected):
    rows = {name: Shard(1, name, "", 0) for name in names.split()}
    found = {one.name: (one.next_number, one.redo) for one in sets_in("/set", rows)}
    assert found == expected


@pytest.mark.parametrize(
    "name", ["variables.data-00000-of-00001", "train-00000-of-00002.parquet", "a.tfrecord.idx", "model.bin"]
)
def test_other_numbered_files_are_not_shards(name):
    assert not is_shard(name)
