"""A drive that is away loses no rows, and its return needs no restart."""

import shutil

import pytest

from dsindex_client import BadRequest, NotFound, Offline
from support.daemon import UNPRIVILEGED, wait_for
from support.files import write, write_image

FAST_POLL = ("--poll-interval", 0.1, "--sweep-interval", 3600)
SIZES = {"a.png": (1, 2), "sub/b.png": (3, 4)}
# Root reads everything, unless it gives up the right to.


def fill(folder):
    for name, size in SIZES.items():
        write_image(folder / name, *size)


def assert_offline_with_rows(daemon, folder):
    wait_for(lambda: daemon.get("/v1/buckets", dir=folder).json()["offline"])
    assert daemon.client.status()["state"] == "degraded"
    assert daemon.sizes(folder) == SIZES
    assert daemon.post("/v1/sizes", {"paths": [str(folder / "a.png")]}).json()["offline"]
    for sync in ("folders", "exact"):
        assert daemon.get("/v1/images", dir=folder, sync=sync).status == 503
    with pytest.raises(Offline):
        list(daemon.client.entries(folder))


@pytest.mark.parametrize("watch", ["auto", "events"])
@pytest.mark.parametrize("fault", ["unmount", "fail"])
@pytest.mark.parametrize("below", ["", "set"])
def test_lost_root_keeps_its_rows_and_reopens_nothing_on_its_return(serve, slow_drive, watch, fault, below):
    drive = slow_drive()
    fill(drive.backing / below)
    root = drive.path / below
    daemon = serve(root, "--watch", watch, *FAST_POLL)
    device = root.stat().st_dev
    getattr(drive, fault)()
    assert_offline_with_rows(daemon, root)
    assert daemon.root()["state"] == "offline"
    assert "2 indexed images are kept" in daemon.root()["last_error"]
    drive.unmount()
    (root / "sub").mkdir(parents=True, exist_ok=True)  # as a trainer does for its output
    assert_offline_with_rows(daemon, root)
    # The kernel gives out the lowest free device number, and other tests free some too. Take all up to the old one.
    while slow_drive().path.stat().st_dev < device:
        pass
    write_image(drive.backing / below / "sub/new.png", 5, 6)
    drive.mount()
    daemon.wait_ready()
    assert daemon.sizes(root) == SIZES | {"sub/new.png": (5, 6)}
    assert drive.stats()["open"] == 1
    write_image(root / "sub/b.png", 7, 8)
    assert daemon.sizes(root, "exact")["sub/b.png"] == (7, 8)


def test_root_missing_at_start_answers_from_the_index(serve, data, tmp_path):
    fill(data)
    daemon = serve(data)
    daemon.stop()
    data.rename(tmp_path / "away")
    assert_offline_with_rows(daemon.start(), data)
    assert daemon.get("/readyz").status == 200
    (tmp_path / "away").rename(data)
    assert daemon.sizes(data, "exact") == SIZES
    assert daemon.wait_ready().root()["drive_operations"]["open"] == 0


def test_root_swapped_for_an_empty_folder_is_offline_until_forgotten(serve, data, tmp_path):
    fill(data)
    daemon = serve(data)
    with pytest.raises(BadRequest):
        daemon.client.forget(data)
    data.rename(tmp_path / "away")
    data.mkdir()
    assert_offline_with_rows(daemon, data)
    assert daemon.run("forget", data, "--sync", "exact").stdout == f"Forgot 2 images in {data}.\n"
    assert daemon.sizes(data) == {}
    write_image(data / "c.png", 1, 1)
    wait_for(lambda: daemon.sizes(data) == {"c.png": (1, 1)})


@pytest.mark.parametrize("watch", ["events", "poll"])
def test_root_emptied_on_purpose_empties(serve, data, watch):
    fill(data)
    daemon = serve(data, "--watch", watch)
    shutil.rmtree(data / "sub")
    (data / "a.png").unlink()
    assert daemon.sizes(data, "exact") == {}


@pytest.mark.parametrize("how", ["mounted", "mounted, and its mount point removed", "linked"])
def test_drive_inside_a_root_keeps_its_rows_while_the_rest_goes_on(serve, slow_drive, data, how):
    drive = slow_drive(path=None if how == "linked" else data / "inner")
    fill(drive.backing / ("set" if how == "linked" else ""))
    if how == "linked":
        (data / "inner").symlink_to(drive.path / "set")
    daemon = serve(data, *FAST_POLL)
    drive.unmount()
    if "removed" in how:
        drive.path.rmdir()
    assert_offline_with_rows(daemon, data / "inner")
    assert daemon.root()["offline_folders"] == [str(data / "inner")]
    write_image(data / "local/c.png", 5, 5)
    assert daemon.sizes(data / "local", "exact") == {"c.png": (5, 5)}
    drive.mount()
    daemon.wait_ready()
    assert (len(daemon.sizes(data, "exact")), drive.stats()["open"]) == (3, 0)
    drive.unmount()
    wait_for(lambda: daemon.root()["offline_folders"])
    assert daemon.client.forget(data) == {"forgotten": 2}
    assert daemon.sizes(data, "exact") == {"local/c.png": (5, 5)}


