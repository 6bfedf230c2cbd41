"""SimpleTuner: its messages, plan, caches and command. The last tests need the real one: see docs/contributing.md."""

import gzip
import hashlib
import json
import os
import random
import re
import subprocess
import sys
from contextlib import chdir

import pytest

from dsindex.buckets import Params
from dsindex.model import Size
from dsindex.trainers import registry
from dsindex.trainers.commands import folders_in
from support.files import write, write_image
from support.videos import write_video
from trainers import real

from .datasets import age, captioned, paint

MAIN, LIST = "config/config.json", "config/multidatabackend.json"
OPTIONS = {
    "model_family": "flux", "model_type": "lora", "optimizer": "adamw_bf16", "output_dir": "output",
    "data_backend_config": LIST, "resolution": 256, "train_batch_size": 1,
}  # fmt: skip
INDICES, SIZES = (f"cats/aspect_ratio_bucket_{name}_cats.json" for name in ("indices", "metadata"))
MASKS = {"id": "masks", "type": "local", "conditioning_type": "mask", "instance_data_dir": "masks"}


@pytest.fixture
def config(folder):
    """config(main, others, **keys) writes both files, for a back end of two captioned images."""
    captioned(folder / "cats", "a.png", "b.png")

    def write_both(main=(), others=(), **keys):
        backend = {"id": "cats", "type": "local", "instance_data_dir": str(folder / "cats"), "cache_dir_vae": "vae"}
        write(folder / LIST, json.dumps([backend | {"caption_strategy": "textfile"} | keys, *others]))
        write(folder / MAIN, json.dumps({f"--{key}": value for key, value in (OPTIONS | dict(main)).items()}))
        return MAIN

    return write_both


def latent(stem):
    return f"vae/{hashlib.sha256(stem.encode()).hexdigest()}.pt"


@pytest.fixture
def cached(config, folder):
    """As a run leaves it."""
    config()
    paths = [str(folder / "cats" / name) for name in ("a.png", "b.png")]
    write(folder / INDICES, json.dumps({"aspect_ratio_bucket_indices": {"1.0": paths}}))
    write(
        folder / SIZES, json.dumps({path: {"original_size": [256, 256], "target_size": [256, 256]} for path in paths})
    )
    age(folder)
    for stem in "ab":
        write(folder / latent(stem), gzip.compress(random.Random(stem).randbytes(999)))


def test_each_of_its_files_is_told_from_its_content(answer, config, folder):
    config()
    write(folder / "run.toml", "".join(f"{key} = {json.dumps(value)}\n" for key, value in OPTIONS.items()))
    variables = "".join(f'export {key.upper()}="{value}"\n' for key, value in OPTIONS.items() if "config" not in key)
    write(folder / "run.env", f"# A run\n{variables}DATALOADER_CONFIG={LIST}\nOTHER=$(touch ran)\n")
    for given in [MAIN], ["run.toml"], ["run.env"], [LIST], ["--config-file", MAIN, "--dataset-config", LIST]:
        report, plan = answer("check", *given, *["--resolution=256"] * (given == [LIST])), answer("buckets", *given)
        assert (report["trainer"], report["problems"], plan["steps_per_epoch"]) == ("simpletuner", [], 2)
        assert bool(report["assumed"]) == (given == [LIST])
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("keys", "severity", "effect"),
    [({"minimum_image_size": 64}, "warning", "never trains"), ({}, "error", "stops SimpleTuner")],
)
def test_a_bucket_too_small_for_a_batch_is_named(checked, config, folder, keys, severity, effect):
    captioned(folder / "cats", "c.png", "d.png")
    captioned(folder / "cats", "wide.png", size=(512, 256))
    ((key, message),) = checked(config({"train_batch_size": 4}, **keys)).items()
    assert key == ("wide.png", "never_batched", severity)
    assert effect in message


def test_each_file_that_is_dropped_in_silence_is_named(answer, checked, config, folder):
    captioned(folder / "cats", "small.png", size=(100, 100))
    captioned(folder / "cats", "tall.png", size=(200, 600))
    write(folder / "cats/bad.png", "no picture"), write(folder / "cats/bad.txt", "a cat")
    main = config(minimum_image_size=128, minimum_aspect_ratio=0.5)
    kinds = {"small.png": "outside_limits", "tall.png": "outside_limits", "bad.png": "unreadable_image"}
    assert set(checked(main)) == {(name, kind, "warning") for name, kind in kinds.items()}
    assert answer("buckets", main)["images"] == 2


