"""What /v1/problems finds, and what it leaves alone."""

import os
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from dsindex.buckets import Histogram, Params
from dsindex.model import MAX_SIDE
from dsindex.trainers.registry import build
from support.daemon import wait_for
from support.files import image_bytes, write, write_image, write_npz, write_safetensors
from support.videos import write_video


def captioned(path, width=64, height=48, **options):
    write(path.with_suffix(".txt"), "a cat")
    return write_image(path, width, height, **options)


def age(path):
    os.utime(path, (1e9, 1e9))


def found(daemon, folder, **query):
    """(relative path, kind, severity) of every problem, having checked that the counts agree."""
    listed, cursor = [], None
    while True:
        page = daemon.client.problems(folder, sync="none" if cursor else "exact", cursor=cursor, **query)
        listed += page["problems"]
        if not (cursor := page["next"]):
            break
    assert Counter(problem["kind"] for problem in listed) == page["counts"]
    assert sum(problem["severity"] == "error" for problem in listed) == page["errors"]
    assert all(problem["message"] and problem["remedy"] for problem in listed)
    return sorted((os.path.relpath(p["path"], folder), p["kind"], p["severity"]) for p in listed)


def test_clean_dataset_reports_nothing(serve, data):
    for name in ("img1.png", "img10.JPG", "img1_a.jpeg", "a.b.webp", "a_512x512.png", "caf\udce9.png", "a.bmp"):
        stem = captioned(data / name).stem
        write_npz(data / f"{stem}_0064x0048_flux.npz")
        write_npz(data / f"{stem}_flux_te.npz")
        write_safetensors(data / f"{stem}_0064x0048_qi.safetensors")
        write_safetensors(data / f"{stem}_qi_te.safetensors")
    write_npz(data / "img1.npz")
    captioned(data / "extended.webp", orientation=1)
    write_npz(data / "extended_0063x0047_sdxl.npz")
    for name in ("my_lora.safetensors", "lora_512x512_v2.safetensors", "clip_te.safetensors"):
        write_safetensors(data / name)
    for stem in "clip", "film":
        write_video(data / f"{stem}.mp4", 5)
        write_safetensors(data / f"{stem}_wan_te.safetensors")
    write_safetensors(data / "clip_00000-005_0640x0480_wan.safetensors")
    write_safetensors(data / "cache/img1_0064x0048_qi.safetensors")
    write(data / "README.txt", b"\xff")
    write(data / "._img1.png", b"resource fork")
    assert found(serve(data), data) == []


def test_each_fault_is_named_once_with_its_kind_and_severity(serve, data):
    names = "broken mismatch twin empty blank latin bom resized old edited long dangling"
    for name in names.split():
        captioned(data / f"{name}.png")
    write(data / "broken.png", b"<html>")
    write_image(data / "mismatch.png", 8, 8, "JPEG")
    captioned(data / "turned.jpg", orientation=6)
    write_image(data / "twin.jpg", 8, 8)
    write_image(data / "bare.png", 8, 8)
    captioned(data / "mixed.Jpg")
    captioned(data / "moving.gif")
    write(data / "empty.txt", "")
    write(data / "blank.txt", " \r\n")
    write(data / "latin.txt", b"\xef\xbb\xbfcaf\xe9")
    write(data / "bom.txt", b"\xef\xbb\xbfa cat")
    write(data / "long.txt", "a" * 100_000)
    (data / "dangling.txt").unlink()
    (data / "dangling.txt").symlink_to("nowhere")
    write(data / "bom_0064x0048_flux.npz", b"PK")
    write_npz(data / "gone_0064x0048_flux.npz")
    write_safetensors(data / "gone_qi_te.safetensors")
    write_npz(data / "resized_0063x0047_flux.npz")
    age(write_npz(data / "old_0064x0048_flux.npz"))
    age(write_npz(data / "edited_flux_te.npz"))
    (data / "folder.png").mkdir()
    daemon = serve(data)
    assert found(daemon, data, limit=3) == [
        ("bare.png", "missing_caption", "warning"),
        ("blank.txt", "empty_caption", "warning"),
        ("bom.txt", "caption_bom", "warning"),
        ("bom_0064x0048_flux.npz", "corrupt_cache", "error"),
        ("broken.png", "unreadable_image", "error"),
        ("dangling.txt", "unreadable_caption", "error"),
        ("edited_flux_te.npz", "stale_cache", "warning"),
        ("empty.txt", "empty_caption", "error"),
        ("folder.png", "unreadable_image", "error"),
        ("gone_0064x0048_flux.npz", "orphan_cache", "warning"),
        ("gone_qi_te.safetensors", "orphan_cache", "warning"),
        ("latin.txt", "caption_encoding", "error"),
        ("long.txt", "too_large", "warning"),
        ("mismatch.png", "format_mismatch", "warning"),
        ("mixed.Jpg", "skipped_by_trainer", "warning"),
        ("moving.gif", "skipped_by_trainer", "warning"),
        ("old_0064x0048_flux.npz", "stale_cache", "warning"),
        ("resized_0063x0047_flux.npz", "stale_cache", "warning"),
        ("turned.jpg", "exif_rotated", "warning"),
        ("twin.jpg", "shared_stem", "warning"),
        ("twin.png", "shared_stem", "warning"),
    ]
    (latin,) = daemon.client.problems(data, kind="caption_encoding")["problems"]
    assert "offset 6" in latin["message"]
    assert ("empty.txt", "empty_caption", "warning") in found(daemon, data, policy={"policy": "musubi"})