def test_drive_mounted_inside_a_watched_root_is_noticed_and_polled(serve, slow_drive, data):
    (data / "inner").mkdir()
    daemon = serve(data, "--poll-interval", 3600)
    drive = slow_drive(path=data / "inner")
    fill(drive.backing)
    assert daemon.sizes(data / "inner", "exact") == SIZES
    write_image(drive.backing / "a.png", 9, 9)
    assert daemon.sizes(data, "exact")["inner/a.png"] == (9, 9)


def test_hung_drive_blocks_neither_other_roots_nor_answers_nor_shutdown(serve, slow_drive, data):
    drive = slow_drive()
    fill(drive.backing)
    daemon = serve(drive.path, data, *FAST_POLL)
    drive.hang()
    assert daemon.get("/v1/images", dir=drive.path, sync="exact", timeout=0.2).status == 503
    fill(data)
    assert daemon.sizes(data, "exact") == daemon.sizes(drive.path) == SIZES
    assert_offline_with_rows(daemon, drive.path)
    drive.resume()
    assert daemon.wait_ready().sizes(drive.path, "exact") == SIZES
    drive.hang()
    assert daemon.get("/v1/images", dir=drive.path, sync="exact", timeout=0.2).status == 503
    assert daemon.stop(timeout_s=5) == 0
    assert daemon.start().sizes(drive.path) == SIZES
    assert daemon.stop(timeout_s=5) == 0


@pytest.mark.parametrize("watch", ["events", "poll"])
def test_unreadable_sub_folder_keeps_its_rows_and_is_reported(serve, data, watch):
    fill(data)
    write_image(data / "never/c.png", 1, 1)
    (data / "never").chmod(0)
    daemon = serve(data, "--watch", watch, *FAST_POLL, prefix=UNPRIVILEGED)
    (data / "sub").chmod(0)
    assert daemon.sizes(data, "exact") == SIZES
    assert daemon.client.buckets(data)["unreadable_folders"] == daemon.root()["unreadable"] == 2
    assert "Permission denied" in daemon.root()["last_error"]
    with pytest.raises(NotFound):
        list(daemon.client.entries(data / "sub"))
    for name in ("sub", "never"):
        (data / name).chmod(0o755)
    wait_for(lambda: daemon.root()["unreadable"] == 0 and len(daemon.sizes(data)) == 3)
    write_image(data / "never/c.png", 2, 2)
    assert daemon.sizes(data, "exact")["never/c.png"] == (2, 2)


def test_root_that_can_be_stated_but_not_listed_stays_offline_without_flapping(serve, data):
    fill(data)
    daemon = serve(data, *FAST_POLL, prefix=UNPRIVILEGED)
    data.chmod(0)
    assert_offline_with_rows(daemon, data)
    listings = daemon.root()["drive_operations"]["list"]
    wait_for(lambda: daemon.root()["drive_operations"]["list"] > listings + 3)
    assert daemon.log.count("is offline") == 1
    data.chmod(0o755)
    assert daemon.wait_ready().sizes(data, "exact") == SIZES


def test_links_are_followed_and_loops_end(serve, data, tmp_path):
    write_image(data / "a/1.png", 1, 1)
    write_image(data / "b/2.png", 2, 2)
    for link, target in {"a/to-b": "../b", "b/to-a": "../a", "a/up": "..", "self": "self", "b/top": "/"}.items():
        (data / link).symlink_to(target)
    (data / "late").symlink_to(tmp_path / "late")
    daemon = serve(data)
    assert sorted(daemon.sizes(data)) == ["a/1.png", "a/to-b/2.png", "b/2.png", "b/to-a/1.png"]
    write_image(tmp_path / "late/3.png", 3, 3)
    assert "late/3.png" in daemon.sizes(data, "exact")
    write(tmp_path / "other/4.png", (data / "b/2.png").read_bytes())
    (data / "new").symlink_to(tmp_path / "other")
    (data / "new").rename(data / "late")
    assert daemon.sizes(data / "late", "exact") == {"4.png": (2, 2)}


def test_root_left_off_the_command_line_keeps_its_rows_until_forgotten(serve, data, tmp_path):
    fill(data)
    (other := tmp_path / "other").mkdir()
    daemon = serve(data).restart(other)
    assert daemon.get("/v1/images", dir=data).status == 404
    assert daemon.restart(data).wait_ready().root()["drive_operations"]["open"] == 0
    assert daemon.restart(data / "sub").sizes(data / "sub") == {"b.png": (3, 4)}
    assert daemon.restart(other).client.forget(data) == {"forgotten": 2}
    with pytest.raises(NotFound):
        daemon.client.forget(data)
    assert daemon.restart(data).wait_ready().root()["drive_operations"]["open"] == 2