def test_clips_that_are_too_short_or_too_long_are_named(checked, config, folder):
    for name, frames in ("short", 16), ("fine", 20), ("long", 33):
        write_video(folder / f"clips/{name}.mp4", frames, 256, 256)
    video = {"num_frames": 17, "max_frames": 25}
    found = checked(config({"model_family": "wan"}, instance_data_dir="clips", dataset_type="video", video=video))
    assert set(found) == {("short.mp4", "too_short_video", "warning"), ("long.mp4", "outside_limits", "warning")}


def test_captions_that_the_default_strategy_ignores_get_a_warning(checked, config):
    assert (
        "ignores 2 .txt captions" in checked(config(caption_strategy="filename"))["cats", "unused_setting", "warning"]
    )


@pytest.mark.parametrize(("text", "kind"), [("a dog\r\n", "caption_spaces"), ("\n", "empty_caption")])
def test_a_caption_that_stops_it_is_an_error(checked, config, folder, text, kind):
    write(folder / "cats/a.txt", text.encode())
    assert ("a.txt", kind, "error") in checked(config())


def test_a_name_that_ends_in_an_underscore_stops_it_where_names_are_captions(checked, config, folder):
    write_image(folder / "cats/ComfyUI_00001_.png", 256, 256)
    assert ("ComfyUI_00001_.png", "caption_spaces", "error") in checked(config(caption_strategy="filename"))
    assert set(checked(config())) == {("ComfyUI_00001_.png", "missing_caption", "error")}


def test_masks_are_no_samples_and_one_that_is_missing_is_named(answer, checked, config, folder):
    write_image(folder / "masks/a.png", 256, 256)
    main = config(others=[MASKS], conditioning_data="masks")
    assert set(checked(main)) == {("b.png", "missing_control", "warning")}
    assert answer("buckets", main)["steps_per_epoch"] == 2
    main = config({"train_batch_size": 2}, [MASKS], conditioning_data="masks")
    assert set(checked(main)) == {("b.png", "missing_control", "error")}


@pytest.mark.parametrize(
    ("main", "keys", "kind", "severity", "words"),
    [
        ({}, {"repeets": 3}, "unused_setting", "warning", "Did you mean `repeats`?"),
        ({"resoluton": 512}, {}, "bad_setting", "error", "Did you mean `resolution`?"),
        ({"delete_problematic_images": "true"}, {}, "risky_setting", "warning", "deletes the source files"),
        ({}, {"preserve_data_backend_cache": True}, "risky_setting", "warning", "never sees a new file"),
        ({"minimum_image_size": 128}, {}, "bad_setting", "error", "in megapixels even with pixel_area"),
        ({}, {"type": "aws"}, "not_checked", "warning", "aws"),
        ({"train_batch_size": 4}, {"start_epoch": 2}, "not_checked", "warning", "start_epoch"),
        ({"model_family": "newer"}, {}, "not_checked", "warning", "the model newer"),
    ],
)
def test_a_setting_gets_its_message(checked, config, main, keys, kind, severity, words):
    found = checked(config(main, **keys))
    assert any(key[1:] == (kind, severity) and words in message for key, message in found.items())
    assert any(key[2] == "error" for key in found) == (severity == "error")


def test_a_risky_setting_that_is_off_gets_no_warning(checked, config):
    assert checked(config({"skip_file_discovery": False, "delete_unwanted_images": "false"})) == {}


def test_repeats_are_extra_passes_and_a_last_batch_is_filled_up(answer, config, folder):
    captioned(folder / "cats", "c.png")
    plan = answer("buckets", config({"train_batch_size": 2}, repeats=2))
    (bucket,) = plan["datasets"][0]["buckets"]
    assert (bucket["width"], bucket["height"], bucket["samples"], plan["steps_per_epoch"]) == (256, 256, 9, 5)
    assert "an epoch has 6" in plan["notes"][0]


