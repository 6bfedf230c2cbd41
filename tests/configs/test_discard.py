"""`discard` takes a source with all that is its own, and nothing that another needs."""

import json
import os
import subprocess

import pytest

from support.daemon import DSINDEX, UNPRIVILEGED, clean_env, dsindex
from support.files import write, write_image, write_npz, write_safetensors
from support.videos import write_video

from .datasets import ai_toolkit, captioned, diffusion_pipe, onetrainer

KOHYA = '[[datasets]]\nresolution = 256\ncaption_extension = ".txt"\n'
HASH = "h" * 22


def files(folder):
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture
def discarded(answer, folder):
    """discarded(*arguments) gives what has gone, by its path in the folder, and why others were kept."""

    def discard(*arguments):
        before, listed = files(folder), answer("discard", *arguments)
        assert (files(folder), listed["removed"]) == (before, [])
        found = answer("discard", *arguments, "--yes")
        gone = before.keys() - files(folder).keys()
        assert gone == {os.path.relpath(each["path"], folder) for each in listed["files"]}
        return gone, {os.path.relpath(path, folder): why for path, why in found["kept"].items()}

    return discard


def test_by_names_alone_it_takes_captions_masks_and_caches_and_undo_brings_them_back(discarded, folder):
    captioned(folder, "a.png", "a_1.png", "ab.png")
    own = {"a.caption", "a.tags", "a-masklabel.png", "_controls/a.depth.jpg", "a.npz", "a_0256x0256_flux.npz"}
    for name in *own, "a_flux_te.npz", "a_1_0256x0256_flux.npz", "_controls/a_1.depth.jpg", "a.json":
        write(folder / name, "")
    for name in f"_latent_cache/a_{HASH}", f"_latent_cache/a_1_{HASH}", "a_0256x0256_qi":
        write_safetensors(folder / f"{name}.safetensors")
    for model in "a", "a_512x512_lora":
        write_safetensors(folder / f"{model}.safetensors", ["down.weight"])
    before = files(folder)
    gone, kept = discarded("a.png")
    caches = {"a_flux_te.npz", f"_latent_cache/a_{HASH}.safetensors", "a_0256x0256_qi.safetensors"}
    assert (gone, set(kept)) == (
        {"a.png", "a.txt", *own, *caches},
        {"a.json", "a.safetensors", "a_512x512_lora.safetensors"},
    )
    assert "in the trash already" in dsindex("discard", folder / "a.png").stdout
    assert (dsindex("undo").returncode, files(folder)) == (0, before)


def test_what_a_namesake_or_a_link_still_needs_stays(discarded, folder):
    captioned(folder, "a.png", "b.png")
    write_image(folder / "a.jpg", 512, 256)
    write_image(folder / "c.png", 8, 8)
    (folder / "c.txt").symlink_to("b.txt")
    for name in "a_0256x0256_flux.npz", "a_0512x0256_flux.npz", "a_flux_te.npz":
        write_npz(folder / name)
    gone, kept = discarded("a.png", "b.png")
    assert gone == {"a.png", "b.png", "a_0256x0256_flux.npz"}
    assert kept == {
        "a.txt": "a.jpg still needs it",
        "a_flux_te.npz": "a.jpg still needs it",
        "b.txt": "c.txt still needs it",
    }
    assert discarded("a.jpg")[0] == {"a.jpg", "a.txt", "a_0512x0256_flux.npz", "a_flux_te.npz"}


def test_a_video_takes_its_clips(discarded, folder):
    write_video(folder / "a.mp4", 5, caption="a walk")
    for name in "a_00000-005_0064x0064_wan", "a_wan_te":
        write_safetensors(folder / f"{name}.safetensors")
    assert len(discarded("a.mp4")[0]) == 4


def sd_scripts(folder):
    return write(
        folder / "sd.toml", KOHYA + '[[datasets.subsets]]\nimage_dir = "cats"\nconditioning_data_dir = "masks"'
    ).name


def simpletuner(folder):
    local = {"type": "local", "resolution": 256, "resolution_type": "pixel", "caption_strategy": "textfile"}
    cats = {"id": "cats", "instance_data_dir": "cats", "conditioning_data": "masks", "cache_dir_vae": "vae", **local}
    masks = {"id": "masks", "dataset_type": "conditioning", "conditioning_type": "mask", "instance_data_dir": "masks"}
    texts = {"id": "texts", "type": "local", "dataset_type": "text_embeds", "default": True, "cache_dir": "texts"}
    return write(folder / "backends.json", json.dumps([cats, masks | local, texts])).name


WITH_MASKS = {
    "sd-scripts": sd_scripts,
    "musubi": lambda at: write(at / "m.toml", KOHYA + 'image_directory = "cats"\ncontrol_directory = "masks"').name,
    "ai-toolkit": lambda at: ai_toolkit(at, mask_path="masks"),
    "diffusion-pipe": lambda at: diffusion_pipe(at, directory={"mask_path": "masks"}),
    "simpletuner": simpletuner,
}


