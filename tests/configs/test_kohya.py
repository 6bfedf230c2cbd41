"""What sd-scripts, its GUI and musubi-tuner get beyond their verdicts."""

import json

import pytest
import toml

from support.files import write, write_image, write_safetensors
from support.videos import write_video

from .datasets import age, captioned, paint

SAVED = {
    "LoRA_type": "Standard", "train_data_dir": "train", "reg_data_dir": "", "dataset_config": "", "sdxl": True,
    "max_resolution": "256,256", "enable_bucket": True, "bucket_reso_steps": 64.0, "min_bucket_reso": "128",
    "caption_extension": ".txt", "train_batch_size": 4, "max_token_length": "150", "caption_dropout_rate": 0,
}  # fmt: skip


def musubi(folder, **keys):
    dataset = {"resolution": 64, "caption_extension": ".txt", "cache_directory": "cache", **keys}
    return write(folder / "data.toml", toml.dumps({"datasets": [dataset]})).name


def test_the_json_that_kohya_ss_saves_is_read(answer, checked, folder):
    captioned(folder / "train/10_cat", "a.png", "b.png")
    write(folder / "saved.json", json.dumps(SAVED))
    assert checked("saved.json") == {}
    assert answer("buckets", "saved.json")["steps_per_epoch"] == 5
    write(folder / "train/10_cat/a.txt", "word " * 151)
    assert list(checked("saved.json")) == [("a.txt", "long_caption", "warning")]
    write(folder / "saved.json", json.dumps(SAVED | {"train_data_dir": ""}))
    assert "train_data_dir" in checked("saved.json")["saved.json", "bad_dataset_file", "error"]


def test_a_folder_of_images_in_place_of_its_parent_is_laid_on_the_right_flag(answer, folder):
    captioned(folder / "train/10_cat", "a.png")
    captioned(folder / "reg/1_cat", "a.png")
    write(folder / "saved.json", json.dumps(SAVED | {"reg_data_dir": "reg/1_cat"}))
    (problem,) = answer("check", "saved.json")["problems"]
    assert problem["message"].startswith("--reg_data_dir skips")
    assert problem["remedy"] == f"Give the parent of this folder, {folder / 'reg'}."


@pytest.mark.parametrize(
    ("words", "model", "is_cut"), [(320, "sdxl", True), (225, "sdxl", False), (320, "flux", False)]
)
def test_a_caption_is_long_only_where_its_words_alone_prove_it(checked, folder, words, model, is_cut):
    captioned(folder / "train/1_cat", "a.png")
    write(folder / "train/1_cat/a.txt", "a " * words)
    found = checked("--train-data-dir=train", "--resolution=256", "--caption-extension=.txt", "--model", model)
    assert (("a.txt", "long_caption", "warning") in found) == is_cut


def test_an_edited_control_makes_musubis_latent_stale(cleaned, folder):
    captioned(folder / "cats", "a.png", "b.png", size=(64, 64))
    for stem in "ab":
        write_image(folder / f"controls/{stem}.png", 64, 64)
        write_safetensors(folder / f"cache/{stem}_0064x0064_fk.safetensors", ["latents_1x8x8_float32"])
    age(folder)
    paint(folder / "controls/a.png", 9)
    assert list(cleaned(musubi(folder, image_directory="cats", control_directory="controls"))) == [
        "cache/a_0064x0064_fk.safetensors"
    ]


@pytest.mark.parametrize(("cached_by", "other"), [("0.3.5", "0.3.4"), ("0.3.4", "0.3.5")])
def test_with_no_version_of_musubi_given_the_video_latents_of_either_are_good(checked, folder, cached_by, other):
    for stem, size, bucket in ("square", (64, 64), (64, 64)), ("wide", (128, 32), (128, 32)):
        write_video(folder / f"clips/{stem}.mp4", 9, *size)
        width, height = bucket if cached_by == "0.3.4" else (64, 64)
        keys = [f"latents_3x{height // 8}x{width // 8}_float32"]
        write_safetensors(folder / f"cache/{stem}_00000-009_{width:04}x{height:04}_wan.safetensors", keys)
        write_safetensors(folder / f"cache/{stem}_wan_te.safetensors")

    def kinds(*options):
        return {
            key[1:]
            for key in checked(musubi(folder, video_directory="clips", target_frames=[9], batch_size=2), *options)
        }

    assert kinds() == kinds("--trainer-version", cached_by)
    assert kinds() == ({("mixed_shapes", "error"), ("unfit_cache", "error")} if cached_by == "0.3.4" else set())
    assert ("stale_cache", "warning") in kinds("--trainer-version", other)


def test_from_0_3_5_a_listed_video_may_lie_beside_its_list(checked, folder):
    write_video(folder / "set/a.mp4", 9, caption=None)
    write_video(folder / "set/control.mp4", 9, caption=None)
    write(
        folder / "set/list.jsonl",
        json.dumps({"video_path": "a.mp4", "control_path": "control.mp4", "caption": "x"}) + "\n\n",
    )
    config = musubi(folder, video_jsonl_file="set/list.jsonl")
    assert checked(config) == {}
    assert ("a.mp4", "unreadable_video", "error") in checked(config, "--trainer-version=0.3.4")


def test_images_under_video_directory_are_laid_on_the_key(answer, folder):
    captioned(folder / "cats", "a.png")
    (problem,) = answer("check", musubi(folder, video_directory="cats"))["problems"]
    assert (problem["severity"], problem["remedy"]) == ("error", "Write image_directory instead.")


def test_sizes_says_that_a_root_is_a_folder(served):
    assert "a folder" in served.run("sizes", served.dir).stderr
