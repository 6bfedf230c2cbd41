import io
import json

import numpy as np
import pytest

from dsindex.errors import BadFile, TooLarge
from dsindex.formats import caches
from dsindex.sidecars import sizes_from_names
from support.files import write_npz, write_safetensors

SUFFIXES = [
    *(f"_{model}.npz" for model in ("sd", "sdxl", "flux", "sd3", "lumina", "hi", "anima", "next_model-2.5")),
    *(f"_{model}.safetensors" for model in ("hv", "hv15", "wan", "f2k4b", "qi", "ho1", "kr2", "unknown")),
    ".npz",
]


def read_cache(name, file):
    facts = caches.read(name, file, len(file.getvalue()))
    return json.loads(facts.keys), json.loads(facts.content)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("stem", ["a", "a.b", "a_b_c", "photo_640x480", "[x] é\udcff\n"])
def test_every_latent_name_gives_its_image_a_size(stem, suffix):
    text = [f"{stem}_flux_te.npz", f"{stem}_te_outputs.npz", f"{stem}_qi_te.safetensors", f"{stem}.npz"]
    assert sizes_from_names([f"{stem}.png"], [f"{stem}_12000x0900{suffix}", *text]) == {f"{stem}.png": (12000, 900)}


@pytest.mark.parametrize(
    ("images", "caches"),
    [
        pytest.param(["img1.png"], ["img10_0512x0512_flux.npz", "img1_b_0512x0512_flux.npz"], id="a longer stem"),
        pytest.param(["a.png"], ["a_00000-081_0512x0512_wan.safetensors"], id="video"),
        pytest.param(["a_00000-081.png"], ["a_00000-081_0512x0512_wan.safetensors"], id="named like a clip"),
        pytest.param(["a.png"], ["a_00000-081-0002_0512x0512_fp.safetensors"], id="framepack"),
        pytest.param(["a.png"], ["a_0512x0512_flux.npz", "a_0640x0480_sd.npz", "a_0512x0512_hi.npz"], id="two sizes"),
        pytest.param(["a.png", "a.jpg"], ["a_0512x0512_flux.npz"], id="shared stem"),
        pytest.param(["a.png", "a_512x512.png"], ["a_512x512.npz", "a_512x512_flip.npz"], id="another's legacy cache"),
        pytest.param(["a.png"], ["a_512x512_flux_te.npz", "a_512x512_te_outputs.npz"], id="text cache"),
        pytest.param(["a.png"], ["a_0000x0000_flux.npz"], id="zero"),
        pytest.param(["a.webp"], ["a_1023x1023_flux.npz"], id="sd-scripts' off-by-one"),
    ],
)
def test_doubtful_name_gives_no_size(images, caches):
    assert sizes_from_names(images, caches) == {}


def test_pickled_switch_is_a_key_and_is_never_loaded(tmp_path):
    path = write_npz(tmp_path / "a.npz", apply_x=np.array(print, dtype=object), apply_y=False)
    assert read_cache("a.npz", io.BytesIO(path.read_bytes())) == (["apply_x", "apply_y"], {"apply_y": False})


@pytest.mark.parametrize("write", [write_npz, write_safetensors])
def test_cache_cut_anywhere_is_a_bad_file(tmp_path, write):
    whole, name = write(tmp_path / "cache").read_bytes(), "a." + write.__name__.removeprefix("write_")
    for length in range(len(whole)):
        with pytest.raises(BadFile):
            read_cache(name, io.BytesIO(whole[:length]))


def test_header_past_the_limit_is_refused(tmp_path):
    path = write_safetensors(tmp_path / "a", note="x" * (5 << 20))
    with pytest.raises(TooLarge):
        read_cache("a.safetensors", io.BytesIO(path.read_bytes()))