def test_folder_without_captions_is_one_line_and_its_images_are_still_checked(serve, data):
    oddities = {
        "plain": ("b.jpg", image_bytes(8, 8, "JPEG"), []),
        "twin": ("caf\udce9.jpg", image_bytes(8, 8, "JPEG"), ["shared_stem"] * 2),
        "broken": ("b.png", b"", ["unreadable_image"]),
        "mismatch": ("b.jpg", image_bytes(8, 8), ["format_mismatch"]),
        "turned": ("b.png", image_bytes(8, 8, orientation=8), ["exif_rotated"]),
        "skipped": ("b.Png", image_bytes(8, 8), ["skipped_by_trainer"]),
        "folder": ("b.png/x", b"", ["unreadable_image"]),
        "readme": ("README.txt", b"masks", []),
    }
    for folder, (name, content, _) in oddities.items():
        write(data / folder / name, content)
        for plain in ("a.png", "caf\udce9.png", "z.png"):
            write_image(data / folder / plain, 8, 8)
    daemon = serve(data)
    for folder, (_, _, kinds) in oddities.items():
        first, *rest = found(daemon, data / folder)
        assert first == (".", "missing_caption", "warning")
        assert [kind for _, kind, _ in rest] == kinds, folder


def test_pages_of_a_big_folder_list_each_problem_once(serve, data):
    captioned(data / "j.png")  # its stem starts every name in the second half
    expected = []
    for stem in (f"{letter}{number}" for letter in "ij" for number in range(1200)):
        write_image(data / f"{stem}.png", 8, 8)
        if int(stem[1:]) % 7:
            write(data / f"{stem}.txt", "a cat")
        else:
            expected.append((f"{stem}.png", "missing_caption", "warning"))
    daemon = serve(data)
    assert found(daemon, data, limit=50) == sorted(expected)
    daemon.stop()
    hasty = serve(
        data,
        db=daemon.db,
        limits={f"dsindex.check.indexed.report.{name}": 0 for name in ("_LEAST_ROWS", "_ROWS_PER_PROBLEM")},
    )
    assert 0 < len(hasty.client.problems(data)["problems"]) < len(expected)
    assert found(hasty, data) == sorted(expected)


def test_missing_caches_are_those_of_the_given_model_and_bucket(serve, data):
    for name in ("done", "other_bucket", "other_model", "no_text", "legacy"):
        captioned(data / f"{name}.png", 60, 60)
        if name != "no_text":
            write_npz(data / f"{name}_flux_te.npz")
    for name, key in (("done", "64x64"), ("no_text", "64x64"), ("other_bucket", "128x128")):
        write_npz(data / f"{name}_0060x0060_flux.npz", **{f"latents_{key}": np.zeros(1)})
    write_npz(data / "other_model_0060x0060_sdxl.npz")
    write_npz(data / "legacy.npz")
    daemon = serve(data)

    def lacking(model, resolution):
        problems = found(daemon, data, model=model, policy={"resolution": resolution})
        assert {kind for _, kind, _ in problems} == {"missing_cache", "tiny_image"}
        return [path.removesuffix(".png") for path, kind, _ in problems if kind == "missing_cache"]

    assert lacking("flux", "512") == ["legacy", "no_text", "other_bucket", "other_model"]
    assert lacking("flux", "1024") == ["done", "legacy", "no_text", "other_model"]
    assert lacking("sdxl", "1024") == ["done", "no_text", "other_bucket"]
    assert found(daemon, data) == []


