"""The real sd-scripts, stock and under `dsindex run`, on two copies of one dataset."""

import json
import shutil

import pytest
from PIL import Image

from trainers import real

GENERAL = "[general]\nresolution = 256\nenable_bucket = true\nmin_bucket_reso = 64\nbucket_reso_steps = 32\n"
DATASET = '[[datasets]]\nbatch_size = 3\ncaption_extension = "txt"\n'
CATS = '[[datasets.subsets]]\nimage_dir = "train/2_cats"\nnum_repeats = 2\n'
DOGS = '[[datasets.subsets]]\nimage_dir = "./train/../train//3_my_big_dogs/"\nnum_repeats = 3\n'
REG = '[[datasets.subsets]]\nimage_dir = "reg [1]"\nis_reg = true\n'
SPLIT = "validation_split = 0.3\nvalidation_seed = 5\n"
LISTED = '[[datasets]]\nbatch_size = 2\n[[datasets.subsets]]\nimage_dir = "train"\nmetadata_file = "meta.json"\n'
CONFIGS = {
    "folders": DATASET + CATS + "enable_wildcard = true\n" + DOGS + CATS,
    "regularisation": DATASET + CATS + REG,
    "more regularisation than needed": DATASET + CATS + REG + "num_repeats = 17\n",
    "validation": DATASET + SPLIT + CATS + DOGS,
    "two resolutions": DATASET + CATS + DATASET + "resolution = [384, 320]\nflip_aug = true\n" + CATS,
    "no upscale": DATASET + "bucket_no_upscale = true\n" + CATS,
    "no buckets": DATASET + "enable_bucket = false\n" + CATS,
    "cache_info": DATASET + SPLIT + "cache_info = true\n" + CATS,
    "fine-tuning": LISTED,
    "ControlNet": DATASET + SPLIT.replace("0.3", "0.0") + DOGS + 'conditioning_data_dir = "edges"\n',
}


@pytest.fixture(scope="module", params=["sd_scripts", "sd_scripts_0_11"])
def version(request):
    return pytest.skip(reason) if (reason := real.missing(request.param)) else request.param


@pytest.fixture(scope="module")
def stock(version):
    with real.started(version) as set_up:
        yield set_up


@pytest.fixture(scope="module")
def hooked(served, version):
    with real.started(version, "--strict", "--url", served.url) as set_up:
        yield set_up


@pytest.fixture
def data(folder):
    data = folder / "stock"
    real.awkward_images(data / "train/2_cats")
    real.plain_images(data / "train/3_my_big_dogs", 7, seed=1)
    real.plain_images(data / "edges", 7, seed=1)
    real.plain_images(data / "reg [1]", 5, seed=2)
    (data / "train/3_my_big_dogs/img0001.txt").unlink()
    names = ("2_cats/extended.webp", "2_cats/rotated.jpg", "3_my_big_dogs/img0000.jpg")
    metadata = {name: {"caption": name} for name in names} | {"2_cats/a.png": {"image_size": [390, 300]}}
    (data / "meta.json").write_text(json.dumps(metadata))
    return data


@pytest.fixture
def compare(stock, hooked, data):
    """Set up both copies, check that they agree, and give the hooked run's result."""
    copy = data.with_name("hooked")

    def compare(**request):
        if not copy.exists():
            shutil.copytree(data, copy, symlinks=True)
        expected, result = stock(data, **request), hooked(copy, **request)
        wanted = json.loads(json.dumps(expected["datasets"]).replace(str(data), str(copy)))
        assert result["datasets"] == wanted
        return result | {"read": real.files_read(result, copy)}

    return compare


@pytest.mark.parametrize("mode", CONFIGS)
def test_every_kind_of_dataset_is_the_stock_one_and_once_cached_opens_no_file(compare, data, mode):
    (data / "data.toml").write_text(GENERAL + CONFIGS[mode])
    assert compare(config="data.toml")["datasets"]["encoded"]
    compare(config="data.toml")  # The trainer's prefix walk may now want a neighbour's size.
    cached = compare(config="data.toml")
    assert not cached["datasets"]["encoded"]
    assert [path for path in cached["read"] if not path.endswith((".toml", ".json"))] == []


@pytest.mark.parametrize("model", ["sd", "sdxl", "flux", "sd3", "lumina", "hi", "anima"])
def test_every_caching_strategy_has_the_same_hits_and_misses(compare, data, model):
    (data / "data.toml").write_text(GENERAL + DATASET + DOGS)
    request = {"config": "data.toml", "model": model}
    first = compare(**request)["datasets"]["encoded"]
    assert compare(**request)["read"] == ["data.toml"]
    for copy in data, data.with_name("hooked"):
        (copy / first[0]).rename(copy / "train/3_my_big_dogs/img0006.npz")  # now a legacy name
    assert compare(**request)["datasets"]["encoded"]
    assert not compare(**request, t5_mask=True, skip_check=True)["datasets"]["encoded"]
    assert bool(compare(**request, t5_mask=True)["datasets"]["encoded"]) == (model in ("flux", "sd3"))


def test_train_data_dir_gives_the_stock_images_in_the_stock_order(compare):
    assert compare(train_data_dir=["train"], cache=False)["read"] == []


@pytest.mark.parametrize("mode", CONFIGS)
def test_the_plan_has_the_trainers_buckets_and_batches(stock, data, dsindex, mode):
    (data / "data.toml").write_text(GENERAL + CONFIGS[mode])
    for _before_and_after_caching in range(2):
        plan = json.loads(dsindex("buckets", "--dataset-config", "data.toml", "--sync=exact", "--json", cwd=data))
        assert real.planned(plan) == real.trained(stock(data, config="data.toml"))


def test_the_export_loads_and_keeps_every_cache(stock, data, dsindex):
    Image.new("RGBA", (256, 256), (0, 0, 0, 9)).save(data / "edges/extended.webp")
    (data / "edges/extended.txt").write_text("猫\u2028on a line")
    (data / "data.toml").write_text(GENERAL + DATASET + CATS.replace("train/2_cats", "edges"))
    (data / "export.toml").write_text(GENERAL + '[[datasets]]\n[[datasets.subsets]]\nmetadata_file = "e.jsonl"')
    by_folder = stock(data, config="data.toml")["datasets"]
    dsindex("export", "sd-scripts", "edges", "--out", "e.jsonl", cwd=data)
    by_export = stock(data, config="export.toml")["datasets"]

    def images(datasets):
        found = datasets["training"][0]["images"]
        return {data / i["absolute_path"]: (i["caption"], i["image_size"], i["bucket_reso"]) for i in found}

    assert images(by_export) == images(by_folder)
    assert images(by_export)[data / "edges/extended.webp"][1] == [255, 255]
    assert by_export["encoded"] == []
