"""Videos in the daemon: routes, costs, and life without PyAV."""

import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from dsindex_client import NotFound, Video
from support.files import write, write_image, write_safetensors
from support.videos import video_bytes, write_video

NO_READER = {"dsindex.formats.video.HAS_READER": False}


def lengths(daemon, folder, sync="exact"):
    return {video.path.rpartition("/")[2]: video.frames for video in daemon.client.videos(folder, sync=sync)}


def test_videos_are_served_apart_from_images(serve, data):
    write_video(data / "a.mp4", 9, rotation=90)
    write_video(data / "sub/b.mkv", 7, 32, 64, fps=16)
    write_image(data / "c.png", 5, 6)
    write(data / "empty.mp4", "")
    daemon = serve(data, ready=False)
    paths = [data / "sub/b.mkv", data / "a.mp4", data / "empty.mp4"]
    report = daemon.client.size_report(paths)
    assert report["sizes"] == [(32, 64), (64, 48), None]
    assert report["misses"] == {str(data / "empty.mp4"): "unreadable: it is empty"}
    assert daemon.client.sizes(paths[:2], exif="apply") == [(32, 64), (48, 64)]
    assert list(daemon.client.videos(data)) == [
        Video(f"{data}/a.mp4", 64, 48, 9, 25, 90),
        Video(f"{data}/sub/b.mkv", 32, 64, 7, 16, 0),
    ]
    assert daemon.sizes(data) == {"c.png": (5, 6)}
    root = daemon.wait_ready().root()
    assert (root["images"], root["videos"], root["unreadable"]) == (1, 2, 1)
    assert f'dsindex_files{{kind="videos",root="{data}"}} 2' in daemon.get("/metrics").body.decode()
    assert Image.open(io.BytesIO(daemon.get("/dashboard/thumbnail", path=data / "sub/b.mkv").body)).size == (32, 64)


@pytest.mark.parametrize("which", ["served", "polled"])
def test_exact_sees_each_change_to_a_video(request, which):
    daemon = request.getfixturevalue(which)
    folder = daemon.dir / "changing"
    for frames in 5, 8, 3:
        for name in "a.mp4", "b.webm":
            write_video(folder / name, frames)
        assert lengths(daemon, folder) == {"a.mp4": frames, "b.webm": frames}
    (folder / "a.mp4").unlink()
    (folder / "link.webm").symlink_to("b.webm")
    assert lengths(daemon, folder) == {"b.webm": 3, "link.webm": 3}


def test_an_mp4_takes_at_most_eight_reads_and_no_video_is_read_twice(serve, slow_drive):
    drive = slow_drive()
    for name in "a.mp4", "b.mov":
        assert (
            write_video(drive.backing / "indexed" / name, 120, 320, 240, noisy=True, caption=None).stat().st_size > 3e6
        )
    write_video(drive.backing / "whole/c.mkv", 9, caption=None)
    with drive.counting() as used:
        assert lengths(serve(drive.path / "indexed"), drive.path / "indexed") == {"a.mp4": 120, "b.mov": 120}
    assert used["read"] <= 2 * 8
    daemon = serve(drive.path)
    with drive.counting() as used:
        assert len(lengths(daemon.restart(), drive.path)) == 3
    assert used["open"] == 0


def test_images_are_answered_while_a_long_video_is_still_being_read(serve, slow_drive):
    drive = slow_drive("hdd")
    with write(drive.backing / "long.mpg", video_bytes("mpg", 50)).open("r+b") as file:
        file.truncate(2**34)
    with drive.counting():
        daemon = serve(drive.path, ready=False)
        assert daemon.get("/v1/videos", dir=drive.path, timeout=0.5).status == 503
    write_image(drive.backing / "a.png", 5, 6)
    write_video(drive.backing / "b.mp4", 3)
    assert daemon.sizes(drive.path, "exact") == {"a.png": (5, 6)}
    assert daemon.client.sizes([drive.path / "b.mp4"], sync="exact") == [(64, 48)]
    assert (daemon.root()["state"], daemon.stop()) == ("indexing", 0)