def test_cache_dir_pairs_caches_with_the_images_of_every_folder(serve, data):
    for name in ("x/a", "x/b", "y/c", "y/d"):
        captioned(data / f"{name}.png")
    for stem in ("a", "c", "d", "gone"):
        write_safetensors(data / f"cache/{stem}_0064x0048_wan.safetensors")
        write_safetensors(data / f"cache/{stem}_wan_te.safetensors")
    age(data / "cache/c_wan_te.safetensors")
    write(data / "cache/d_0064x0048_wan.safetensors", b"")
    daemon = serve(data)
    assert found(daemon, data, cache_dir=data / "cache", model="wan", limit=2) == [
        ("cache/c_wan_te.safetensors", "stale_cache", "warning"),
        ("cache/d_0064x0048_wan.safetensors", "corrupt_cache", "error"),
        ("cache/gone_0064x0048_wan.safetensors", "orphan_cache", "warning"),
        ("cache/gone_wan_te.safetensors", "orphan_cache", "warning"),
        ("x/b.png", "missing_cache", "warning"),
    ]
    (data / "x/a.png").unlink()
    assert ("cache/a_wan_te.safetensors", "orphan_cache", "warning") in found(
        daemon, data, cache_dir=data / "cache", model="wan"
    )


def test_images_without_a_bucket_depend_on_the_policy(serve, data):
    captioned(data / "fine.png", 100, 100)
    captioned(data / "sub/sliver.png", 500, 10)
    captioned(data / "turned.jpg", 500, 12, orientation=6)
    daemon = serve(data)
    for exif in ("ignore", "apply"):
        problems = found(daemon, data, policy={"no_upscale": True, "exif": exif}, limit=1)
        assert [path for path, kind, _ in problems if kind == "no_bucket"] == ["sub/sliver.png", "turned.jpg"]
    assert "no_bucket" not in daemon.client.problems(data)["counts"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"enable_bucket": False},
        {"policy": "sd-scripts"},
        {"policy": "sd-scripts", "enable_bucket": False},
        {"policy": "custom", "ratios": "1:1,16:9"},
        {"policy": "optimal", "count": 3},
    ],
)
def test_every_image_gets_a_bucket_where_upscaling_is_allowed(options):
    width, height = np.array(np.meshgrid(*[[1, 2, 15, 1000, 65535, MAX_SIDE]] * 2)).reshape(2, -1)
    policy = build(Params(**options), Histogram(width, height, np.ones_like(width)))
    assert policy.place(width, height).assigned.all()


def test_counts_are_stored_unasked_and_follow_a_change_made_while_stopped(serve, data):
    captioned(data / "a.png")
    write(data / "a.txt", "")
    daemon = serve(data)

    def stored():
        with closing(sqlite3.connect(daemon.db)) as index:
            return index.execute("SELECT value FROM folder_results WHERE topic = 'problem counts'").fetchall()

    assert b"empty_caption" in wait_for(stored)[0][0]
    assert daemon.restart().client.problems(data)["counts"] == {"empty_caption": 1}
    daemon.stop()
    write(data / "a.txt", "a cat")
    assert found(daemon.start(), data) == []


def test_folder_that_cannot_be_read_is_an_error(serve, data):
    captioned(data / "locked/a.png")
    (data / "locked").chmod(0)
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    try:
        assert found(serve(data, prefix=unprivileged), data) == [("locked", "unreadable_folder", "error")]
    finally:
        (data / "locked").chmod(0o700)


