"""What `check` says with a dataset file. `tests/verdicts` compares its exit status with the real trainers."""

import json
import re

import pytest
from PIL import Image

from support.files import write, write_image, write_npz, write_safetensors
from support.videos import write_video

GENERAL = '[general]\nresolution = 512\nenable_bucket = true\ncaption_extension = ".txt"\n[[datasets]]\n'
SD = GENERAL + '[[datasets.subsets]]\nimage_dir = "cats"\n'
MUSUBI = GENERAL + 'image_directory = "cats"\n'
LISTED = GENERAL + 'image_jsonl_file = "list.jsonl"\ncache_directory = "cache"\n'
ERROR, WARNING = "error", "warning"


@pytest.fixture
def check(checked, folder):
    """check(text, *options), on one sound image with its caption."""
    write_image(folder / "cats/a.png", 512, 512)
    write(folder / "cats/a.txt", "a cat")

    def check(text, *options):
        write(folder / "data.toml", text)
        return checked("--dataset-config", "data.toml", *options)

    return check


def only(problems, name, kind, severity):
    assert list(problems) == [(name, kind, severity)]
    return problems[name, kind, severity]


def of_kind(problems, kind):
    return sorted((name, severity) for name, each, severity in problems if each == kind)


def test_a_sound_dataset_has_no_problems(check):
    assert check(SD) == check(MUSUBI) == {}


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (SD + "repeats = 10", [], "`repeats`.*`num_repeats`"),
        (SD + "learning_rate = 0.1", [], "`learning_rate`"),
        (SD + 'metadata_file = "list.json"\ncaption_extension = ".txt"', [], "`caption_extension`.*metadata_file"),
        (SD.replace("enable_", "bucket_reso_steps = 8\nenable_"), ["--model=sdxl"], "multiple of 32"),
        (SD.replace("enable_", "max_bucket_reso = 256\nenable_"), [], "max_bucket_reso"),
        (SD, ["--architecture=qi"], "dataset of sd-scripts, but qi is a model of musubi-tuner"),
        (MUSUBI.replace('caption_extension = ".txt"', ""), [], "no caption_extension"),
    ],
)
def test_a_file_that_the_trainer_rejects_is_an_error_in_the_trainers_words(check, text, options, cause):
    messages = [message for (*_, severity), message in check(text, *options).items() if severity == ERROR]
    assert any(re.search(cause, message) for message in messages), messages


def test_a_newer_trainer_may_know_a_key_that_is_then_named_as_not_checked(check):
    assert "`loss_weighting`" in only(check(SD + "loss_weighting = 2"), "data.toml", "unknown_key", ERROR)
    newer = check(SD + "loss_weighting = 2", "--trainer-version=0.12")
    assert "`loss_weighting`" in only(newer, "data.toml", "not_checked", WARNING)


def test_after_a_byte_order_mark_the_rest_is_checked(check, folder):
    write(folder / "cats/a.txt", "")
    assert list(check("\ufeff" + SD)) == [("data.toml", "byte_order_mark", ERROR), ("a.txt", "empty_caption", ERROR)]


def test_a_list_limits_the_check_to_its_images_and_a_faulty_line_is_named(check, folder):
    write(folder / "cats/unlisted.png", b"")
    records = [{"image_path": "cats/a.png", "text": "hi"}, {"image_path": "cats/gone.png", "caption": "hi"}]
    write(folder / "list.jsonl", "\n".join(map(json.dumps, records)))
    problems = check(LISTED, "--deep")
    assert problems.pop(("list.jsonl", "bad_list_file", ERROR)) == "Line 1 has no `caption`."
    only(problems, "gone.png", "unreadable_image", ERROR)


def test_a_missing_mask_or_control_is_named_by_its_image(check, folder):
    write_image(folder / "cats/b.png", 512, 512)
    write(folder / "cats/b.txt", "a cat")
    write_image(folder / "masks/a.png", 512, 512)
    for text in SD + 'conditioning_data_dir = "masks"', MUSUBI + 'control_directory = "masks"':
        only(check(text), "b.png", "missing_control", ERROR)


