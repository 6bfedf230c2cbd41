"""The user's own daemon lets a drive sleep while nobody asks about it."""

import os
import shutil
import time
import urllib.request

import pytest

from dsindex_client import Client
from support.daemon import wait_for
from support.files import write_image

BRISK = {"DSINDEX_IDLE_AFTER": "1", "DSINDEX_POLL_INTERVAL": "0.05"}


def client_of(user, *folders):
    assert user.run("roots", "add", *folders, env=BRISK).returncode == 0
    return Client(user.card["url"], token=user.card["token"])


def wait_until_idle(client):
    wait_for(lambda: all(root["idle"] for root in client.status()["roots"]))


def operations(client):
    return [root["drive_operations"] for root in client.status()["roots"]]


def keep_asking_for_status(client):
    """For the time of many polls and sweeps, and two health checks. Returns the counts of drive operations seen."""
    seen, end = [], time.monotonic() + 2.5
    wait_for(lambda: seen.append(operations(client)) or time.monotonic() > end)
    return seen


def sizes(client, folder, **options):
    return sorted((image.width, image.height) for image in client.images(folder, **options))


def test_an_idle_share_gets_no_operation_and_the_next_answer_is_exact(user, slow_drive):
    drive = slow_drive()
    for name in "a.png", "sub/b.png":
        write_image(drive.backing / name, 8, 8)
    client = client_of(user, drive.path)
    wait_until_idle(client)
    with drive.counting() as used:
        write_image(drive.backing / "a.png", 16, 16)
        write_image(drive.backing / "new/c.png", 32, 32)
        (drive.backing / "sub/b.png").unlink()
        keep_asking_for_status(client)
        assert "idle until the next question" in " ".join(user.run("status").stdout.split())
    assert used["total"] == 0
    assert sizes(client, drive.path) == [(16, 16), (32, 32)]
    wait_until_idle(client)
    write_image(drive.backing / "new/d.png", 64, 64)
    assert (64, 64) in sizes(client, drive.path, sync="none")


def test_events_wait_for_a_question_which_wakes_its_own_root_only(user, tmp_path):
    cats, dogs = (write_image(tmp_path / name / "a.png", 8, 8).parent for name in ("cats", "dogs"))
    client = client_of(user, cats, dogs)
    wait_until_idle(client)
    before = operations(client)
    write_image(cats / "a.png", 16, 16)
    write_image(cats / "new/b.png", 32, 32)
    assert keep_asking_for_status(client)[-1] == before
    assert sizes(client, cats, sync="none") == [(16, 16), (32, 32)]
    assert operations(client)[1] == before[1]


def test_a_first_index_is_finished_first(user, slow_drive):
    drive = slow_drive("hdd")
    for number in range(300):
        write_image(drive.backing / f"{number}.png", 8, 8)
    client = client_of(user, drive.path)
    wait_until_idle(client)
    (root,) = client.status()["roots"]
    assert (root["images"], root["pending"]) == (300, 0)


def test_a_share_that_is_mounted_anew_is_not_rescanned_until_it_is_asked_about(user, slow_drive):
    drive = slow_drive()
    write_image(drive.backing / "a.png", 8, 8)
    client = client_of(user, drive.path)
    wait_until_idle(client)
    before = operations(client)
    drive.unmount()
    assert keep_asking_for_status(client)[-1] == before
    write_image(drive.backing / "a.png", 16, 16)
    drive.mount()
    assert sizes(client, drive.path) == [(16, 16)]


def test_the_dashboard_wakes_it(user, data):
    client = client_of(user, data)
    wait_until_idle(client)
    write_image(data / "a.png", 8, 8)
    headers = {"Authorization": f"Bearer {user.card['token']}"}
    urllib.request.urlopen(urllib.request.Request(user.card["url"], headers=headers)).close()
    assert wait_for(lambda: client.status()["roots"][0]["images"]) == 1


@pytest.mark.parametrize("flags", [[], ["--timeout", "3600"]])
def test_waiting_ends_and_names_a_folder_that_was_deleted_meanwhile(user, tmp_path, flags):
    cats, dogs = (write_image(tmp_path / name / "a.png", 8, 8).parent for name in ("cats", "dogs"))
    wait_until_idle(client_of(user, cats, dogs))
    # Wine keeps a deleted folder for as long as it is watched, so there it is moved first, as to the Recycle Bin.
    shutil.rmtree(dogs.rename(tmp_path / "bin") if os.name == "nt" else dogs)
    for _ in "while it runs", "after a restart":
        result = user.run("status", "--wait", *flags, timeout=30)
        assert (result.returncode, f"{dogs} is offline" in result.stderr) == (1, True), result.stderr
        user.run("stop")
        user.run("roots")
    assert "dsindex roots remove" in result.stderr
    user.run("roots", "remove", dogs)
    assert user.run("status", "--wait", *flags, timeout=30).returncode == 0
