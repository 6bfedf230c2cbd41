"""`opens` is never true of a file that its library refuses, and is true of usual ones."""

import io
import random
import struct
import zlib

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from PIL import Image, ImageCms, PngImagePlugin

from dsindex.errors import BadFile
from dsindex.formats import caches, images

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def saved(format, mode="RGB", **options):
    exif, text, out = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
    exif[0x0112] = 6
    text.add_text("parameters", "a cat")
    text.add_text("workflow", "{}", zip=True)
    text.add_itxt("title", "猫")
    extras = {"exif": exif, "icc_profile": PROFILE, "pnginfo": text, "dpi": (72, 72)} if options.pop("rich", 0) else {}
    Image.effect_noise((30, 20), 50).convert(mode).point(lambda value: value // 2).save(
        out, format, **extras, **options
    )
    return out.getvalue()


USUAL = {
    "jpeg": saved("JPEG"),
    "jpeg with metadata": saved("JPEG", rich=True, progressive=True),
    "cmyk jpeg": saved("JPEG", "CMYK"),
    "png": saved("PNG", "P", transparency=0),
    "png with metadata": saved("PNG", rich=True),
    "webp": saved("WEBP"),
    "lossless webp": saved("WEBP", lossless=True),
    "webp with alpha and metadata": saved("WEBP", "RGBA", rich=True),
    "bmp": saved("BMP"),
}


def says_it_opens(read, name, data):
    try:
        return bool(read(name, io.BytesIO(data), len(data)).opens)
    except BadFile:
        return False


def damaged(data, count):
    chance = random.Random(len(data))
    for _ in range(count):
        at, copy = chance.randrange(chance.choice([60, len(data)])), bytearray(data)
        copy[at:] = chance.choice([b"", bytes(len(data) - at), *[bytes([chance.randrange(256)]) + data[at + 1 :]] * 6])
        yield bytes(copy)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", USUAL)
def test_an_image_is_vouched_for_only_if_pillow_opens_it(name):
    assert says_it_opens(images.read, "a", USUAL[name])
    verdicts = {data: says_it_opens(images.read, "a", data) for data in damaged(USUAL[name], 1500)}
    assert set(verdicts.values()) == {True, False}
    for data in filter(verdicts.get, verdicts):
        assert Image.open(io.BytesIO(data)).size == images.read_header(io.BytesIO(data)).pixel_size


def test_a_png_whose_profile_is_past_pillows_limit_keeps_its_size_but_is_not_vouched_for():
    chunk = b"iCCPp\0\0" + zlib.compress(bytes(2 << 20))
    data = (
        USUAL["png"][:33]
        + struct.pack(">I", len(chunk) - 4)
        + chunk
        + struct.pack(">I", zlib.crc32(chunk))
        + USUAL["png"][33:]
    )
    with pytest.raises(ValueError, match="too large"):
        Image.open(io.BytesIO(data))
    facts = images.read("a", io.BytesIO(data), len(data))
    assert (facts.width, facts.opens) == (30, False)


def test_a_safetensors_file_is_vouched_for_only_if_the_library_opens_it(tmp_path):
    sound = safetensors.numpy.save({"b": np.zeros((2, 3), "f2"), "a": np.ones(4, "i8")}, {"width": "3"})
    assert says_it_opens(caches.read, "a.safetensors", sound)
    assert not says_it_opens(caches.read, "a.safetensors", sound + b"\0")
    for data in damaged(sound, 3000):
        if says_it_opens(caches.read, "a.safetensors", data):
            (tmp_path / "a").write_bytes(data)
            assert len(safetensors.safe_open(tmp_path / "a", "np").keys()) == 2
