"""An image is called cut short just where Pillow can't load it."""

import io
import random

import pytest
from PIL import ImageOps

from dsindex.errors import BadFile
from dsindex.formats import images
from dsindex.model import Size, Trait
from support.files import exif_bytes, noise, with_chunk_behind_pixels

FORMATS = [
    ("JPEG", {}), ("JPEG", {"progressive": True}), ("JPEG", {"exif": exif_bytes(1) + b"\xff\xd9" * 9}), ("PNG", {}),
    ("WEBP", {}), ("WEBP", {"exif": exif_bytes(1)}), ("BMP", {}), ("GIF", {}), ("TIFF", {}),
    ("TIFF", {"compression": "tiff_lzw"}), ("PPM", {}), ("AVIF", {"speed": 10}), ("HEIF", {}),
]  # fmt: skip


class Counting(io.BytesIO):
    reads = read_bytes = 0

    def read(self, size=-1):
        data = super().read(size)
        self.reads, self.read_bytes = self.reads + 1, self.read_bytes + len(data)
        return data


def facts(data, file=None):
    return images.read("a", file or io.BytesIO(data), len(data), to_end=True)


def is_sound(data):
    try:
        return not facts(data).traits & Trait.CUT_SHORT
    except BadFile:
        return False


def loads(data):
    try:
        images.pillow().open(io.BytesIO(data)).load()
    except Exception:
        return False
    return True


@pytest.mark.parametrize(("format", "options"), FORMATS)
@pytest.mark.parametrize("side", [24, 200])
def test_any_cut_or_trailer_gets_pillows_verdict(format, options, side):
    images.pillow()
    whole, chance = noise(side, side, format, **options), random.Random(side)
    ends = [len(whole) // 2, *range(len(whole) - 20, len(whole)), *chance.sample(range(len(whole)), 12)]
    cases = {f"cut at {end}": whole[:end] for end in ends} | {
        "whole": whole,
        "with a video behind": whole + chance.randbytes(100_000),
        "padded": whole + bytes(70_000),
    }
    assert {name: is_sound(data) for name, data in cases.items()} == {name: loads(data) for name, data in cases.items()}
    assert is_sound(whole) and not is_sound(cases[f"cut at {ends[0]}"])


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_download_that_ends_in_zeros_is_cut_short(format):
    whole = noise(200, 200, format)
    assert not is_sound(whole[: len(whole) // 2].ljust(len(whole), b"\0"))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "TIFF"])
def test_a_whole_file_is_read_at_its_ends_only(format):
    data = noise(900, 900, format)
    facts(data, file := Counting(data))
    assert file.read_bytes < 50_000 < len(data) / 8


def raw_profile(exif):
    return b"Raw profile type exif\0\nexif\n%d\n%b\n" % (len(exif), exif.hex().encode())


@pytest.mark.parametrize("side", [8, 300])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        (b"eXIf", exif_bytes(6)[6:]),
        (b"eXIf", exif_bytes(8)[6:] + bytes(70_000)),
        (b"tEXt", raw_profile(exif_bytes(6))),
        (b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="6"/>'),
    ],
    ids=["eXIf", "long eXIf", "raw profile", "XMP"],
)
def test_an_orientation_behind_a_pngs_pixels_counts_as_in_pillow(side, name, data):
    png = with_chunk_behind_pixels(noise(2 * side, side, "PNG"), name, data)
    upright = ImageOps.exif_transpose(images.pillow().open(io.BytesIO(png))).size
    found = facts(png)
    assert Size(found.width, found.height).turned(found.orientation) == upright == (side, 2 * side)


def test_a_header_and_then_zeros_is_read_in_blocks():
    data = noise(8, 8, "JPEG")[:20] + bytes(300_000)
    with pytest.raises(BadFile):
        facts(data, file := Counting(data))
    assert file.reads < 100