@pytest.mark.parametrize("trainer", WITH_MASKS)
def test_a_trainers_file_leads_to_masks_and_controls_elsewhere(answer, checked, discarded, folder, trainer):
    captioned(folder / "cats", "a.png", "b.png")
    for stem in "ab":
        write_image(folder / f"masks/{stem}.png", 256, 256)
    before = checked(config := WITH_MASKS[trainer](folder))
    assert [os.path.relpath(each["path"], folder) for each in answer("find", config)] == ["cats/a.png", "cats/b.png"]
    assert discarded(config, "cats/a.png") == ({"cats/a.png", "cats/a.txt", "masks/a.png"}, {})
    assert checked(config).keys() <= before.keys()


def test_a_mask_or_a_cache_folder_that_two_datasets_share_is_left_to_the_other(discarded, folder):
    for dir in "cats", "dogs":
        captioned(folder / dir, "a.png")
    captioned(folder / "cats", "b.png")
    for stem in "ab":
        write_image(folder / f"masks/{stem}.png", 256, 256)
        write_safetensors(folder / f"cache/{stem}_qi_te.safetensors")
    dataset = KOHYA + 'image_directory = "{}"\ncontrol_directory = "masks"\ncache_directory = "{}"\n'
    write(folder / "m.toml", dataset.format("cats", "cache") + dataset.format("dogs", "other"))
    gone, kept = discarded("--dataset-config=m.toml", "cats/a.png", "cats/b.png")
    assert {"masks/b.png", "cache/a_qi_te.safetensors", "cache/b_qi_te.safetensors"} < gone
    assert kept == {"masks/a.png": "a.png still needs it"}


def test_what_the_trainer_trains_on_is_no_mask_and_a_list_is_named(answer, discarded, folder):
    captioned(folder / "cats", "a.png", "b.png", "b-masklabel.png")
    write_image(folder / "cats/a-masklabel.png", 256, 256)
    assert discarded(onetrainer(folder), "cats/a.png")[0] == {"cats/a.png", "cats/a.txt", "cats/a-masklabel.png"}
    assert discarded(diffusion_pipe(folder), "cats/b.png")[0] == {"cats/b.png", "cats/b.txt"}
    write(folder / "list.jsonl", json.dumps({"image_path": "cats/b-masklabel.png", "caption": "a cat"}))
    write(folder / "m.toml", KOHYA + 'image_jsonl_file = "list.jsonl"\ncache_directory = "cache"')
    assert "list.jsonl names 1 of them" in answer("discard", "m.toml", "cats/b-masklabel.png")["notes"][0]


@pytest.mark.parametrize(
    "saved",
    [
        lambda paths: "\n".join(paths).encode(),
        lambda paths: "".join(f"{path}\0" for path in paths).encode(),
        lambda paths: "".join(f"{path}\r\n" for path in paths).encode("utf-16"),
        lambda paths: "".join(f' "{path}" \r\n\r\n' for path in paths * 2).encode("utf-8-sig"),
        lambda paths: json.dumps([{"path": path} for path in paths], indent=1).encode("utf-16"),
    ],
)
def test_a_list_is_read_as_find_and_powershell_write_it(discarded, folder, tmp_path, saved):
    captioned(folder, "猫 1.png", "b.png", "c.png")
    listed = write(tmp_path / "list", saved([str(folder / "猫 1.png"), "b.png"]))
    assert discarded("--from", listed)[0] == {"猫 1.png", "猫 1.txt", "b.png", "b.txt"}


def test_find_pipes_into_it_and_a_doubtful_list_moves_nothing(served, folder):
    captioned(folder, "a.png", "é.png")
    write(folder / "é.png", b"")

    def discard(text):
        command = [*DSINDEX, "discard", "--from", "-", "--yes"]
        return subprocess.run(command, input=text, cwd=folder, env=clean_env(), capture_output=True, text=True)

    before = files(folder)
    for text, why in ("a.png\n?.png", "--json"), ("a.png\na.txt", "no image or video"), ("a.png\n.", "find FOLDER"):
        assert ((result := discard(text)).returncode, why in result.stderr, files(folder)) == (1, True, before)
    assert discard("").stdout == "Nothing to discard.\n"
    found = served.run("find", folder, "--problem", "unreadable_image")
    assert (found.stderr, discard(found.stdout).returncode, set(files(folder))) == ("", 0, {"a.png", "a.txt"})


def test_the_companions_of_an_image_that_cannot_be_moved_stay(folder):
    captioned(folder / "cats", "a.png")
    cache = write_safetensors(folder / "cache/a_qi_te.safetensors")
    (folder / "cats").chmod(0o555)
    command = [*UNPRIVILEGED, *DSINDEX, "discard", "cats/a.png", "--cache-dir", "cache", "--yes"]
    result = subprocess.run(command, cwd=folder, env=clean_env(), capture_output=True, text=True)
    assert (result.returncode, cache.exists(), f"{cache}: a.png still needs it" in result.stdout) == (1, True, True)
