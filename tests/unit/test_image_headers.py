import io
import struct
import zlib

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

from dsindex.errors import BadFile
from dsindex.formats.images import read_header
from support.files import image_bytes

XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def saved(format, mode="RGB", **options):
    buffer = io.BytesIO()
    Image.new(mode, (30, 20)).save(buffer, format, **options)
    return buffer.getvalue()


def png_text(key, value):
    info = PngImagePlugin.PngInfo()
    info.add_itxt(key, value)
    return info


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", [None, *range(1, 9)])
def test_size_is_pillows_and_the_orientation_turns_it_as_pillow_would(format, orientation):
    content = image_bytes(30, 20, format, orientation)
    header, image = read_header(io.BytesIO(content)), Image.open(io.BytesIO(content))
    assert (header.width, header.height, header.format) == (*image.size, image.format)
    assert header.orientation == (1 if format == "TIFF" else orientation or 1)
    assert header[:2][:: -1 if header.orientation > 4 else 1] == ImageOps.exif_transpose(image).size


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (saved("JPEG", xmp=XMP), (6, "JPEG", False)),
        (saved("JPEG", icc_profile=bytes(200_000), progressive=True), (1, "JPEG", False)),
        (saved("MPO", save_all=True, append_images=[Image.new("RGB", (4, 4))]), (1, "MPO", False)),
        (saved("PNG", pnginfo=png_text("XML:com.adobe.xmp", XMP.decode())), (6, "PNG", False)),
        (saved("PNG", pnginfo=png_text("workflow", "x" * 50_000)), (1, "PNG", False)),
        (saved("WEBP", lossless=True), (1, "WEBP", False)),
        (saved("WEBP", "RGBA"), (1, "WEBP", True)),
        (saved("WEBP", xmp=XMP), (6, "WEBP", True)),
        *((saved(format), (1, format, False)) for format in ("BMP", "GIF", "PPM")),
    ],
    ids=lambda value: None if isinstance(value, tuple) else "",
)
def test_metadata_in_any_place_gives_the_right_header(content, expected):
    assert read_header(io.BytesIO(content))[:5] == (30, 20, *expected)


def test_huge_image_is_a_size_and_not_an_error():
    png = bytearray(saved("PNG"))
    png[16:24] = struct.pack(">II", 100_000, 90_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    assert read_header(io.BytesIO(png))[:2] == (100_000, 90_000)
    assert read_header(io.BytesIO(b"P6 100000 90000 255 "))[:2] == (100_000, 90_000)


@pytest.mark.parametrize(
    "content",
    [b"", b"BM is how this text starts, and it is no bitmap", b"<svg width='3' height='4'/>", saved("JPEG")[:200]],
)
def test_what_pillow_could_not_open_is_a_bad_file(content):
    with pytest.raises(BadFile):
        read_header(io.BytesIO(content))


def test_drive_error_is_not_blamed_on_the_file():
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if size < 16384:
                raise OSError(5, "Input/output error")
            return super().read(size)

    with pytest.raises(OSError, match="Input/output"):
        read_header(Failing(saved("BMP")))


JPEG_FRAME_AT = image_bytes(30, 20, "JPEG", 6).index(b"\xff\xc0")
SIZE_BYTES = {"JPEG": range(JPEG_FRAME_AT + 5, JPEG_FRAME_AT + 9), "WEBP": range(24, 30)}


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "GIF"]), st.integers(0, 700), st.integers(0, 255), st.booleans())
def test_damaged_header_gives_pillows_size_or_a_bad_file(format, position, byte, cut):
    content = bytearray(image_bytes(30, 20, format, 6))
    position %= len(content)
    content[position : len(content) if cut else position + 1] = [byte]
    try:
        header = read_header(io.BytesIO(content))
    except BadFile:
        with pytest.raises(Exception):  # noqa: B017
            Image.open(io.BytesIO(content)).load()
        return
    try:
        expected = Image.open(io.BytesIO(content)).size
    except Exception:
        # A size doesn't prove that a file decodes. But it is the sound file's, unless the damage lies in its own bytes.
        assume(position not in SIZE_BYTES.get(format, ()))
        expected = (30, 20)
    assert (header.width, header.height) == expected