# By resolution and step: a size, and the bucket that SimpleTuner gave it.
PLACES = {
    (1024, 64): "590x2371 512x2048, 3511x3326 1024x1024, 3168x298 3328x320, 1084x522 1472x704, 1125x1000 1088x960",
    (512, 64): "2100x2364 512x512, 2742x3662 448x576, 1301x1769 448x576, 1382x57 2496x128, 1125x1000 512x512",
    (700, 32): "3863x1044 1344x352, 251x3237 192x2496, 2578x3151 640x768, 1000x1000 768x768, 1125x1000 736x672",
    (768, 16): "2912x1366 1120x528, 569x3814 304x1984, 82x1450 192x3136, 1028x2599 480x1216, 1125x1000 816x720",
    (1440, 8): "1334x3076 944x2192, 437x711 1128x1840, 1731x2168 1288x1608, 1000x1000 1440x1440, 1125x1000 1520x1360",
    (1000, 64): "2212x3765 768x1344, 2282x855 1664x640, 245x2381 320x3264, 2421x2181 1088x960, 1000x1000 1024x1024",
    (2048, 64): "1225x655 2816x1472, 1176x3385 1216x3456, 3205x2785 2176x1920, 459x3022 768x5312",
}


def bucket_of(size, resolution, step):
    return registry.build(Params(policy="simpletuner", resolution=str(resolution), step=step)).place_one(size)[0]


@pytest.mark.parametrize("settings", PLACES)
def test_the_policy_gives_its_buckets(settings):
    for size, bucket in map(str.split, PLACES[settings].split(",")):
        assert str(bucket_of(Size(*map(int, size.split("x"))), *settings)) == bucket


def test_a_folder_under_its_policy_gets_its_rules_for_files(checked, folder):
    captioned(folder, "a.png", "b.Jpg", ".hidden.png")
    write(folder / "bad.png", "no picture"), write(folder / "bad.txt", "a cat")
    assert set(checked(".", "--policy=simpletuner", "--resolution=256")) == {("bad.png", "unreadable_image", "warning")}


@pytest.mark.usefixtures("cached")
class TestCaches:
    def test_sound_ones_stay(self, checked, cleaned):
        assert checked(MAIN) == cleaned(MAIN, "--unused") == cleaned(LIST, "--unused") == {}

    def test_an_edit_takes_its_latent_alone(self, cleaned, folder):
        age(folder), paint(folder / "cats/a.png", 200)
        assert cleaned(MAIN) == {latent("a"): "stale_cache"}

    def test_another_size_takes_the_list_of_buckets_too(self, cleaned, folder):
        paint(folder / "cats/a.png", 200, (512, 256))
        assert cleaned(MAIN) == {latent("a"): "stale_cache", INDICES: "stale_cache"}

    def test_another_resolution_takes_all(self, cleaned, config):
        assert set(cleaned(config(resolution=512))) == {latent("a"), latent("b"), INDICES}

    def test_a_stranger_needs_unused_and_that_of_a_removed_image_does_not(self, cleaned, folder):
        os.rename(folder / "cats/a.png", folder / "a.png")
        write(folder / latent("other"), gzip.compress(b"latent" * 9))
        assert cleaned(MAIN) == {latent("a"): "orphan_cache"}
        assert cleaned(MAIN, "--unused") == {latent("other"): "orphan_cache"}

    def test_damaged_ones_stop_it(self, checked, cleaned, folder):
        write(folder / latent("a"), (folder / latent("a")).read_bytes()[:500]), write(folder / SIZES, '{"')
        assert [key[1:] for key in checked(MAIN)] == [("corrupt_cache", "error")] * 2
        assert set(cleaned(MAIN)) == {latent("a"), SIZES}

    def test_a_folder_says_that_its_file_is_needed(self, answer):
        assert "caches of SimpleTuner" in answer("clean", "cats")["notes"][0]


@pytest.mark.parametrize(
    ("command", "variables", "folders"),
    [
        ("simpletuner train", {}, ["cats"]),
        ("/venv/bin/simpletuner train env=other", {}, ["dogs"]),
        ("simpletuner train --env other", {}, ["dogs"]),
        ("accelerate launch simpletuner/train.py", {}, ["cats"]),
        ("accelerate launch simpletuner/train.py", {"SIMPLETUNER_ENV": "other"}, ["dogs"]),
        ("simpletuner train env=nowhere", {}, []),
        ("simpletuner server", {}, []),
        ("python train.py", {}, []),
    ],
)
def test_run_finds_the_folders_as_simpletuner_finds_its_config(
    config, folder, monkeypatch, command, variables, folders
):
    config(instance_data_dir="cats")
    write(folder / "config/other/config.toml", 'data_backend_config = "dogs.json"')
    write(folder / "dogs.json", json.dumps([{"id": "dogs", "type": "local", "instance_data_dir": "{id}"}]))
    monkeypatch.setattr(os, "environ", variables)
    with chdir(folder):
        assert folders_in(command.split()) == folders