def test_without_the_extra_videos_are_counted_and_answers_say_so_until_it_is_installed(serve, data, tmp_path):
    write_video(data / "a.mp4", 9)
    write_video(data / "b.mkv", 7)
    daemon = serve(data, limits=NO_READER)
    assert daemon.root()["videos"] == 2
    assert "`video` extra" in daemon.client.status()["warnings"][0]
    assert daemon.get("/v1/videos", dir=data).lines()[-1]["skipped_videos"] == 2
    assert "`video` extra" in daemon.client.size_report([data / "a.mp4"])["misses"][str(data / "a.mp4")]
    with pytest.raises(NotFound, match="`video` extra"):
        list(daemon.client.videos(data))
    config = write(tmp_path / "set.toml", f"[[datasets]]\nvideo_directory = '{data}'\ncaption_extension = '.txt'")
    for command in ("check", "buckets"):
        for what in ([data], ["--dataset-config", config]):
            result = daemon.run(command, *what)
            assert "`video` extra" in result.stderr and "No problems" not in result.stdout, (command, what)
    daemon.stop()
    assert lengths(serve(data, db=daemon.db, ready=False), data, "none") == {"a.mp4": 9, "b.mkv": 7}


def test_an_index_from_before_videos_gains_them_and_reopens_no_image(serve, data):
    write_image(data / "a.png", 5, 6)
    write_video(data / "b.mp4", 9)
    daemon = serve(data)
    daemon.stop()
    with closing(sqlite3.connect(daemon.db)) as connection, connection:
        connection.execute("DELETE FROM files WHERE kind = 8")
        connection.execute(
            "INSERT INTO files (folder_id, name, kind, state, link, inode) VALUES (1, ?, 0, 0, 0, 0)", [b"b.mp4"]
        )
        connection.execute("UPDATE folders SET rules = 'earlier'")
    assert lengths(daemon.start(), data, "none") == {"b.mp4": 9}
    assert daemon.wait_ready().root()["drive_operations"]["open"] == 1


def test_buckets_and_exports_show_videos_and_say_where_they_leave_them_out(served, folder, dsindex):
    for name, frames in ("a.mp4", 10), ("b.mkv", 20), ("c.avi", 45):
        write_video(folder / name, frames, caption="=walks")
    assert json.loads(dsindex("buckets", ".", "--json", cwd=folder))["video_sizes"] == [
        {"width": 64, "height": 48, "videos": 3, "min_frames": 10, "median_frames": 20, "max_frames": 45,
         "seconds": 3, "fps": [25]}
    ]  # fmt: skip
    assert "3 videos, lasting 3 s" in dsindex("buckets", ".", cwd=folder)
    lines = dsindex("export", "musubi", ".", "--out", "-", cwd=folder).splitlines()
    assert json.loads(lines[0]) == {"video_path": f"{folder}/a.mp4", "caption": "=walks"}
    write_image(folder / "poster.png", 5, 6)
    result = served.run("export", "jsonl", folder, "--out", "-")
    assert (len(result.stdout.splitlines()), "3 videos are left out" in result.stderr) == (1, True)
    rows = list(csv.DictReader(dsindex("export", "csv", ".", "--videos", "--out", "-", cwd=folder).splitlines()))
    assert [(row["frames"], row["caption"]) for row in rows] == [(n, "'=walks") for n in ("10", "20", "45")]


def test_an_earlier_releases_count_is_made_again_and_makes_no_latent_stale(serve, data):
    for name in "a.mp4", "b.avi":
        video = write_video(data / name, 9)
        write_safetensors(data / f"{video.stem}_00000-009_0064x0048_wan.safetensors")
        video.chmod(0o600)
    (daemon := serve(data)).stop()
    with closing(sqlite3.connect(daemon.db)) as index, index:
        index.execute("UPDATE files SET traits = NULL, checksum = NULL, content = ? WHERE kind = 8", [b"[80, 25, 0]"])
    assert [video.frames for video in daemon.start().client.videos(data)] == [9, 9]
    assert "stale_cache" not in daemon.client.problems(data)["counts"]
