"""What `dsindex check` says of videos."""

import json
import os
from contextlib import chdir

from support.files import write, write_image, write_safetensors
from support.in_process import run_command
from support.videos import video_bytes, write_video
from videos.test_plan import DATASET


def check(served, folder, *arguments):
    """The exit code, and each problem's name, kind and severity."""
    with chdir(folder):
        status, report = run_command("check", *arguments, "--url", served.url)
    return status, {(os.path.basename(each["path"]), each["kind"], each["severity"]) for each in report["problems"]}


def check_dataset(served, folder, *flags, **keys):
    config = {key: value for key, value in (DATASET | keys).items() if value is not None}
    return check(
        served, folder, "--dataset-config", write(folder / "set.json", json.dumps({"datasets": [config]})), *flags
    )


def test_a_folder_of_videos_has_each_fault_named(served, folder):
    write_video(folder / "sound.mp4", 9)
    write_video(folder / "phone.mov", 9, rotation=-90)
    write_video(folder / "bare.webm", 9, caption=None)
    write_video(folder / "cut.mkv", 9).write_bytes(video_bytes("mkv", 9)[:-40])
    write_video(folder / "empty.mp4", 9).write_bytes(b"")
    write_video(folder / "latin.mp4", 9, caption=b"caf\xe9")
    for stem in "sound", "gone", "phone":
        for ending in "00000-009_0064x0064_wan", "wan_te":
            cache = write_safetensors(folder / f"{stem}_{ending}.safetensors")
            if stem == "phone":
                os.utime(cache, (1, 1))
    assert check(served, folder, ".") == (1, {
        ("phone.mov", "rotated_video", "warning"),
        ("bare.webm", "uncaptioned_video", "warning"),
        ("cut.mkv", "unreadable_video", "error"),
        ("empty.mp4", "unreadable_video", "error"),
        ("latin.txt", "caption_encoding", "error"),
        ("gone_00000-009_0064x0064_wan.safetensors", "orphan_cache", "warning"),
        ("gone_wan_te.safetensors", "orphan_cache", "warning"),
        ("phone_00000-009_0064x0064_wan.safetensors", "stale_cache", "warning"),
        ("phone_wan_te.safetensors", "stale_cache", "warning"),
    })  # fmt: skip
    missing = {name for name, kind, _ in check(served, folder, ".", "--model", "wan")[1] if kind == "missing_cache"}
    assert missing == {"bare.webm", "latin.mp4"}


def test_the_deep_check_finds_a_damaged_frame(served, folder):
    data = bytearray(write_video(folder / "a.mp4", 30, noisy=True).read_bytes())
    data[len(data) // 3 : len(data) // 2] = b"\xff" * (len(data) // 2 - len(data) // 3)
    write(folder / "a.mp4", data)
    assert check(served, folder, ".") == (0, set())
    assert check(served, folder, ".", "--deep") == (1, {("a.mp4", "unreadable_video", "error")})


def test_a_dataset_file_adds_what_depends_on_the_clips(served, folder):
    write_video(folder / "clips/wide.mp4", 30, fps=30)
    write_video(folder / "clips/tall.mp4", 30, 48, 96, fps=24)
    write_video(folder / "clips/short.mp4", 8, fps=30)
    write(folder / "clips/poster.png", "no image, and no concern of a dataset of videos")
    keys = {"target_frames": [9], "source_fps": 30.0, "cache_directory": "cache"}
    assert check_dataset(served, folder, **keys) == (0, {("clips", "not_checked", "warning")})
    for name in "wide_00000-009_0064x0064_wan", "wide_00000-005_0064x0064_wan", "wide_wan_te", "gone_wan_te":
        write_safetensors(folder / f"cache/{name}.safetensors")
    expected = {
        ("short.mp4", "too_short_video", "warning"),
        ("tall.mp4", "rate_mismatch", "warning"),
        ("tall.mp4", "missing_cache", "warning"),
        ("wide_00000-005_0064x0064_wan.safetensors", "stale_cache", "warning"),
        ("gone_wan_te.safetensors", "orphan_cache", "warning"),
    }
    assert check_dataset(served, folder, **keys) == (0, expected)
    mixed = check_dataset(served, folder, **keys, enable_bucket=False, batch_size=2)
    assert mixed == (0, expected | {("clips", "not_checked", "warning")})  # That depends on the version.
    mixed = check_dataset(served, folder, "--trainer-version=0.3.4", **keys, enable_bucket=False, batch_size=2)
    assert mixed == (1, expected | {("clips", "mixed_shapes", "error")})
    (folder / "clips/wide.txt").unlink()
    assert check_dataset(served, folder, **keys) == (1, expected | {("wide.mp4", "uncaptioned_video", "error")})


def test_a_list_of_videos_is_checked_and_a_dataset_of_images_minds_no_video(served, folder):
    write_video(folder / "clips/a.mp4", 9, caption=None)
    write(folder / "clips/unlisted.mp4", "")
    write_image(folder / "clips/walk.v1/0.png", 64, 48)
    lines = (json.dumps({"video_path": f"clips/{name}", "caption": "x"}) for name in ("a.mp4", "walk.v1", "gone.mp4"))
    write(folder / "list.jsonl", "\n".join(lines))
    listed = check_dataset(served, folder, video_directory=None, video_jsonl_file="list.jsonl", cache_directory="cache")
    assert listed == (1, {("gone.mp4", "unreadable_video", "error")})
    write_image(folder / "clips/b.png", 64, 48)
    write(folder / "clips/b.txt", "an image")
    assert check_dataset(served, folder, video_directory=None, image_directory="clips") == (
        0,
        {("walk.v1", "skipped_folder", "warning")},
    )
