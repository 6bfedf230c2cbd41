"""With no option given, an answer is up to date, and says what it leaves out."""

import json
import os
import subprocess
import sys

import pytest

from dsindex_client import BucketBatchSampler, DsindexWarning, Incomplete, Offline
from support.daemon import UNPRIVILEGED
from support.files import write, write_image, write_npz

NEVER_POLL = ("--poll-interval", 3600)


def test_every_way_of_asking_sees_another_hosts_overwrite(serve, slow_drive):
    drive = slow_drive()
    image = drive.path / write_image(drive.backing / "a.png", 1, 1).name
    daemon = serve(drive.path, *NEVER_POLL)

    def printed(*arguments):
        return json.loads(daemon.run(*arguments, "--json").stdout)

    ways = [
        lambda: daemon.client.sizes([image])[0][0],
        lambda: daemon.client.image(image)["width"],
        lambda: next(daemon.client.images(drive.path)).width,
        lambda: next(daemon.client.assignments(drive.path)).width,
        lambda: next(daemon.client.entries(drive.path)).size[0],
        lambda: int(daemon.client.tags(drive.path)["tags"][0]["tag"]),
        lambda: daemon.get("/v1/images", dir=drive.path).lines()[0]["width"][0],
        lambda: printed("sizes", image)["sizes"][0][0],
        lambda: printed("find", drive.path)[0]["width"],
        lambda: int(printed("tags", drive.path)["tags"][0]["tag"]),
        lambda: width * printed("buckets", drive.path, "--min-width", width)["images"],
    ]
    for width, ask in enumerate(ways, 100):
        write_image(drive.backing / "a.png", width, 1)
        write(drive.backing / "a.txt", str(width))
        assert ask() == width


def test_no_size_comes_from_a_caches_name(serve, slow_drive):
    drive = slow_drive("nas")
    for number in range(100):
        write_image(drive.backing / f"{number}.png", 1024, 512)
        write_npz(drive.backing / f"{number}_0256x0256_flux.npz")
    result = serve(drive.path, "--io-threads", 1, ready=False).run("find", drive.path, "--max-width", 511)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_an_edit_through_a_hard_link_outside_the_roots_is_seen_on_a_watched_disk(serve, data, tmp_path):
    write_image(data / "a.png", 8, 8)
    caption = write(data / "a.txt", "old")
    daemon = serve(data, *NEVER_POLL)
    os.link(caption, tmp_path / "copy.txt")
    write(tmp_path / "copy.txt", "new")
    assert json.loads(daemon.run("export", "jsonl", data, "--out", "-").stdout)["caption"] == "new"
    write(data / "b.txt", "old")
    daemon.client.sync(data)
    os.link(data / "b.txt", tmp_path / "copy of b.txt")
    write(tmp_path / "copy of b.txt", "new")
    program = sys.executable, "-c", "import sys; print(open(sys.argv[1]).read())", data / "b.txt"
    assert daemon.run("run", "--strict", "--", *program).stdout == "new\n"


def test_a_drive_that_is_away_gives_what_was_last_known_and_the_rest_is_still_exact(serve, slow_drive, data):
    drive = slow_drive(path=data / "drive")
    write_image(drive.backing / "a.png", 1, 1)
    daemon = serve(data, "--watch", "poll", *NEVER_POLL)
    drive.unmount()
    write_image(data / "new.png", 2, 2)
    summary = daemon.get("/v1/buckets", dir=data).json()
    assert (summary["images"], summary["offline"]) == (2, True)
    with pytest.warns(DsindexWarning, match="last known"):
        assert daemon.client.sizes([drive.path / "a.png"]) == [(1, 1)]
    with pytest.warns(DsindexWarning, match="last known"):
        assert len(list(daemon.client.images(data))) == 2
    with pytest.raises(Offline):
        daemon.client.buckets(data, sync="exact")


def test_two_dots_step_out_of_where_a_link_leads(serve, data):
    write_image(data / "a.png", 1, 1)
    write_image(data / "deep/a.png", 2, 2)
    (data / "deep/er").mkdir()
    (data / "link").symlink_to("deep/er")
    assert serve(data).get("/v1/image", path=f"{data}/link/../a.png").json()["width"] == 2


