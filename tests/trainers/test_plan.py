"""Plans on generated files. The tests of the real trainers check the same rules against their code."""

import json

import pytest
from PIL import Image

from dsindex.jobs import JobError, configs
from dsindex.jobs.plan import plan
from dsindex.trainers.base import RunOptions
from support.files import write_image

SD = "[[datasets]]\nresolution = 512\nenable_bucket = true\nbatch_size = 4\n"
CATS = '[[datasets.subsets]]\nimage_dir = "cats"\nnum_repeats = 10\n'
MUSUBI = '[[datasets]]\nimage_directory = "cats"\ncaption_extension = ".txt"\nresolution = 512\n'
MUSUBI += "enable_bucket = true\nbatch_size = 4\nnum_repeats = 3\n"


@pytest.fixture
def planned(served, folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "cats").mkdir()
    for name, size in {"1.png": (64, 64), "10.png": (256, 64), "2.png": (64, 64), "3.Png": (64, 64)}.items():
        Image.new("RGB", size).save(folder / "cats" / name)

    def planned(text):
        (folder / "data.toml").write_text(text)
        result = plan(served.client, configs.of_file("data.toml", RunOptions()), "exact")
        rows = [(b["width"], b["height"], b["samples"], b["batches"]) for b in result["datasets"][0]["buckets"]]
        return rows, " ".join(result["notes"])

    return planned


def test_repeats_fill_buckets_and_regularisation_images_match_them(planned, folder):
    assert planned(SD + CATS + CATS) == ([(512, 512, 20, 5), (1024, 256, 10, 3)], "")
    (folder / "reg").mkdir()
    for number in range(4):
        Image.new("RGB", (64, 64 if number else 256)).save(folder / f"reg/{number}.png")
    rows, _ = planned(SD + CATS + '[[datasets.subsets]]\nimage_dir = "reg"\nis_reg = true')
    assert rows == [(256, 1024, 8, 2), (512, 512, 42, 11), (1024, 256, 10, 3)]


def test_the_plan_tells_when_sd_scripts_takes_a_neighbours_size(planned, folder):
    (folder / "cats/10_0256x0064_flux.npz").touch()
    rows, notes = planned(SD + CATS)
    assert rows == [(512, 512, 10, 3), (1024, 256, 20, 5)]
    assert "cats/1.png from 10_0256x0064_flux.npz" in notes


def test_musubi_is_planned_from_captioned_images_until_there_are_latents(planned, folder):
    for stem in "1", "2":
        (folder / f"cats/{stem}.txt").write_text("a cat")
    rows, notes = planned(MUSUBI)
    assert (rows, "no .txt caption" in notes) == ([(512, 512, 6, 2)], True)
    for name in "gone_0064x0256_qi", "gone_qi_te", "1_0064x0064_qi":
        (folder / f"cats/{name}.safetensors").write_bytes((2).to_bytes(8, "little") + b"{}")
    rows, notes = planned(MUSUBI)
    assert (rows, "Run its caching scripts" in notes) == ([(256, 1024, 3, 1)], True)


def test_what_would_stop_the_trainer_is_named(planned, folder):
    with pytest.raises(JobError, match=f"nothing to train on.*dogs.*{folder.name}"):
        planned(SD + CATS.replace("cats", "dogs"))
    (folder / "list.jsonl").write_text('{"image_path": "1.png"}\n\n')
    with pytest.raises(JobError, match=r"list\.jsonl: Line 2 is blank"):
        planned(SD + CATS + 'metadata_file = "list.jsonl"')
    (folder / "cats/2.png").write_text("not an image")
    with pytest.raises(JobError, match=r"would stop at cats/2\.png"):
        planned(SD + CATS)


def test_the_command_prints_the_steps_and_takes_the_trainers_flags(planned, folder, dsindex):
    planned(SD + CATS)
    assert "8 steps per epoch" in dsindex("buckets", "--dataset-config", "data.toml", cwd=folder)
    (folder / "bare.toml").write_text("[[datasets]]\n" + CATS)
    flags = "--dataset-config=bare.toml", "--resolution=512", "--batch-size=7", "--json"
    assert json.loads(dsindex("buckets", *flags, cwd=folder))["steps_per_epoch"] == 5


def test_repeats_in_folder_names_are_planned_or_pointed_out(folder, dsindex):
    for name in [*(f"10_cat/{number}.png" for number in range(10)), *(f"2_dog/{number}.png" for number in range(10))]:
        write_image(folder / "train" / name, 512, 512)
    plain = json.loads(dsindex("buckets", "train", "--policy=sd-scripts", "--batch-size=4", "--json", cwd=folder))
    assert (plain["images"], plain["train_data_dir"]) == (20, {"samples": 120, "steps_per_epoch": 30})
    assert "--train_data_dir has 120 samples" in " ".join(dsindex("buckets", "train", cwd=folder).split())
    (folder / "run.toml").write_text('[data]\ntrain_data_dir = "train"\nresolution = "512,512"\ntrain_batch_size = 4')
    for flags in ["--config-file=run.toml"], ["--train-data-dir=train", "--resolution=512", "--batch-size=4"]:
        assert json.loads(dsindex("buckets", *flags, "--json", cwd=folder))["steps_per_epoch"] == 30


def test_a_newer_trainers_key_is_followed_or_named(planned):
    assert planned(SD + "skip_image_resolution = 64\n" + CATS)[0] == [(1024, 256, 10, 3)]
    assert "doesn't know `loss_weighting`" in planned(SD + CATS + "loss_weighting = 0.5")[1]