def test_a_short_videos_text_cache_is_no_orphan_and_an_empty_video_is_an_error(check, folder):
    videos = GENERAL + 'video_directory = "clips"\ntarget_frames = [5]\n'
    write_video(folder / "clips/long.mp4", 9)
    write_video(folder / "clips/short.mp4", 3)
    write_safetensors(folder / "clips/short_wan_te.safetensors", ["t5"], caption1="a clip")
    assert of_kind(check(videos, "--model=wan"), "orphan_cache") == []
    write(folder / "clips/short.mp4", b"")
    assert of_kind(check(videos), "unreadable_video") == [("short.mp4", ERROR)]


def test_the_parent_of_the_images_folder_is_a_warning_until_nothing_is_left(check, folder):
    write_image(folder / "all/dogs/a.png", 512, 512)
    both = check(SD + '[[datasets.subsets]]\nimage_dir = "all"')
    assert set(both) == {("dogs", "skipped_folder", WARNING), ("all", "empty_dataset", WARNING)}
    assert of_kind(check(SD.replace("cats", "all")), "empty_dataset") == [("all", ERROR)]


def test_a_folder_that_train_data_dir_skips_is_named(checked, folder):
    for name in "10 slate", "10_tile", "5_brick":
        write_image(folder / "train" / name / "a.png", 512, 512)
        write(folder / "train" / name / "a.txt", "a wall")
    layout = "--train-data-dir=train", "--caption-extension=.txt"
    for options in ("train", "--policy=sd-scripts"), layout:
        only(checked(*options, "--resolution=512"), "10 slate", "skipped_folder", WARNING)


def test_a_config_file_leads_to_the_dataset_that_it_names(check, checked, folder):
    check(SD + "color_aug = true")
    run = '[model]\nlearning_rate = 0.1\n[data]\ndataset_config = "data.toml"\n'
    write(folder / "run.toml", run)
    assert checked("--dataset-config", "run.toml") == {}
    write(folder / "run.toml", run + "cache_latents = true")
    assert "color_aug" in only(checked("--config-file", "run.toml"), "cats", "bad_setting", ERROR)


def cache(folder, stem, cells):
    write_safetensors(folder / f"{stem}_0512x0512_wan.safetensors", [f"latents_1x{cells}x{cells}_float32"])
    write_safetensors(folder / f"{stem}_wan_te.safetensors", ["t5"], caption1="a cat")


def test_a_latent_that_the_list_omits_leaks_in(check, folder):
    write(folder / "list.jsonl", json.dumps({"image_path": "cats/a.png", "caption": "a cat"}))
    for stem in "ab":
        cache(folder / "cache", stem, 64)
    assert "trains on it" in check(LISTED)["b_0512x0512_wan.safetensors", "orphan_cache", WARNING]


def test_a_cache_folder_with_brackets_is_an_error(check, folder):
    cache(folder / "[set 1]", "a", 64)
    assert "[ ]" in only(check(MUSUBI + 'cache_directory = "[set 1]"'), "[set 1]", "empty_dataset", ERROR)


def test_latents_of_two_resolutions_are_an_error_where_they_share_a_batch(check, folder):
    write_image(folder / "cats/b.png", 512, 512)
    write(folder / "cats/b.txt", "a cat")
    cache(folder / "cats", "a", 16)
    cache(folder / "cats", "b", 64)
    for batch_size, severity in (2, ERROR), (1, WARNING):
        problems = check(MUSUBI + f"batch_size = {batch_size}")
        assert "made at 128x128" in only(problems, "a_0512x0512_wan.safetensors", "unfit_cache", severity)


def test_a_cache_folder_outside_the_roots_is_read_directly(check, served, folder, tmp_path):
    cache(tmp_path, "a", 64)
    only(check(MUSUBI + f'cache_directory = "{tmp_path}"'), tmp_path.name, "not_checked", WARNING)
    assert "1 step per epoch" in served.run("buckets", "--dataset-config", "data.toml", cwd=folder).stdout


