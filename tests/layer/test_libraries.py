"""Pillow, imagesize, NumPy and safetensors."""

import os

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from layer.programs import run, same
from trainers import real


def test_sizes_keys_flags_and_metadata_open_no_file(polled, cats):
    source = """
        import imagesize, numpy, safetensors
        from PIL import Image, ImageFile
        for path in sorted(glob.glob("*.*g") + glob.glob("*.webp")):
            with Image.open(path) as image:
                show(image.size, image.width, image.height, image.format, image.__class__)
                show(isinstance(image, ImageFile.ImageFile), imagesize.get(path), imagesize.get(pathlib.Path(path)))
            Image.open(pathlib.Path(path)).close()
        for number in range(3):
            with numpy.load(f"{number}.npz") as cache:
                show(cache.files, list(cache), list(cache.keys()), len(cache), "latents" in cache, "none" in cache)
                show(cache["apply_mask"], isinstance(cache, numpy.lib.npyio.NpzFile))
            with safetensors.safe_open(f"{number}.safetensors", framework="np") as cache:
                show(cache.keys(), cache.metadata(), isinstance(cache, safetensors.safe_open))
    """
    result = same(source, cats, polled.url)
    assert (result.index, result.drive) == ({"size": 12, "cache": 6}, {} if os.name == "nt" else {"listing": 2})
    assert run(f"{source}\n        show(opened)", cats, polled.url).shown[-1] == [[]]


@pytest.mark.parametrize(
    "use",
    [
        "image.mode, image.info, image.filename",
        "numpy.asarray(image).sum()",
        "ImageOps.exif_transpose(image).size",
        "image.thumbnail((9, 9)), image.size",
        "image.draft('RGB', (5, 5)), image.size",
        "pickle.loads(pickle.dumps(image)).tobytes()[:9], type(image)",
        "image == Image.open(path), repr(image)[:-16]",
        "Image.new('RGB', (5, 5)).paste(image), copy.copy(image).size",
        "setattr(image, 'format', None), image.format",
        "image.verify()",
        "image.close(), image.mode, attempt(image.load)",
        "image.__exit__(None, None, None), image.size, attempt(image.getbbox)",
    ],
)
def test_anything_else_about_an_image_is_the_real_thing(polled, tmp_path, use):
    real.awkward_images(folder := polled.dir / tmp_path.name)
    source = f"""
        import copy, imagesize, numpy, pickle
        from PIL import Image, ImageOps
        for path in sorted(name for name in os.listdir() if not name.endswith("txt")):
            image = Image.open(path)
            show(path, imagesize.get(path), image.size, attempt(lambda: ({use})))
    """
    result, stock = run(source, folder, polled.url), run(source, folder)
    assert len(stock.shown) > 20 and result.shown == stock.shown
    assert result.index["size"] > 30


def test_anything_else_about_a_cache_is_the_real_thing(polled, cats):
    save_file({"a": np.zeros(1)}, cats / "3.safetensors", {})
    source = """
        import numpy, pickle, safetensors.numpy
        from collections.abc import Mapping
        uses = [dict, repr, pickle.dumps, lambda c: c.f.latents, lambda c: c.get("none"), lambda c: c["none"]]
        uses += [lambda c: "latents.npy" in c, lambda c: isinstance(c, Mapping), lambda c: (c.close(), c["apply_mask"])]
        for use in uses:
            show(attempt(use, numpy.load("1.npz", allow_pickle=True)))
        show(safetensors.numpy.load_file("1.safetensors"), safetensors.safe_open("3.safetensors", "np").metadata())
        show(attempt(safetensors.safe_open, "1.safetensors", "none"), attempt(numpy.load, "1.safetensors"))
        with safetensors.safe_open(filename="1.safetensors", framework="np") as cache:
            show(cache.get_slice("a").get_shape())
        show(attempt(cache.keys), safetensors.safe_open | None)
    """
    assert same(source, cats, polled.url).index["cache"] == 10


def test_a_bad_file_fails_where_it_would_have(polled, cats):
    for name in "0.png", "1.jpg", "2.webp", "0.npz", "0.safetensors":
        content = (cats / name).read_bytes()
        for label, bad in {"empty": b"", "head": content[:34], "cut": content[:-9], "long": content + b"x"}.items():
            (cats / f"{label}-{name}").write_bytes(bad)
    Image.new("1", (900, 900)).save(cats / "bomb.png")
    source = """
        import imagesize, numpy, safetensors, warnings
        from PIL import Image, ImageOps
        Image.MAX_IMAGE_PIXELS = 1000
        for path in sorted(os.listdir()):
            show(path, attempt(lambda: Image.open(path).size), attempt(imagesize.get, path))
            show(attempt(lambda: ImageOps.exif_transpose(Image.open(path)).size))
            show(attempt(lambda: numpy.load(path).files), attempt(lambda: safetensors.safe_open(path, "np").keys()))
    """
    result = same(source, cats, polled.url)
    assert result.index["size"] and result.drive["size"] and result.drive["cache"]


@pytest.mark.parametrize(
    "change",
    [
        "for name in names: os.remove(name)",
        "for name in names: os.replace('new-' + name, name)",
        "subprocess.run(['rm', *names])",
        "os.chdir('..')",
        "os.rename('../cats', '../dogs')",
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="there it keeps its name instead")
def test_an_open_file_outlives_its_name(polled, cats, change):
    names = ["0.png", "0.txt", "0.npz", "0.safetensors"]
    for name in names:
        (cats / f"new-{name}").write_text("other")
    source = f"""
        import numpy, safetensors
        from PIL import Image
        names = {names}
        files = Image.open("0.png"), open("0.txt"), numpy.load("0.npz"), safetensors.safe_open("0.safetensors", "np")
        {change}
        show(files[0].convert("L").size, files[1].read(), files[2]["latents"].size, files[3].get_tensor("a").size)
    """
    result = run(source, cats, polled.url)
    assert (result.shown, result.index.total()) == ([[[30, 20], "caption 0", 1, 2]], 4), result.stderr


def test_hugging_faces_imagefolder_builds_the_stock_dataset(polled, tmp_path):
    pytest.importorskip("datasets")
    for number in range(3):
        real.plain_images(polled.dir / tmp_path.name / f"class {number}", 4, seed=number)
    source = """
        import datasets, tempfile
        with tempfile.TemporaryDirectory() as cache:
            dataset = datasets.load_dataset("imagefolder", data_dir=os.getcwd(), cache_dir=cache, split="train")
            show(dataset._fingerprint, dataset.features["label"].names)
            show([(row["image"].size, row["image"].filename, row["label"]) for row in dataset])
    """
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": os.fspath(tmp_path)}
    result = same(source, polled.dir / tmp_path.name, polled.url, env=offline)
    assert len(result.shown[1][0]) == 12
    assert result.index["stat"] > 20 * result.drive["stat"] and result.index["size"] == 12
