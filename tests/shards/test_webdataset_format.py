"""The tar reader, against the real webdataset."""

import gzip
import io
import random
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsindex.formats.shards.base import Damaged
from dsindex.formats.shards.webdataset.samples import SampleReader
from shards.builders import picture
from shards.tars import as_webdataset_reads, tar

MEMBERS = {
    f"{n:04}.{field}": data for n in range(3) for field, data in (("jpg", picture(9 + n, 5)), ("txt", b"x" * 512))
}
PATHS = st.text("aB._/é", min_size=1, max_size=7) | st.sampled_from(["__m__/a.jpg", "__a.b__", "d" * 120 + ".jpg"])


def read(data):
    samples = []
    try:
        samples += SampleReader().read(io.BytesIO(data), len(data))
    except Damaged as fault:
        return samples, fault.state
    return samples, "ok"


def keys_of(data):
    return [sample.key for sample in read(data)[0]]


def real_keys_of(data):
    return [sample["__key__"] for sample in as_webdataset_reads(data)[0]]


@given(st.lists(PATHS, max_size=12), st.sampled_from([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]))
def test_any_names_are_grouped_as_webdataset_groups_them(names, format):
    data = tar([(f"{n:04}.txt", b"") for n in range(12)] + [(name, b"x") for name in names], format)
    assert keys_of(data) == real_keys_of(data)
    assert read(data)[1] == ("duplicate" if as_webdataset_reads(data)[1] else "ok")


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.PAX_FORMAT])
def test_a_cut_anywhere_is_named_and_leaves_the_samples_that_webdataset_gives(format):
    data = tar(MEMBERS, format)
    last = read(data)[0][-1]
    for length in range(128, last.offset + last.length + 1024, 64):
        assert (keys_of(data[:length]), read(data[:length])[1]) == (real_keys_of(data[:length]), "truncated"), length


def test_a_gzip_stream_cut_anywhere_is_named():
    data = gzip.compress(tar(MEMBERS))
    assert {read(data[:length])[1] for length in range(2, len(data))} == {"truncated"}
    assert read(data[:-8] + bytes(8))[1] == "corrupt"


def test_each_damaged_header_is_named_although_webdataset_just_ends():
    data = tar(MEMBERS)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        headers = archive.getmembers()
    for header in headers[1:]:
        flipped, zeroed = bytearray(data), bytearray(data)
        flipped[header.offset] ^= 1
        zeroed[header.offset : header.offset + 512] = bytes(512)
        for damaged, state in ((bytes(flipped), "corrupt"), (bytes(zeroed), "trailing_data")):
            assert (keys_of(damaged), read(damaged)[1]) == (real_keys_of(damaged), state)
            assert not as_webdataset_reads(damaged)[1]


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_SPARSE])
@pytest.mark.parametrize("size", [-1024, -512, 2**40, 2**80])
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_a_header_that_claims_an_impossible_length_ends_the_reading(kind, size, wrap):
    header = tarfile.TarInfo("0009.jpg")
    header.type, header.size = kind, size
    assert read(wrap(tar(MEMBERS)[:2048] + header.tobuf(tarfile.GNU_FORMAT) + bytes(2048)))[1] in (
        "corrupt",
        "truncated",
    )


def test_random_damage_raises_nothing_but_a_verdict():
    chance, sound = random.Random(1), tar(MEMBERS, tarfile.PAX_FORMAT)
    states = set()
    for _ in range(500):
        data = bytearray(sound)
        for _ in range(3):
            data[chance.randrange(9000)] = chance.choice(b"0 9\0\n=\xff")
        states.add(read(bytes(data))[1])
    assert {"ok", "corrupt"} <= states
