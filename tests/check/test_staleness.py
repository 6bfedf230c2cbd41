"""A cache is stale when its source's content has changed since, whatever the files' times say."""

import os
import sqlite3
import time
from contextlib import closing

import pytest
from PIL import Image

from support.daemon import wait_for
from support.files import write, write_image, write_npz, write_safetensors

LONG_AGO = 1e9, 1e9


def stale(daemon, folder):
    problems = daemon.client.problems(folder, sync="exact", kind="stale_cache")["problems"]
    return sorted(os.path.basename(problem["path"]) for problem in problems)


def after_a_tick(folder):
    """Wait until the file system's clock has moved on."""
    probe = folder / ".clock"
    before = write(probe, "").stat().st_mtime_ns
    wait_for(lambda: write(probe, "").stat().st_mtime_ns > before, every_s=0.001)


@pytest.fixture(params=["served", "polled"])
def cached(request):
    """A daemon, and a folder of cached images that it has seen."""
    daemon = request.getfixturevalue(request.param)
    folder = daemon.dir / f"{request.node.name}/set"
    for stem in "ab":
        os.utime(write_image(folder / f"{stem}.png", 64, 48), LONG_AGO)
        os.utime(write(folder / f"{stem}.txt", f"cat {stem}"), LONG_AGO)
        write_npz(folder / f"{stem}_0064x0048_flux.npz")
        write_npz(folder / f"{stem}_flux_te.npz")
    assert stale(daemon, folder) == []
    after_a_tick(folder)
    return daemon, folder


def test_an_older_picture_moved_over_a_cached_one_makes_its_latent_stale_until_it_is_made_again(cached, tmp_path):
    daemon, folder = cached
    Image.new("RGB", (64, 48), "red").save(other := folder.parent / "other.png")
    os.utime(other, (5e8, 5e8))
    other.replace(folder / "a.png")
    assert stale(daemon, folder) == ["a_0064x0048_flux.npz"]
    after_a_tick(folder)
    write_npz(folder / "a_0064x0048_flux.npz")
    assert stale(daemon, folder) == []


def test_a_copy_that_is_dated_back_after_we_saw_it_is_stale_only_if_it_replaced_another_picture(cached):
    daemon, folder = cached
    os.utime(write_npz(folder / "c_0064x0048_flux.npz"), (1.5e9, 1.5e9))
    for stem in "ac":
        Image.new("RGB", (64, 48), "red").save(folder / f"{stem}.png")
        stale(daemon, folder)
        os.utime(folder / f"{stem}.png", LONG_AGO)
    assert stale(daemon, folder) == ["a_0064x0048_flux.npz"]


def test_two_captions_swapped_by_moves_make_both_text_caches_stale(cached):
    daemon, folder = cached
    for old, new in ("a.txt", "held"), ("b.txt", "a.txt"), ("held", "b.txt"):
        (folder / old).rename(folder / new)
        stale(daemon, folder)
    assert stale(daemon, folder) == ["a_flux_te.npz", "b_flux_te.npz"]


def test_a_touch_or_a_chmod_is_no_change_but_an_edit_is(cached):
    daemon, folder = cached
    (folder / "a.txt").touch()
    write(folder / "b.txt", "cat b")
    for name in "a.png", "a.txt", "a_flux_te.npz":
        (folder / name).chmod(0o600)
    assert stale(daemon, folder) == []
    write(folder / "a.txt", "dog a")
    assert stale(daemon, folder) == ["a_flux_te.npz"]


def test_what_was_seen_outlasts_a_restart_and_a_move_of_the_folder(serve, data):
    for stem in "ab":
        write_image(data / f"old/{stem}.png", 64, 48)
        os.utime(write(data / f"old/{stem}.txt", stem), LONG_AGO)
        write_npz(data / f"old/{stem}_flux_te.npz")
    daemon = serve(data)
    after_a_tick(data)
    os.utime(write(data / "old/a.txt", "edited"), LONG_AGO)
    (data / "old/b.txt").touch()
    assert stale(daemon, data) == stale(daemon.restart().wait_ready(), data) == ["a_flux_te.npz"]
    (data / "old").rename(data / "new")
    assert stale(daemon, data) == ["a_flux_te.npz"]


def test_a_cache_that_records_its_caption_is_judged_by_that_alone(served, folder):
    for stem, encoded in {"same": "a cat", "other": "a dog"}.items():
        write_image(folder / f"{stem}.png", 64, 48)
        write(folder / f"{stem}.txt", "a cat\r\n")
        path = write_safetensors(folder / f"{stem}_qi_te.safetensors", ["text"], caption1=encoded)
        os.utime(path, LONG_AGO if stem == "same" else (time.time() + 60,) * 2)
    assert stale(served, folder) == ["other_qi_te.safetensors"]


def test_traits_that_an_earlier_format_lacks_are_read_behind_the_other_answers(serve, slow_drive):
    drive = slow_drive()
    for number in range(40):
        Image.new("RGBA", (8, 8)).save(drive.backing / f"{number}.png")
        write_image(drive.backing / f"{number}j.jpg", 8, 8)
    daemon = serve(drive.path)
    daemon.stop()
    with closing(sqlite3.connect(daemon.db)) as index, index:
        index.executescript("UPDATE files SET traits = NULL; DELETE FROM folder_results")
    drive.unmount()
    assert len(daemon.start().sizes(drive.path)) == 80
    wait_for(lambda: daemon.root()["state"] == "offline")
    assert daemon.client.problems(drive.path)["counts"]["not_checked"] == 1
    slow_drive(backing=drive.backing, path=drive.path)
    assert daemon.wait_ready().client.problems(drive.path)["counts"]["transparency"] == 40
    assert daemon.root()["drive_operations"]["open"] == 40
