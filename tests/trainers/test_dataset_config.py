import json
import tomllib

import pytest

from dsindex.jobs import JobError
from dsindex.jobs.dataset_config import read_dataset_config
from dsindex.trainers.base import Dataset, Subset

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
def read(tmp_path):
    def read(text, name="data.toml", command_line=None):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_dataset_config(tmp_path / name, command_line)

    return read


def test_sd_scripts_values_fall_back_from_subset_to_dataset_to_general_to_default(read):
    policy = {"policy": "sd-scripts", "resolution": "768x512", "enable_bucket": True, "no_upscale": False}
    policy |= {"step": 32, "min_side": 256, "max_side": 1024}
    subsets = (Subset("猫", None, ".txt", 10), Subset("reg", None, ".caption", 2, is_reg=True))
    assert read(SD) == [Dataset("sd-scripts", policy, 4, subsets)]


def test_musubi_has_its_own_defaults_and_caches_beside_the_images(read):
    policy = {"policy": "musubi", "resolution": "960x544", "enable_bucket": False, "no_upscale": False}
    assert read(MUSUBI) == [Dataset("musubi", policy, 2, (Subset("cats", None, ".txt", 1, by_line=True),), "cats")]


def test_the_command_line_fills_only_what_the_file_leaves_out(read):
    (dataset,) = read(SD.replace("batch_size = 4", ""), command_line={"batch_size": 8, "resolution": 64})
    assert (dataset.batch_size, dataset.policy["resolution"]) == (8, "768x512")


def test_json_and_files_saved_on_windows_read_the_same(read):
    assert read(json.dumps(tomllib.loads(SD)), "data.JSON") == read(SD)
    assert read("\ufeff" + SD.replace("\n", "\r\n")) == read(SD)


def test_a_newer_trainers_key_is_passed_over(read):
    assert read(SD + "loss_weighting = 0.5") == read(SD)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", r"no \[\[datasets\]\]"),
        (SD.encode("utf-16"), "not UTF-8"),
        (SD.replace("猫", r"C:\Users\cats"), "line 13.*single quotes"),
        (SD.replace("= 4", "=\xa04"), r"batch_size =<U\+00A0>4"),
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
def test_a_file_that_the_trainer_rejects_gets_a_message_with_the_cause(read, text, cause):
    with pytest.raises(JobError, match=f"data.toml: .*{cause}"):
        read(text)