def test_its_command_is_imported_without_numpy():
    code = "import sys, dsindex.trainers.simpletuner.command; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


needs_it = pytest.mark.skipif(bool(real.missing("simpletuner")), reason=real.missing("simpletuner"))


@needs_it
@pytest.mark.parametrize("preserves", [False, True])
def test_after_a_change_and_a_clean_the_real_one_trains_on_the_new_pixels(checked, cleaned, config, folder, preserves):
    paint(folder / "cats/a.png", 10), paint(folder / "cats/b.png", 20)
    main = config(preserve_data_backend_cache=preserves)
    with real.started("simpletuner") as ask:

        def trained():
            """The red and the size of each."""
            return ask(folder, pixels=True)["datasets"]

        def after(change, expected):
            before = trained()
            assert cleaned(main, "--unused") == {}
            change()
            assert trained() == before
            assert set(cleaned(main).values()) == {"stale_cache"}
            assert trained() == expected

        assert trained() == [[10, 256, 256], [20, 256, 256]]
        after(lambda: paint(folder / "cats/a.png", 200), [[20, 256, 256], [200, 256, 256]])
        after(lambda: paint(folder / "cats/b.png", 30, (512, 256)), [[30, 384, 192], [200, 256, 256]])
        after(lambda: config(preserve_data_backend_cache=preserves, resolution=128), [[30, 192, 64], [200, 128, 128]])
        os.remove(folder / "cats/b.png")
        assert "orphan_cache" in cleaned(main).values()
        assert trained() == [[200, 128, 128]]
        assert not any(kind.endswith("cache") for _, kind, _ in checked(main))


@needs_it
def test_the_real_one_gives_the_policys_buckets(folder):
    sides = random.Random(0)
    sizes = [Size(sides.randint(40, 4000), sides.randint(40, 4000)) for _ in range(500)]
    with real.started("simpletuner") as ask:
        for resolution, step in PLACES:
            request = {"sizes": sizes, "step": step, "resolution": resolution**2 / 1e6, "resolution_type": "area"}
            expected = [Size(*row[:2]) for row in ask(folder, places=request)["datasets"]]
            assert [bucket_of(size, resolution, step) for size in sizes] == expected


ANY_LIST = "simpletuner/examples/multidatabackend-small-video-480p.json"
UNREAD = [("cats", "unused_setting", "warning")]  # Some take their captions from the names of the files.


def with_sound_paths(text):
    """Each dataset becomes a local one, and of a value such as "square|preserve" the first choice is left."""
    backends = json.loads(re.sub(r'"(\w+)(\|\w+)+"', r'"\1"', text))
    for backend in (each for each in backends if each.get("dataset_type", "image") in ("image", "video")):
        if backend["type"] == "huggingface":
            backend |= {"type": "local", "metadata_backend": "discovery", "caption_strategy": "textfile"}
        backend["instance_data_dir"] = "clips" if backend.get("dataset_type") == "video" else "cats"
    return json.dumps(backends)


@needs_it
def test_its_examples_have_no_false_error(checked, folder):
    top = real.checkout("simpletuner")
    captioned(folder / "cats", *(f"{number}.png" for number in range(32)), size=(2048, 2048))
    write_video(folder / "clips/0.mp4", 130, 1100, 1100)
    for number in range(1, 8):
        write(folder / f"clips/{number}.mp4", (folder / "clips/0.mp4").read_bytes())
        write(folder / f"clips/{number}.txt", "a clip")
    names = []
    for path in [*(top / "simpletuner/examples").rglob("*.json"), *(top / "config").glob("*.json.example")]:
        name, text = str(path.relative_to(top)).removesuffix(".example"), path.read_text()
        if text.lstrip().startswith("["):
            names.append(write(folder / name, with_sound_paths(text)))
        elif "data_backend_config" in text:
            names.append(write(folder / name, text))
    assert len(names) > 130
    for path in (path for path in names if "hidream.peft-controlnet-lora" not in str(path)):  # That has a stray comma.
        found = checked(str(path))
        if any(kind == "bad_dataset_file" for _, kind, _ in found):  # Some name a list that is not shipped.
            assert not any(list((top / "simpletuner/examples" / path.parent.name).glob(key[0])) for key in found)
            found = checked("--config-file", str(path), "--dataset-config", ANY_LIST)
        assert [key for key in found if key[2] == "error" or key[1] == "unused_setting"] in ([], UNREAD), (path, found)
