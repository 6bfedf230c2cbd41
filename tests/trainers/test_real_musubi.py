"""The real musubi-tuner, stock and under `dsindex run`."""

import json
import os

import pytest
from PIL import Image

from trainers import real

pytestmark = pytest.mark.skipif(bool(real.missing("musubi")), reason=real.missing("musubi"))

GENERAL = '[general]\nresolution = 256\nenable_bucket = true\ncaption_extension = ".txt"\nbatch_size = 3\n'
CATS = '[[datasets]]\nimage_directory = "cats"\nnum_repeats = 2\n'
DOGS = '[[datasets]]\nimage_directory = "dogs [1]"\ncache_directory = "cache/dogs"\n'
CONFIGS = {
    "caches beside the images": CATS,
    "a cache_directory": DOGS + "bucket_no_upscale = true\nresolution = [384, 320]\nbatch_size = 2\n" + CATS,
    "no buckets": CATS + "enable_bucket = false\n",
    "control images": DOGS + 'control_directory = "edges"\nno_resize_control = true\nenable_bucket = false\n',
}


@pytest.fixture(scope="module")
def stock():
    with real.started("musubi") as set_up:
        yield set_up


@pytest.fixture(scope="module")
def hooked(served):
    with real.started("musubi", "--strict", "--url", served.url) as set_up:
        yield set_up


@pytest.fixture
def data(folder):
    real.awkward_images(folder / "cats")
    real.plain_images(folder / "dogs [1]", 7, seed=1)
    real.plain_images(folder / "edges", 7, seed=2)
    return folder


@pytest.mark.parametrize("mode", CONFIGS)
def test_training_gets_the_stock_dataset_and_opens_no_file(stock, hooked, data, mode):
    (data / "data.toml").write_text(GENERAL + CONFIGS[mode])
    stock(data, config="data.toml", caching=True)
    next(data.rglob("*_te.safetensors")).unlink()
    result = hooked(data, config="data.toml")
    assert result["datasets"] == stock(data, config="data.toml")["datasets"]
    assert result["datasets"]["batches"] > 0
    assert real.files_read(result, data) == ["data.toml"]


def test_caching_lists_the_drive_itself(stock, hooked, data):
    (data / "data.toml").write_text(GENERAL + CATS)
    expected = stock(data, config="data.toml", caching=True)
    result = hooked(data, config="data.toml", caching=True)
    assert result["datasets"] == expected["datasets"]
    assert "cats" in result["read"]


@pytest.mark.parametrize("mode", CONFIGS)
def test_the_plan_has_the_trainers_buckets_and_batches(stock, data, dsindex, mode):
    def plan():
        return json.loads(dsindex("buckets", "--dataset-config", "data.toml", "--sync=exact", "--json", cwd=data))

    (data / "data.toml").write_text(GENERAL + CONFIGS[mode])
    before_caching = plan()
    stock(data, config="data.toml", caching=True)
    if mode != "control images":
        assert real.planned(before_caching) == real.trained(stock(data, config="data.toml"))
    (data / "cats/a.png").unlink()  # Its latent still trains.
    next(data.rglob("img0003_qi_te.safetensors")).unlink()
    assert real.planned(plan()) == real.trained(stock(data, config="data.toml"))


def test_the_export_trains_like_the_folder(stock, data, dsindex):
    (data / "data.toml").write_text(GENERAL + DOGS)
    (data / "export.toml").write_text(GENERAL + '[[datasets]]\nimage_jsonl_file = "e.jsonl"\ncache_directory = "e"')
    dsindex("export", "musubi", "dogs [1]", "--out", "e.jsonl", cwd=data)
    configs = "data.toml", "export.toml"
    by_folder, by_export = (stock(data, config=name, caching=True)["datasets"] for name in configs)
    assert by_export == by_folder
    assert real.trained(stock(data, config="export.toml")) == real.trained(stock(data, config="data.toml"))


@pytest.mark.parametrize("policy", [{"policy": "custom", "ratios": "1:1,16:9,3:4"}, {"policy": "optimal", "count": 4}])
def test_stock_musubi_trains_on_the_users_own_buckets(stock, data, dsindex, served, policy):
    Image.new("RGB", (390, 300)).save(data / "edges/a.png")  # the stem and size of cats/a.png
    policy = policy | {"resolution": 256}
    config = 'out/it\'s #1, "猫" = 2.toml'
    dsindex("export", "musubi", ".", "--out", config, *(f"--{k}={v}" for k, v in policy.items()), cwd=data)
    wanted = {
        row.path: [row.bucket_height // 8, row.bucket_width // 8] for row in served.client.assignments(data, policy)
    }
    stock(data, config=config, caching=True)
    found = {}
    for dataset in stock(data, config=config, load_batches=True)["datasets"]["training"]:
        for image, shape in zip(dataset["images"], dataset["latent_shapes"], strict=True):
            found[os.path.normpath(image["image_path"])] = shape[-2:]
    assert found == wanted
    assert len(set(map(tuple, found.values()))) == policy.get("count", 3)
