import json
import re
import tomllib

import pytest

from dsindex.jobs import configs
from dsindex.trainers.base import RunOptions, Subset
from dsindex.trainers.config_file import BadConfig

SD = """
[general]
enable_bucket = true
caption_extension = "txt"
num_repeats = 2

[[datasets]]
resolution = [768, 512]
batch_size = 4
bucket_reso_steps = 32

  [[datasets.subsets]]
  image_dir = "猫"
  num_repeats = 10

  [[datasets.subsets]]
  image_dir = "reg"
  is_reg = true
  caption_extension = ".caption"
"""
MUSUBI = """
[general]
batch_size = 2
bucket_no_upscale = true

[[datasets]]
image_directory = "cats"
caption_extension = ".txt"
"""


@pytest.fixture
def set_up(tmp_path):
    def set_up(text, name="data.toml", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return configs.of_file(str(tmp_path / name), RunOptions(**options)).dry_runs(None)[0]

    return set_up


def essentials(setup):
    (dataset,) = setup.datasets
    subsets = [subset._replace(settings={}) for subset in dataset.subsets]
    return dataset.policy, dataset.batch_size, subsets, dataset.cache_dir


def test_sd_scripts_values_fall_back_from_subset_to_dataset_to_general_to_default(set_up):
    policy = {"policy": "sd-scripts", "resolution": "768x512", "enable_bucket": True, "no_upscale": False}
    policy |= {"step": 32, "min_side": 256, "max_side": 1024}
    subsets = [Subset("猫", None, ".txt", 10), Subset("reg", None, ".caption", 2)]
    assert essentials(set_up(SD)) == (policy, 4, subsets, None)


def test_musubi_has_its_own_defaults_and_caches_beside_the_images(set_up):
    policy = {"policy": "musubi", "resolution": "960x544", "enable_bucket": False, "no_upscale": False}
    assert essentials(set_up(MUSUBI)) == (policy, 2, [Subset("cats", None, ".txt", 1)], "cats")


def test_the_command_line_fills_only_what_the_file_leaves_out(set_up):
    (dataset,) = set_up(SD.replace("batch_size = 4", ""), batch_size=8, policy={"resolution": 64}).datasets
    assert (dataset.batch_size, dataset.policy["resolution"]) == (8, "768x512")


def test_json_and_files_saved_on_windows_read_the_same(set_up):
    assert set_up(json.dumps(tomllib.loads(SD)), "data.JSON").datasets == set_up(SD).datasets
    marked = set_up("\ufeff" + SD.replace("\n", "\r\n"))
    assert (marked.datasets, [each.kind for each in marked.problems]) == (set_up(SD).datasets, ["byte_order_mark"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[general]", r"no \[\[datasets\]\]"),
        ("", "It is empty"),
        (SD.encode("utf-16"), "not UTF-8"),
        (SD.replace("猫", r"C:\Users\cats"), "line 13.*single quotes"),
        (SD.replace("= 4", "=\u200b4"), r"batch_size =<U\+200B>4"),
        (SD.replace("batch_size", "batchsize"), "Did you mean `batch_size`"),
        (SD.replace("[general]", "[General]"), "Did you mean `general`"),
        (SD + "batch_size = 2", "doesn't take `batch_size` in subset 2 of dataset 1"),
        (SD.replace("= 4", '= "4"'), 'batch_size = "4" in dataset 1 should be a whole number'),
        (SD.replace("= 4", "= 0"), "1 or more"),
        (SD.replace("[768, 512]", '"768,512"'), r"1024 or \[1024, 768\]"),
        (SD.replace("resolution = [768, 512]", ""), "no resolution"),
        (SD + 'metadata_file = "a.json"', "mixes subsets"),
        (MUSUBI.replace("[[datasets]]", "[datasets]"), "double brackets"),
        (MUSUBI.replace("image_directory", "image_jsonl_file"), "needs a cache_directory"),
        (MUSUBI + '[[datasets]]\nimage_directory = "cats"', "share a cache folder"),
    ],
)
def test_a_file_that_the_trainer_rejects_gets_a_message_with_the_cause(set_up, text, cause):
    try:
        messages = [f"{each.path}: {each.message}" for each in set_up(text).problems if each.severity == "error"]
    except BadConfig as error:
        messages = [str(error)]
    assert re.search(f"data.toml: .*{cause}", "\n".join(messages))