@pytest.mark.parametrize("caption", ["\na cat", "Here is the caption:\n\nA cat."])
def test_a_caption_whose_first_line_is_not_all_is_named_unless_wildcards_are_on(check, folder, caption):
    write(folder / "cats/a.txt", caption)
    only(check(SD), "a.txt", "caption_lines", WARNING)
    assert check(SD + "enable_wildcard = true") == check(MUSUBI) == {}


def test_the_default_extension_of_sd_scripts_finds_no_caption(check):
    problems = check(SD.replace('caption_extension = ".txt"', ""))
    assert only(problems, "cats", "missing_caption", WARNING) == "No image in this folder has a .caption caption."


@pytest.mark.parametrize(
    ("mode", "size", "kind", "severity"),
    [
        ("1", (14000, 14000), "too_many_pixels", ERROR),
        ("I;16", (512, 512), "deep_grey", WARNING),
        ("RGBA", (512, 512), "transparency", WARNING),
        ("RGB", (100, 100), "tiny_image", WARNING),
    ],
)
def test_pixels_that_stop_or_spoil_a_run_are_named(check, checked, folder, mode, size, kind, severity):
    Image.new(mode, size).save(folder / "cats/a.png")
    for problems in check(SD), check(MUSUBI), checked("cats", "--resolution=512"):
        only(problems, "a.png", kind, severity)


def test_transparency_is_fine_with_an_alpha_mask_or_where_every_pixel_is_opaque(check, folder):
    Image.new("RGBA", (512, 512)).save(folder / "cats/a.png")
    assert check(SD + "alpha_mask = true") == {}
    only(check(SD, "--deep"), "a.png", "transparency", WARNING)
    Image.new("RGBA", (512, 512), "red").save(folder / "cats/a.png")
    assert check(SD, "--deep") == {}


def test_without_buckets_another_size_needs_cached_latents(check, folder):
    write_image(folder / "cats/a.png", 1024, 768)
    text = SD.replace("true", "false")
    only(check(text), "a.png", "not_at_resolution", ERROR)
    assert check(text, "--cache-latents") == {}


def test_a_broken_image_is_only_a_warning_while_its_latent_stands_in(check, folder):
    write(folder / "cats/a.png", b"")
    write_npz(folder / "cats/a_0512x0512_flux.npz", latents_64x64=[0])
    only(check(SD), "a.png", "unreadable_image", WARNING)
    only(check(SD, "--no-cache-latents"), "a.png", "unreadable_image", ERROR)


def test_a_caption_with_no_image_and_ignored_files_are_told_of(check, served, folder):
    write(folder / "cats/gone.txt", "a dog")
    write(folder / "cats/Thumbs.db", "")
    only(check(SD), "gone.txt", "orphan_caption", WARNING)
    assert "1 name was passed over" in served.run("check", "cats", cwd=folder).stderr


def test_images_that_drop_last_never_trains_are_named(checked, folder):
    for name, size in {"a": (512, 512), "b": (512, 512), "wide": (1024, 256)}.items():
        write_image(folder / f"{name}.png", *size)
        write(folder / f"{name}.txt", "a cat")
    only(checked(".", "--resolution=512", "--batch-size=2", "--drop-last"), "wide.png", "never_batched", WARNING)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[\n{"image_path": "cats/a.png"}\n]', "one JSON array"),
        ('{"image_path": "cats/e\u0301.png", "caption": "a"}', "Unicode form"),
    ],
)
def test_a_list_as_other_tools_save_it_gets_the_cause(check, folder, text, cause):
    write_image(folder / "cats/\xe9.png", 512, 512)
    write(folder / "list.jsonl", text)
    assert cause in next(iter(check(LISTED).values()))


def test_a_faulty_flag_in_a_config_file_is_named_as_it_was_typed(check):
    problems = check('train_data_dir = "."\nresolution = "512"\ntrain_batch_size = "2"')
    assert problems["data.toml", "bad_setting", ERROR].startswith('train_batch_size = "2"')