def test_bad_parameters_are_refused_by_name(serve, data, tmp_path):
    daemon = serve(data)
    for name, value in (("cursor", "é"), ("cursor", "WzFd"), ("model", "fluxx"), ("limit", -1)):
        reply = daemon.get("/v1/problems", dir=data, **{name: value})
        assert (reply.status, reply.json()["error"]["message"].split(":")[0]) == (422, name)
    assert daemon.get("/v1/problems", dir=data, cache_dir=tmp_path).status == 404


def test_check_from_the_index_costs_no_drive_operation(serve, slow_drive):
    drive = slow_drive()
    captioned(drive.backing / "a.png")
    write_npz(drive.backing / "gone_0064x0048_flux.npz")
    daemon = serve(drive.path, "--poll-interval", 3600)
    with drive.counting() as used:
        assert daemon.client.problems(drive.path, sync="none")["counts"] == {"orphan_cache": 1}
    assert used["open"] + used["list"] + used["read"] == 0


def test_faults_of_shards_and_splits_are_reported_too(serve, data):
    write(data / "train-00000-of-00001.tfrecord", b"")
    for folder in ("train/cat", "train/dog", "val/cat"):
        captioned(data / folder / "a.png")
    assert found(serve(data), data) == [
        ("train-00000-of-00001.tfrecord", "shard_empty", "error"),
        ("val/dog", "class_missing", "warning"),
    ]


def test_retries_wait_for_the_sync_of_the_cache_folder_too(serve, slow_drive):
    drive = slow_drive("hdd")
    captioned(drive.backing / "images/a.png")
    (drive.backing / "cache").mkdir()
    daemon = serve(drive.path, "--poll-interval", 3600)
    for number in range(20):
        write_safetensors(drive.backing / f"cache/gone{number}_wan_te.safetensors")
    query = {"dir": drive.path / "images", "cache_dir": drive.path / "cache", "sync": "exact", "timeout": 0.01}
    sync_ids = set()
    while (reply := daemon.get("/v1/problems", **query)).status == 503:
        query["sync_id"] = reply.json()["error"]["sync_id"]
        sync_ids.add(query["sync_id"])
    assert len(sync_ids) == 1
    assert reply.json()["counts"] == {"orphan_cache": 20}


def test_on_windows_a_caption_pairs_with_its_image_in_any_letter_case(serve, data):
    for image, caption in ("Cat.png", "cAT.txt"), ("dog.png", "DOG.txt"), ("emu.png", "emu.txt"):
        write_image(data / image, 64, 64)
        write(data / caption, "an animal")
    client = serve(data, limits={"dsindex.store.letter_case.IS_IGNORED": True}).client
    assert client.problems(data)["counts"] == {}
    assert client.tags(data)["tags"] == [{"tag": "an animal", "images": 3}]


def test_a_big_folder_under_a_policy_is_followed_in_stretches_with_the_same_problems(serve, data):
    for number in range(60):
        captioned(data / f"{number:02}.png", 512, 512)
        if not number % 5:
            write(data / f"{number:02}.png", b"")
        if number % 2:  # Last, or it would be stale whenever the clock ticks in between.
            write_npz(data / f"{number:02}_0512x0512_flux.npz", latents_64x64=[0])
    write_npz(data / "01_flux_te.npz")
    query = {"model": "flux", "policy": {"resolution": 512}, "limit": 7}
    whole = found(serve(data), data, **query)
    assert Counter(each[1:] for each in whole) == {
        ("unreadable_image", "error"): 6,
        ("unreadable_image", "warning"): 6,  # Their latents stand in for them.
        ("missing_cache", "warning"): 53,
    }
    assert found(serve(data, limits={"dsindex.check.indexed.examine.DRY_RUN_ROWS": 10}), data, **query) == whole


def test_the_dashboard_has_the_problems_of_the_policy_that_is_chosen(serve, data):
    captioned(data / "a.avif", 1024, 1024)
    write(data / "a.txt", "one\ntwo")
    daemon = serve(data)
    for policy, kinds in {"": ["caption_lines"], "musubi": [], "sd-scripts": ["skipped_by_trainer"]}.items():
        page = daemon.get("/", policy=policy).body.decode()
        assert [kind for kind in ("caption_lines", "skipped_by_trainer") if kind in page] == kinds
        assert list(daemon.client.problems(data, {"policy": policy})["counts"]) == kinds
