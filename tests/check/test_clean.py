"""dsindex clean"""

import json
import os
import time

import pytest

from dsindex.jobs import clean
from dsindex.jobs.check.folder import FolderCheck
from dsindex.jobs.trash import TrashBatch
from support.daemon import wait_for
from support.files import noise, write, write_image, write_npz, write_safetensors
from support.videos import write_video

LONG_AGO = 1e9, 1e9
MUSUBI = '[general]\nresolution = 64\ncaption_extension = ".txt"\n[[datasets]]\nimage_directory = "set"\n'


def cached(folder, stems):
    for stem in stems:
        write_image(folder / f"{stem}.png", 64, 64)
        write(folder / f"{stem}.txt", "a cat")
        write_npz(folder / f"{stem}_0064x0064_flux.npz", latents_8x8=[0])
        write_npz(folder / f"{stem}_flux_te.npz", t5_out=[0])


def cached_apart(folder, stems, model="qi"):
    for stem in stems:
        write_safetensors(folder / f"{stem}_0064x0064_{model}.safetensors")
        write_safetensors(folder / f"{stem}_{model}_te.safetensors", ["text"], caption1="a cat")


def names(folder):
    return {path.name for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture
def removes(served, folder):
    """removes(*options) runs `clean --yes`, and gives the names that went."""

    def run(*options, status=0):
        before = names(folder)
        result = served.run("clean", *options, "--yes", cwd=folder)
        assert result.returncode == status, result.stderr
        return sorted(before - names(folder))

    return run


def test_stale_corrupt_and_orphaned_caches_are_listed_with_their_size_and_go_only_with_yes(served, folder, removes):
    cached(folder, "abcdef")
    os.utime(folder / "a_flux_te.npz", LONG_AGO)
    write(folder / "b_0064x0064_flux.npz", b"PK")
    write_npz(folder / "gone_0064x0064_flux.npz")
    junk, before = ["a_flux_te.npz", "b_0064x0064_flux.npz", "gone_0064x0064_flux.npz"], names(folder)
    size_bytes = sum((folder / name).stat().st_size for name in junk)
    assert f"3 caches ({size_bytes} bytes) can go" in served.run("clean", folder).stdout
    assert json.loads(served.run("clean", folder, "--json").stdout)["bytes"] == size_bytes
    assert names(folder) == before
    assert removes(".") == junk
    assert served.run("clean", folder).stdout == "Nothing to remove.\n"


def test_models_and_other_data_stay_whatever_their_names(folder, removes):
    cached(folder, "abcdef")
    write_safetensors(folder / "lora_1024x1024_qi.safetensors", ["lora_unet.down.weight"])
    write_safetensors(folder / "encoder_qi_te.safetensors", ["encoder.block.0.weight"])
    write(folder / "half_downloaded.safetensors", b"cut short")
    write(folder / "big_1024x1024_wan.safetensors", b"cut short")
    write_npz(folder / "statistics.npz", mean=[0])
    write(folder / "broken.npz", b"PK")
    write(folder / "a.png", b"")
    write(folder / "gone.txt", b"\xff")
    assert set(removes(".")) <= {"a_0064x0064_flux.npz"}


def test_a_model_limits_it_to_that_models_caches(folder, removes):
    cached(folder, "abcdef")
    for model in "flux", "sdxl":
        write_npz(folder / f"gone_0064x0064_{model}.npz")
    assert removes(".", "--model=sdxl") == ["gone_0064x0064_sdxl.npz"]


def test_latents_that_train_without_their_images_stay(folder, removes):
    cached(folder / "set", "abcdef")
    write_npz(folder / "only_latents/x_0064x0064_flux.npz")
    cached_apart(folder / "cache", "ab")
    assert removes(".") == []


def test_a_dataset_file_gives_the_cache_folder_and_spares_other_models(folder, removes):
    cached(folder / "set", "abcdef")
    cached_apart(folder / "cache", [*"abcdef", "gone"])
    cached_apart(folder / "cache", ["elsewhere"], "wan")
    write(folder / "set/a.txt", "edited")
    write(folder / "data.toml", MUSUBI + 'cache_directory = "cache"')
    assert removes("--dataset-config=data.toml", "--model=qi") == ["a_qi_te.safetensors"]
    assert removes("--dataset-config=data.toml", "--model=qi", "--unused") == [
        "gone_0064x0064_qi.safetensors",
        "gone_qi_te.safetensors",
    ]


def test_a_latent_that_another_dataset_of_the_file_needs_stays(folder, removes):
    cached(folder / "set", "abcdef")
    write_npz(folder / "set/a_0064x0064_flux.npz", latents_16x16=[0])
    dataset = '[[datasets]]\nresolution = {}\n[[datasets.subsets]]\nimage_dir = "set"\n'
    write(folder / "data.toml", dataset.format(64) + dataset.format(128))
    assert removes("--dataset-config=data.toml", "--unused") == []


@pytest.mark.parametrize("slip", [('"set"', '"sett"'), ('".txt"', '".txt"\nrepeats = 2')])
def test_nothing_goes_while_the_dataset_file_is_in_doubt(folder, removes, slip):
    cached(folder / "set", "ab")
    cached_apart(folder / "cache", ["a", "b", "gone"])
    write(folder / "data.toml", MUSUBI.replace(*slip) + 'cache_directory = "cache"')
    assert removes("--dataset-config=data.toml", "--force", status=1) == []


def test_it_stops_when_most_would_go_as_after_a_copy_that_drops_times(served, folder, removes):
    cached(folder, "abcd")
    for path in folder.glob("*_flux.npz"):
        os.utime(path, LONG_AGO)
    assert removes(".", status=1) == []
    assert "4 of 4 latents would go" in served.run("clean", folder, "--yes").stderr
    assert len(removes(".", "--force")) == 4


def test_a_cache_that_is_made_again_after_it_was_listed_stays(served, folder):
    cached(folder, "abcdef")
    for stem in "abc":
        os.utime(folder / f"{stem}_flux_te.npz", LONG_AGO)

    def survey():
        return clean.look_for_junk(FolderCheck(served.client, "exact", str(folder)))

    listed = survey()
    write_npz(folder / "a_flux_te.npz", t5_out=[1])
    again = survey()
    write_npz(folder / "b_flux_te.npz", t5_out=[1])
    outcomes = clean.remove(listed, again, TrashBatch("20260101-000000"))
    assert [os.path.basename(junk.problem.path) for junk, why in outcomes if not why] == ["c_flux_te.npz"]
    assert {"a_flux_te.npz", "b_flux_te.npz"} <= names(folder)


def test_nothing_goes_while_a_drive_in_scope_is_away(serve, slow_drive, data):
    cached(data, "abcdef")
    orphan = write_npz(data / "gone_0064x0064_flux.npz")
    drive = slow_drive(path=data / "drive")
    cached(drive.backing, "x")
    daemon = serve(data)
    drive.unmount()
    wait_for(lambda: daemon.get("/v1/images", dir=data, sync="exact").status != 200)
    result = daemon.run("clean", data, "--yes", "--force")
    assert (result.returncode, "drive is away" in result.stderr, orphan.exists()) == (1, True, True)


@pytest.fixture
def remedies(served, folder):
    """remedies(*options) gives the commands that `check` names for each cache."""

    def run(*options):
        problems = json.loads(served.run("check", "--json", *options, cwd=folder).stdout)["problems"]
        named = {each["path"]: each["remedy"].split("`")[1] for each in problems if "`dsindex clean" in each["remedy"]}
        return {os.path.basename(path): command for path, command in named.items()}

    return run


def test_latents_of_another_resolution_go_only_as_unused(folder, removes, remedies):
    cached(folder / "set", "ab")
    cached_apart(folder / "set", "ab")
    write(folder / "data.toml", MUSUBI.replace("64", "128"))
    latents = ["a_0064x0064_qi.safetensors", "b_0064x0064_qi.safetensors"]
    assert remedies("--dataset-config=data.toml") == dict.fromkeys(latents, "dsindex clean --unused")
    assert removes("--dataset-config=data.toml") == []
    assert removes("--dataset-config=data.toml", "--unused") == latents


def test_clips_of_another_length_go_only_as_unused_but_those_of_a_changed_video_go(folder, removes):
    for stem in "ab":
        write_video(folder / f"set/{stem}.mp4", 30, 64, 64)
        write_safetensors(folder / f"set/{stem}_00000-025_0064x0064_wan.safetensors", ["latents_7x8x8_float32"])
    write(folder / "data.toml", MUSUBI.replace("image_d", "video_d") + "target_frames = [9]")
    assert removes("--dataset-config=data.toml") == []
    os.utime(folder / "set/a.mp4", (time.time() + 9,) * 2)
    os.utime(write_video(folder / "set/b.mp4", 31, 64, 64), (time.time() + 9,) * 2)
    assert removes("--dataset-config=data.toml") == ["b_00000-025_0064x0064_wan.safetensors"]
    assert removes("--dataset-config=data.toml", "--unused") == ["a_00000-025_0064x0064_wan.safetensors"]


@pytest.mark.parametrize("cats", [["--dataset-config=data.toml"], ["set", "--cache-dir=cache", "--model=qi"]])
def test_another_datasets_caches_in_a_shared_folder_stay_even_under_the_same_stem(folder, removes, remedies, cats):
    cached(folder / "set", "abcdef")
    cached_apart(folder / "cache", [*"abcdef", "dog"])
    write_safetensors(folder / "cache/a_0128x0128_qi.safetensors")
    write(folder / "data.toml", MUSUBI + 'cache_directory = "cache"')
    dogs = ["a_0128x0128_qi.safetensors", "dog_0064x0064_qi.safetensors", "dog_qi_te.safetensors"]
    assert remedies(*cats) == dict.fromkeys(dogs, "dsindex clean --unused")
    os.utime(write_image(folder / "set/b.png", 96, 96), (time.time() + 9,) * 2)
    assert remedies(*cats)["b_0064x0064_qi.safetensors"] == "dsindex clean"
    assert removes(*cats) == ["b_0064x0064_qi.safetensors"]
    assert removes(*cats, "--unused") == dogs


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP"])
@pytest.mark.parametrize("side", [32, 256])
def test_a_touched_image_keeps_its_latent_and_one_edited_in_a_single_pixel_does_not(folder, removes, format, side):
    options = {"PNG": {"compress_level": 0}, "JPEG": {"quality": 100}, "WEBP": {"lossless": True}}.get(format, {})
    for stem in "ab":
        write(folder / f"{stem}.{format}", noise(side, side, format, **options))
        write_npz(folder / f"{stem}_{side:04}x{side:04}_flux.npz")
    assert removes(".") == []
    write(folder / f"b.{format}", noise(side, side, format, white_pixel=(side // 2, side // 2), **options))
    for stem in "ab":
        os.utime(folder / f"{stem}.{format}", (time.time() + 9,) * 2)
    assert removes(".") == [f"b_{side:04}x{side:04}_flux.npz"]


@pytest.mark.parametrize("source", ["x.psd", "x.jfif", "x", "X.png", "ignored.png", "x.png"])
@pytest.mark.parametrize("how", [["set"], ["--dataset-config=data.toml"]])
def test_a_source_that_is_there_is_not_gone_whatever_its_format_or_caption(folder, removes, source, how):
    cached(folder / "set", "abcdef")
    write_image(folder / "set" / source, 64, 64, "PNG")
    cached_apart(folder / "set", [*"abcdef", "gone", source.partition(".")[0].lower()])
    write(folder / "set/gone.json", "{}")
    write(folder / "data.toml", MUSUBI)
    assert removes(*how) == ["gone_0064x0064_qi.safetensors", "gone_qi_te.safetensors"]
