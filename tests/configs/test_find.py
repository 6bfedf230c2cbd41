"""`find` by what people curate on, in a folder and by a trainer's file."""

import os

import pytest

from dsindex_client import BadRequest
from support.files import noise, write, write_image, write_npz
from support.videos import write_video

from .datasets import ai_toolkit, captioned, diffusion_pipe, onetrainer

KOHYA = '[[datasets]]\nresolution = 256\nenable_bucket = true\ncaption_extension = ".txt"\n'
CONFIGS = {
    "sd-scripts": lambda at: write(at / "sd.toml", KOHYA + '[[datasets.subsets]]\nimage_dir = "cats"').name,
    "musubi": lambda at: write(at / "m.toml", KOHYA + 'image_directory = "cats"').name,
    "ai-toolkit": ai_toolkit,
    "onetrainer": onetrainer,
    "diffusion-pipe": diffusion_pipe,
}


@pytest.fixture
def found(answer):
    return lambda *options: [os.path.basename(each["path"]) for each in answer("find", *options)]


@pytest.fixture
def cats(folder):
    captioned(folder / "cats", "square.png")
    captioned(folder / "cats", "small.png", size=(40, 40))
    captioned(folder / "cats", "strip.png", size=(3000, 300))
    write(folder / "cats/strip.txt", "a cat, Long")
    write_image(folder / "cats/bare.png", 256, 256)
    write(folder / "cats/cut.png", noise(256, 256, "PNG")[:50_000])
    write(folder / "cats/empty.png", b"")
    for stem in "cut", "empty":
        write(folder / f"cats/{stem}.txt", "a cat")
    return folder / "cats"


@pytest.mark.parametrize("trainer", [None, *CONFIGS])
def test_each_filter_gives_the_same_by_a_folder_and_by_a_file(found, folder, cats, trainer):
    where = [CONFIGS[trainer](folder)] if trainer else ["cats"]
    assert found(*where, "--max-short-side=40") == ["small.png"]
    assert found(*where, "--min-short-side=300") == found(*where, "--tag=long") == ["strip.png"]
    assert found(*where, "--problem=unreadable_image") == ["empty.png"]
    assert found(*where, "--problem=unreadable_image", "--max-width=999") == found(*where, "--max-frames=99") == []
    assert found(*where, "--problem=truncated_image") == ["cut.png"]
    assert found(*where, "--problem=missing_caption") == ["bare.png"]
    at_256 = [] if trainer else ["--resolution=256"]

    def spoilt(name):  # ai-toolkit's buckets take each image's own shape and size.
        return [] if trainer == "ai-toolkit" else [name]

    assert found(*where, "--problem=tiny_image", *at_256) == spoilt("small.png")
    assert found(*where, "--min-crop=55%", *at_256) == spoilt("strip.png")


def test_the_crop_is_the_policys_in_every_route(served, cats):
    client, square = served.client, {"policy": "custom", "ratios": "1:1"}
    for least, images in (90, 1), (90.1, 0):
        which = {"filters": {"min_crop": least}}
        assert len(list(client.images(cats, policy=square, **which))) == images
        assert (
            client.buckets(cats, square, **which)["images"]
            == client.tags(cats, policy=square, **which)["images"]
            == images
        )
        assert (
            len(list(client.assignments(cats, square, **which)))
            == len(list(client.batches(cats, square, **which)))
            == images
        )
    fitted = client.buckets(cats, {"policy": "optimal", "count": 1}, filters={"min_crop": 50})
    assert (fitted["images"], fitted["worst_crop"] >= 0.5) == (1, True)


def test_frames_choose_among_videos_alone(found, folder):
    captioned(folder / "cats", "a.png")
    for frames in 3, 9:
        write_video(folder / f"cats/{frames}.mp4", frames, 128, 128, fps=24, caption="a walk")
    write(folder / "cats/bad.mp4", b"")
    config = diffusion_pipe(folder, "hunyuan-video", frame_buckets=[1, 9])
    for where in "cats", config:
        assert (found(where, "--max-frames=3"), found(where, "--min-frames=4")) == (["3.mp4"], ["9.mp4"])
        assert found(where, "--problem=unreadable_video") == ["bad.mp4"]
    assert found(config, "--problem=too_short_video") == ["3.mp4"]


def test_a_problem_of_a_sidecar_or_a_whole_folder_is_its_images(served, found, folder):
    captioned(folder / "cats", "a.png", "a_0256x0256.png")
    write(folder / "cats/a_0256x0256.npz", b"")
    write(folder / "cats/a.txt", b"caf\xe9")
    write_npz(folder / "cats/gone_0256x0256_flux.npz")
    write_image(folder / "cats/more/bare.png", 256, 256)
    write_image(folder / "cats/a.jfif", 8, 8, "JPEG")
    for kind, name in {
        "corrupt_cache": "a_0256x0256.png", "caption_encoding": "a.png", "missing_caption": "bare.png",
        "unread_format": "a.jfif",
    }.items():  # fmt: skip
        assert found("cats", f"--problem={kind}") == [name]
    assert found(ai_toolkit(folder), "--problem=missing_caption") == ["bare.png"]
    orphans = served.run("find", folder, "--problem=orphan_cache")
    assert (orphans.stdout, "1 such problem is of no image" in orphans.stderr) == ("", True)


def test_a_problem_that_cannot_be_looked_for_is_refused_and_no_broken_image_is_exported(served, cats):
    for kind, why in ("truncated", "Did you mean 'truncated_image'"), ("tiny_image", "Give `resolution`"):
        with pytest.raises(BadRequest, match=why):
            list(served.client.images(cats, filters={"problem": kind}))
    result = served.run("export", "jsonl", cats, "--problem=unreadable_image", "--out", "-")
    assert (result.returncode, result.stdout) == (1, "")
