"""The sync levels, and recovery when events fail."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.daemon import wait_for
from support.files import image_bytes, write, write_image

NEVER_POLL = ("--poll-interval", 3600)


def test_auto_watches_local_disks_and_polls_shares(serve, slow_drive, data):
    roots = serve(data, slow_drive().path).client.status()["roots"]
    assert [root["watch"] for root in roots] == ["events", "poll"]
    assert all(root["last_check_age_s"] >= 0 and root["last_sweep_age_s"] >= 0 for root in roots)


def test_each_sync_level_sees_what_it_promises_of_another_hosts_writes(serve, slow_drive):
    drive = slow_drive()
    write_image(drive.backing / "a/kept.png", 1, 1)
    write_image(drive.backing / "b/overwritten.png", 2, 2)
    daemon = serve(drive.path, *NEVER_POLL)
    write_image(drive.backing / "a/new.png", 3, 3)
    write_image(drive.backing / "b/overwritten.png", 4, 4)
    assert daemon.sizes(drive.path) == {"a/kept.png": (1, 1), "b/overwritten.png": (2, 2)}
    assert daemon.sizes(drive.path, "folders") == {
        "a/kept.png": (1, 1),
        "a/new.png": (3, 3),
        "b/overwritten.png": (2, 2),
    }
    assert daemon.post("/v1/sync", dir=drive.path).json()["images"] == 3
    assert daemon.sizes(drive.path)["b/overwritten.png"] == (4, 4)


def test_poll_finds_new_files_and_the_sweep_finds_overwrites(serve, slow_drive):
    drive = slow_drive()
    write_image(drive.backing / "a/old.png", 1, 1)
    daemon = serve(drive.path, "--poll-interval", 0.1)
    write_image(drive.backing / "a/old.png", 2, 2)
    write_image(drive.backing / "new.png", 3, 3)
    wait_for(
        lambda: daemon.client.sizes([drive.path / "a/old.png", drive.path / "new.png"], sync="none") == [(2, 2), (3, 3)]
    )


@pytest.mark.parametrize("where", ["watched", "another host"])
def test_write_then_query_is_right_a_thousand_times(serve, request, data, where):
    """BMPs of one area have one length, so only the times tell these writes apart."""
    drive = request.getfixturevalue("slow_drive")() if where == "another host" else None
    written, asked = (drive.backing, drive.path) if drive else (data, data)
    client = serve(asked, *NEVER_POLL).client

    def rounds(lane):
        wrong = []
        for n in range(125):
            size, name = ((8, 16), (16, 8), (4, 32))[n % 3], f"{lane}/{n // 25}/{n // 5 % 2}.bmp"
            write_image(written / name, *size)
            if n % 2:
                found = client.sizes([asked / name], sync="exact")[0]
            else:
                found = {row.path: row[1:3] for row in client.images((asked / name).parent, sync="exact")}[
                    str(asked / name)
                ]
            wrong += [(name, n)] if found != size else []
        return wrong

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(rounds, range(8))) == [[]] * 8


def test_exact_sees_writes_through_links_that_raise_no_event(serve, data, tmp_path):
    target, shared_inode = (write_image(tmp_path / "elsewhere/t.png", 1, 1), write_image(tmp_path / "h.png", 2, 2))
    (data / "symbolic.png").symlink_to(target)
    os.link(shared_inode, data / "hard.png")
    (data / "folder").symlink_to(target.parent)
    plain = write_image(data / "sub/plain.png", 3, 3)
    daemon = serve(data, *NEVER_POLL)
    os.link(plain, data / "second-name.png")
    for path in (target, shared_inode, data / "second-name.png"):
        write_image(path, 9, 9)
    names = ["symbolic.png", "hard.png", "folder/t.png", "sub/plain.png", "second-name.png"]
    assert daemon.sizes(data, "exact") == dict.fromkeys(names, (9, 9))


def test_exact_sees_a_write_through_any_new_hard_link(serve, data):
    first, second = write_image(data / "first.png", 1, 1), write_image(data / "second.png", 2, 2)
    daemon = serve(data, *NEVER_POLL)
    for original in (first, second):  # the second time, under a name that was a hard link already
        os.link(original, data / "staged")
        (data / "staged").rename(data / ".backup")
        write_image(data / ".backup", 9, 9, "PNG")
        assert daemon.sizes(data, "exact")[original.name] == (9, 9)


def test_folder_made_just_before_its_parent_is_renamed_is_watched(serve, data):
    (data / "a").mkdir()
    daemon = serve(data, *NEVER_POLL)
    daemon.process.send_signal(signal.SIGSTOP)
    (data / "a/x").mkdir()
    (data / "a").rename(data / "b")
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.sizes(data, "exact") == {}
    write_image(data / "b/x/1.png", 1, 1)
    assert daemon.sizes(data, "exact") == {"b/x/1.png": (1, 1)}


def test_pass_longer_than_the_timeout_goes_on_and_a_retry_joins_it(serve, slow_drive):
    drive = slow_drive("hdd")
    for n in range(100):
        write_image(drive.backing / f"{n}.png", 2, 2)
    daemon = serve(drive.path, *NEVER_POLL)
    before = daemon.root()["drive_operations"]["stat"]
    first = daemon.get("/v1/buckets", dir=drive.path, sync="exact", timeout=0.01)
    assert (first.status, first.headers["Retry-After"]) == (503, "1")
    again = {"dir": drive.path, "sync": "exact", "timeout": 0.01, "sync_id": first.json()["error"]["sync_id"]}
    assert wait_for(lambda: daemon.get("/v1/buckets", **again).json().get("images")) == 100
    assert daemon.root()["drive_operations"]["stat"] - before < 110


def test_lost_events_are_reported_and_made_good(serve, data):
    write_image(data / "old.png", 1, 1)
    daemon = serve(data, *NEVER_POLL)
    daemon.process.send_signal(signal.SIGSTOP)
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for n in range(int(limit.read()) + 5000):
            (data / f"{n % 2}.log").touch()
    write_image(data / "old.png", 2, 2)
    write_image(data / "sub/new.png", 3, 3)
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.sizes(data, "exact") == {"old.png": (2, 2), "sub/new.png": (3, 3)}
    assert daemon.root()["events_lost"] >= 1
    assert "overflowed" in daemon.root()["last_error"]


def test_file_still_being_copied_ends_with_the_right_size(serve, data):
    daemon, whole = serve(data, *NEVER_POLL), image_bytes(300, 200, "JPEG")
    with (data / "a.jpg").open("wb", buffering=0) as file:
        file.write(whole[:40])
        assert daemon.sizes(data, "exact") == {}
        file.write(whole[40:])
    wait_for(lambda: daemon.sizes(data) == {"a.jpg": (300, 200)})
    assert daemon.root()["unreadable"] == 0


@pytest.mark.parametrize("watch", ["events", "poll"])
def test_image_replaced_with_its_length_and_time_kept_gets_its_new_size(serve, data, tmp_path, watch):
    path, other = write_image(data / "a.bmp", 8, 16), write_image(tmp_path / "b.bmp", 16, 8)
    shutil.copystat(path, other)
    daemon = serve(data, "--watch", watch, *NEVER_POLL)
    subprocess.run(["cp", "-p", other, path], check=True)
    assert daemon.sizes(data, "exact") == {"a.bmp": (16, 8)}
    staged = write(data / ".a.bmp.tmp", image_bytes(4, 32, "BMP"))
    shutil.copystat(other, staged)
    staged.rename(path)
    assert daemon.sizes(data, "folders") == {"a.bmp": (4, 32)}
