"""Which folders the user's own daemon takes on."""

import sys
from pathlib import Path

import pytest

from configs.datasets import ai_toolkit, captioned, diffusion_pipe, onetrainer
from dsindex.trainers.commands import folders_in
from support.files import write, write_image
from trainers import real

TRAIN = [sys.executable, Path(__file__).parents[1] / "trainers/standin/train.py"]
FILES = {
    "sd.toml": '\ufeff[[datasets]]\r\n[[datasets.subsets]]\r\nimage_dir = "a"\r\n'
    '[[datasets.subsets]]\r\nimage_dir = "b"',
    "musubi.json": '{"datasets": [{"video_directory": "v", "cache_directory": "c", "control_directory": "k"}]}',
    "flat.toml": 'train_data_dir = "t"\nreg_data_dir = ""\noutput_dir = "out"',
    "nested.toml": '[dataset_arguments]\ndataset_config = "sd.toml"\ntrain_data_dir = "t"',
    "broken.toml": "image_dir = ",
    "accelerate.yaml": "num_processes: 2",
}


@pytest.mark.parametrize(
    ("flags", "folders"),
    [
        ("--dataset_config sd.toml", "a b"),
        ("--dataset_config=musubi.json", "v c k"),
        ("--train_data_dir t --reg_data_dir=r --output_dir out", "t r"),
        ("--config_file accelerate.yaml train.py --config_file flat", "t"),
        ("--config_file flat.toml --train_data_dir typed", "typed"),
        ("--config_file nested.toml", "a b"),
        ("--dataset_config broken.toml", ""),
        ("--dataset_config missing.toml --train_data_dir", ""),
    ],
)
def test_a_command_names_the_folders_that_its_trainer_would_use(flags, folders, tmp_path, monkeypatch):
    for name, text in FILES.items():
        write(tmp_path / name, text)
    monkeypatch.chdir(tmp_path)
    assert folders_in(["accelerate", "launch", *flags.split()]) == folders.split()


def test_the_very_first_run_is_answered_and_a_folder_that_is_only_looked_at_is_not_taken(user, data, tmp_path):
    real.plain_images(data / "1_cats", 2)
    looked_at = write_image(tmp_path / "private/a.png", 8, 8)
    look = sys.executable, "-c", "import os, sys; os.stat(sys.argv[1])", looked_at
    assert "dsindex run --root DIR" in user.run("run", "--", *look).stderr
    result = user.run("run", "--strict", "--", *TRAIN, "sd", "--train_data_dir", "data", cwd=tmp_path)
    assert (result.returncode, "2 image sizes, 2 captions" in result.stderr) == (0, True), result.stderr
    assert user.run("run", "--", *look).returncode == 0
    assert user.roots() == [str(data)]
    mistyped = user.run("run", "--root", tmp_path / "typo", "--", *look)
    assert (mistyped.returncode, "typo is not a folder" in mistyped.stderr) == (0, True)


def test_a_dataset_file_brings_its_cache_folder_once_that_exists(user, data, tmp_path):
    real.plain_images(data / "images", 2)
    config = '[[datasets]]\nimage_directory = "images"\ncache_directory = "cache"\ncaption_extension = ".txt"'
    write(data / "set.toml", config)
    assert user.json("buckets", "--dataset-config", "set.toml", cwd=data)["steps_per_epoch"] == 2
    (data / "cache").mkdir()
    assert user.json("check", "--dataset-config", "set.toml", cwd=data)["errors"] == 0
    assert user.roots() == [str(data / "cache"), str(data / "images")]


@pytest.mark.parametrize(
    ("files", "words"),
    [(ai_toolkit, ["{}"]), (onetrainer, ["--config-path", "{}"]), (diffusion_pipe, ["--deepspeed", "--config", "{}"])],
)
def test_the_other_trainers_need_no_root_either(user, tmp_path, files, words):
    captioned(tmp_path / "cats", "a.png")
    words = [word.format(files(tmp_path)) for word in words]
    trainer = sys.executable, "-c", "import os; os.path.getsize('cats/a.png')"
    result = user.run("run", "--strict", "--", *trainer, *words, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert user.roots() == [str(tmp_path / "cats")]
