"""Links: to files on other drives, in meshes, and as the way to a root."""

import itertools
import json
import os
import subprocess

import pytest

from dsindex_client import NotFound, Offline
from support.daemon import wait_for
from support.files import write, write_image

NEVER_POLL = ("--poll-interval", 3600)


@pytest.mark.parametrize("fault", ["hang", "unmount", "fail", "unmount and restart"])
def test_links_to_a_drive_that_is_lost_keep_their_facts_and_hold_up_nothing_else(serve, slow_drive, data, fault):
    drive = slow_drive()
    write_image(data / "own/c.png", 5, 6)
    write_image(data / "d.png", 7, 8)
    for name in "a.png", "b.png":
        write_image(drive.backing / name, 1, 2)
        (data / name).symlink_to(drive.path / name)
    daemon = serve(data, *NEVER_POLL)
    before = daemon.sizes(data, "exact")
    getattr(drive, fault.split()[0])()
    if "restart" in fault:
        daemon.restart()
    with pytest.raises(Offline, match="links to a drive that is offline"):
        daemon.sizes(data, "exact")
    assert daemon.sizes(data) == before and daemon.client.buckets(data)["offline"]
    assert (daemon.client.status()["state"], daemon.root()["offline_folders"]) == ("degraded", [])
    write_image(data / "d.png", 9, 9)
    assert daemon.client.sizes([data / "d.png", data / "own/c.png"], sync="exact") == [(9, 9), (5, 6)]
    drive.unmount()
    (drive.backing / "b.png").unlink()
    drive.mount()
    assert sorted(daemon.sizes(data, "exact")) == ["a.png", "d.png", "own/c.png"]
    assert (daemon.wait_ready().root()["unreadable"], drive.stats()["open"]) == (1, 0)


@pytest.mark.parametrize("watch", ["poll", "events"])
def test_a_hang_ends_with_its_mount(serve, slow_drive, watch):
    hung = slow_drive()
    write_image(hung.backing / "a.png", 1, 2)
    daemon = serve(hung.path, "--watch", watch)
    hung.hang()
    assert daemon.get("/v1/images", dir=hung.path, sync="exact", timeout=0.2).status == 503
    subprocess.run(["fusermount3", "-uz", hung.path], check=True)
    write_image(hung.backing / "b.png", 3, 4)
    slow_drive(backing=hung.backing, path=hung.path)
    wait_for(lambda: daemon.get("/v1/images", dir=hung.path, sync="exact").status == 200, 8)
    assert len(daemon.sizes(hung.path, "exact")) == 2


def test_a_mesh_of_links_stops_at_the_limit_and_says_so(serve, data):
    for number in range(5):
        write_image(data / f"{number}/a.png", 1, 1)
    for one, other in itertools.permutations(range(5), 2):
        (data / f"{one}/to{other}").symlink_to(f"../{other}")
    daemon = serve(data)
    assert len(daemon.sizes(data, "exact")) == 5 + 20 + 5 * 32
    assert daemon.client.buckets(data)["unreadable_folders"]
    (warning,) = daemon.client.status()["warnings"]
    assert "the limit is 32 ways" in warning


@pytest.fixture
def linked(serve, tmp_path):
    """A daemon whose root is `link`, which leads to `real`, as `other` does too."""
    for name in "set/train/cat/a.png", "set/train/dog/b.png":
        write(write_image(tmp_path / "real" / name, 64, 64).with_suffix(".txt"), "a pet")
    for name in "link", "other":
        (tmp_path / name).symlink_to("real")
    return serve(tmp_path / "link")


@pytest.mark.parametrize("spelling", ["link", "real", "other"])
def test_answers_are_spelled_as_they_were_asked(linked, tmp_path, spelling):
    client, cats = linked.client, tmp_path / spelling / "set/train/cat"
    write(cats / "empty.png", b"")
    paths = [str(cats / "a.png")]
    assert [image.path for image in client.images(cats, sync="exact")] == paths == next(client.batches(cats)).paths
    assert (client.sizes(paths), client.image(paths[0])["captions"]) == ([(64, 64)], [str(cats / "a.txt")])
    assert {problem["path"] for problem in client.problems(cats)["problems"]} == {str(cats / "empty.png")}


@pytest.mark.parametrize("spellings", [["real"] * 2, ["other"] * 2, ["link", "real"]], ids=" and ".join)
def test_check_finds_a_listed_file_by_any_spelling(linked, tmp_path, spellings):
    write(tmp_path / "real/set/empty.png", b"")
    paths = (
        tmp_path / top / "set" / name for top, name in zip(spellings, ["train/cat/a.png", "empty.png"], strict=True)
    )
    write(tmp_path / "list.jsonl", "".join(json.dumps({"image_path": str(p), "caption": "a"}) + "\n" for p in paths))
    config = '[[datasets]]\nresolution = 64\nimage_jsonl_file = "list.jsonl"\ncache_directory = "caches"\n'
    result = linked.run("check", "--dataset-config", write(tmp_path / "data.toml", config), cwd=tmp_path)
    assert (result.returncode, "empty.png" in result.stdout) == (1, True), result.stderr


@pytest.mark.parametrize("command", ["pack litdata", "export dinov2 --link-tree ../../tree", "export jsonl"])
def test_commands_work_from_inside_a_root_behind_a_link(linked, tmp_path, command):
    result = linked.run(*command.split(), ".", "--out", out := tmp_path / "out", cwd=tmp_path / "link/set")
    assert (result.returncode, os.path.exists(out)) == (0, True), result.stderr


def test_a_missing_folder_behind_a_link_is_refused_for_what_it_is(serve, data, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "into").symlink_to(data)
    (data / "out").symlink_to(tmp_path / "elsewhere")
    client = serve(data).client
    for missing in tmp_path / "into/typo", data / "out/typo":
        with pytest.raises(NotFound, match="not an indexed folder"):
            client.buckets(missing)
