"""musubi-tuner's clips, before any is cached."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsindex_client.musubi_clips import Extraction
from support.files import write, write_image, write_safetensors
from support.videos import write_video

DATASET = {"video_directory": "clips", "caption_extension": ".txt", "resolution": 64, "enable_bucket": True}


def plan(served, folder, *flags, **keys):
    write(folder / "set.json", json.dumps({"datasets": [DATASET | keys]}))
    return served.run("buckets", "--dataset-config", "set.json", *flags, cwd=folder)


def buckets(result):
    assert result.returncode == 0, result.stderr
    (dataset,) = json.loads(result.stdout)["datasets"]
    return {"{width}x{height}x{frames}".format(**bucket): bucket["samples"] for bucket in dataset["buckets"]}


@given(st.integers(5, 2000), st.integers(2, 60))
def test_uniform_clips_start_where_numpy_puts_them(frames, points):
    clips = Extraction("uniform", (5,), frame_sample=points).clips(frames, "wan")
    assert [clip.first for clip in clips] == sorted(set(np.linspace(0, frames - 5, points, dtype=int)))


def test_the_rate_is_converted_step_by_step_and_a_slow_source_loses_its_longest_clip():
    assert Extraction(source_fps=24.0).kept(7, "wan") == 4
    assert Extraction("head", (13, 25), source_fps=16.0).clips(100, "hv") == [(0, 13)]


def test_the_plan_names_short_videos_and_the_share_used_before_and_after_caching(served, folder):
    write_video(folder / "clips/long.mp4", 30)
    write_video(folder / "clips/short.mkv", 6)
    for number in range(12):
        write_image(folder / f"clips/frames.mp4/{number}.png", 48, 96)
    write(folder / "clips/frames.txt", "a folder")
    keys = {"target_frames": [10], "frame_extraction": "chunk"}
    result = plan(served, folder, "--json", **keys)
    assert buckets(result) == {"48x80x9": 1, "64x64x9": 3}
    use = {"videos": 3, "too_short": ["clips/short.mkv"], "frames": 48, "frames_used": 36}
    assert json.loads(result.stdout)["datasets"][0]["video_use"] == use
    for name in "long_00000-009_0064x0064_wan", "long_wan_te":
        write_safetensors(folder / f"clips/{name}.safetensors")
    text = plan(served, folder, **keys).stdout
    for said in "75% of the 48 frames", "clips/short.mkv", "3 clips are missing", "1 step per epoch":
        assert said in text


@pytest.mark.parametrize(
    ("keys", "flags", "complaint"),
    [
        ({"source_fps": 30}, [], "with a decimal point"),
        ({"source_fps": 30.0}, [], "Give --architecture"),
        ({"target_frames": 25}, [], "a list of whole numbers"),
        ({"frame_extraction": "slide", "frame_stride": 0}, [], "above 0"),
        ({"target_frames": [81]}, [], "1 video is too short"),
        ({"target_frames": [21]}, ["--architecture", "fp"], "shorter than one section"),
        ({}, ["--architecture", "mmh3"], "not for mmh3"),
    ],
)
def test_what_cannot_be_planned_is_named(served, folder, keys, flags, complaint):
    write_video(folder / "clips/a.mp4", 30)
    result = plan(served, folder, *flags, **keys)
    assert (result.returncode, complaint in result.stderr) == (1, True), result.stderr


def test_mmh3_has_a_step_of_32(served):
    assert served.client.assign([(1920, 1080)], {"architecture": "mmh3"})[0][:2] == (1344, 768)


def test_the_reference_datasets_get_musubis_own_clips_buckets_and_batches(served, folder, shared):
    shutil.copytree(shared / "reference/videos", folder, dirs_exist_ok=True)
    for name, case in json.loads((folder / "musubi.json").read_text())["configs"].items():
        write(folder / "set.json", json.dumps({"datasets": [case["dataset"] | {"cache_directory": name}]}))
        command = "--dataset-config", "set.json", "--architecture", case["architecture"], "--json"
        result = served.run("buckets", *command, cwd=folder)
        planned = json.loads(result.stdout)
        assert (buckets(result), planned["steps_per_epoch"]) == (case["buckets"], case["batches"]), name
        assert planned["datasets"][0]["video_use"]["too_short"] == case["no_clips"], name
        for cache in case["latents"] + case["text"]:
            write_safetensors(folder / name / cache, ["of_any_shape"])
        counts = json.loads(served.run("check", *command, cwd=folder).stdout)["counts"]
        assert not [kind for kind in counts if kind.endswith("_cache")], name