def test_a_long_wait_shows_progress_in_a_log_too(serve, slow_drive):
    drive = slow_drive()
    write_image(drive.backing / "a.png", 1, 1)
    daemon = serve(drive.path, *NEVER_POLL)
    drive.hang()
    command = [sys.executable, "-m", "dsindex", "buckets", drive.path, "--url", daemon.url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            first_line = process.stderr.readline()
        finally:
            drive.resume()
    assert first_line.startswith("Checking the drive: ")


def test_a_folder_that_cannot_be_read_is_refused_by_name(serve, data, tmp_path):
    for name in "cats/a.png", "dogs/b.png", "lost+found/c.png":
        write_image(data / name, 64, 64)
    (data / "lost+found").chmod(0)
    daemon = serve(data, prefix=UNPRIVILEGED)
    assert len(list(daemon.client.images(data))) == 2
    (data / "dogs").chmod(0)
    client = daemon.client
    for ask in (
        lambda: next(client.images(data)),
        lambda: next(client.assignments(data, sync="none")),
        lambda: next(client.class_samples(data, skip_hidden=True)),
        lambda: next(client.batches(data)),
        lambda: client.sizes([data / "dogs/b.png"]),
        lambda: BucketBatchSampler(client, data, batch_size=1),
    ):
        with pytest.raises(Incomplete, match=f"{data}/dogs .Permission denied"):
            ask()
    out = "--out", tmp_path / "out"
    for command in ["find"], *(["export", name, *out] for name in ("jsonl", "wids")), ["pack", "tfrecord", *out]:
        result = daemon.run(*command[:2], data, *command[2:])
        assert (result.returncode, f"{data}/dogs" in result.stderr, result.stdout) == (1, True, "")
    assert not (tmp_path / "out").exists()
    assert len(list(client.images(data / "cats"))) == 1


def test_an_image_that_cannot_be_read_is_counted(serve, data, tmp_path):
    write_image(data / "a.png", 64, 64)
    write(data / "empty.png", b"")
    daemon = serve(data)
    for number, command in enumerate((["export", "jsonl"], ["export", "musubi"], ["pack", "tfrecord"])):
        assert "1 image is left out" in daemon.run(*command, data, "--out", tmp_path / str(number)).stdout
    for command in "buckets", "find", "tags":
        assert "1 image is left out" in daemon.run(command, data).stderr
    with pytest.warns(DsindexWarning, match="1 image is left out"):
        assert len(list(BucketBatchSampler(daemon.client, data, batch_size=1))) == 1


def test_an_image_of_a_format_that_is_not_read_is_named_and_counted(serve, data, tmp_path):
    write_image(data / "a.png", 64, 64)
    write_image(data / "b.JFIF", 64, 64, "JPEG")
    daemon = serve(data)
    assert daemon.client.problems(data, kind="unread_format")["problems"][0]["path"] == str(data / "b.JFIF")
    assert "1 image is left out as of a format" in daemon.run("export", "jsonl", data, "--out", "-").stderr


def test_find_fails_if_it_could_not_judge_a_caption(serve, data, tmp_path):
    write_image(data / "a.png", 8, 8)
    (data / "a.txt").symlink_to(write(tmp_path / "outside.txt", "x"))
    assert serve(data).run("find", data, "--tag", "x").returncode == 1


def test_a_link_to_another_disk_is_answered_whichever_folder_was_named_first(user, data, tmp_path):
    write_image(tmp_path / "other/a.png", 8, 8)
    write(tmp_path / "other/a.txt", "x")
    (data / "cats").symlink_to(tmp_path / "other")
    for dir in data, data / "cats":
        assert user.run("find", dir, "--tag", "x").stdout == f"{data}/cats/a.png\n"


@pytest.mark.parametrize(("policy", "batches"), [("musubi", 3), ("onetrainer", 2)])
def test_a_short_batch_counts_only_where_the_trainer_keeps_it(serve, data, policy, batches):
    for number in range(5):
        write_image(data / f"{number}.png", 64, 64)
    assert serve(data).client.buckets(data, {"policy": policy}, batch_size=2)["batches"] == batches
