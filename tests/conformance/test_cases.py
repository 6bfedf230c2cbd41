"""Inputs on which a drive's times or numbers mislead."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from configs.datasets import ai_toolkit
from dsindex_client import Offline
from support import drives
from support.daemon import wait_for
from support.drives import DRIVES
from support.files import image_bytes, write, write_image

NEVER_POLL = ("--poll-interval", 3600)
LONG_AGO = (1_600_000_000, 1_600_000_000)


def write_old(path, content):
    os.utime(write(path, content), LONG_AGO)


def captions(daemon, folder):
    return {entry.name: entry.caption for entry in daemon.client.entries(folder, sync="exact") if entry.caption}


@pytest.mark.parametrize("sync", ["folders", "exact"])
@pytest.mark.parametrize("name", DRIVES)
def test_names_are_found_though_the_folders_times_stay(mount, serve, name, sync):
    drive = mount(name)
    write_image(drive.backing / "5_cat/a.png", 1, 2)
    os.utime(drive.backing, LONG_AGO)
    drive.outwait_cache()
    daemon = serve(drive.path, *NEVER_POLL)
    for old, new in ("5_cat", "10_cat"), ("10_cat", "20_cat"):
        (drive.backing / old).rename(drive.backing / new)
        os.utime(drive.backing, LONG_AGO)
        drive.outwait_cache()
        if new == "10_cat":
            assert daemon.sizes(drive.path, sync) == {"10_cat/a.png": (1, 2)}
    assert daemon.sizes(drive.path / "20_cat", sync) == {"a.png": (1, 2)}
    before = (drive.backing / "20_cat").stat()
    write_image(drive.backing / "20_cat/b.png", 3, 4)
    os.utime(drive.backing / "20_cat", ns=(before.st_atime_ns, before.st_mtime_ns))
    drive.outwait_cache()
    assert daemon.client.sizes([drive.path / "20_cat/b.png"], sync=sync) == [(3, 4)]


@pytest.mark.parametrize("name", DRIVES)
def test_a_file_renamed_over_one_of_its_length_and_time_is_read(mount, serve, name):
    drive = mount(name)
    for path in "a/1.txt", "a/2.txt", "a/3.txt", "b/4.txt":
        write_old(drive.backing / path, path)
    drive.outwait_cache()
    daemon = serve(drive.path, *NEVER_POLL)
    (drive.backing / "a/2.txt").rename(drive.backing / "a/1.txt")
    drive.outwait_cache()
    assert captions(daemon, drive.path / "a") == {"1.txt": b"a/2.txt", "3.txt": b"a/3.txt"}
    (drive.backing / "b/4.txt").rename(drive.backing / "a/3.txt")
    drive.outwait_cache()
    daemon.client.sync(drive.path)
    assert captions(daemon, drive.path / "a") == {"1.txt": b"a/2.txt", "3.txt": b"b/4.txt"}


@pytest.mark.parametrize("name", DRIVES)
def test_each_of_several_quick_overwrites_is_seen(mount, serve, name):
    drive = mount(name)
    write_image(drive.backing / "a.bmp", 4, 32)
    daemon = serve(drive.path, *NEVER_POLL)
    for size in (8, 16), (16, 8):
        write_image(drive.backing / "a.bmp", *size)
        drive.outwait_cache()
        assert daemon.sizes(drive.path, "exact") == {"a.bmp": size}


@pytest.mark.parametrize("name", DRIVES)
def test_a_folder_that_gets_anothers_inode_number_does_not_get_its_facts(mount, serve, name):
    def fill(animal, *size):
        write_old(drive.backing / animal / "a.bmp", image_bytes(*size, "BMP"))
        write_old(drive.backing / animal / "a.txt", animal)

    drive = mount(name)
    fill("cats", 8, 16)
    drive.outwait_cache()
    daemon = serve(drive.path, *NEVER_POLL)
    daemon.stop()
    fill("dogs", 16, 8)
    drive.unmount()
    drive.mount()
    (drive.path / "dogs").stat()
    assert daemon.start().sizes(drive.path, "exact") == {"cats/a.bmp": (8, 16), "dogs/a.bmp": (16, 8)}
    assert captions(daemon, drive.path / "dogs") == {"a.txt": b"dogs"}


@pytest.mark.parametrize("name", DRIVES)
def test_a_root_swapped_on_the_server_gives_the_new_folders_images(mount, serve, name):
    drive = mount(name)
    write_image(drive.backing / "now/set/old.png", 1, 1)
    write_image(drive.backing / "next/set/new.png", 2, 2)
    drive.outwait_cache()
    daemon = serve(drive.path / "now/set", *NEVER_POLL)
    (drive.backing / "now").rename(drive.backing / "before")
    (drive.backing / "next").rename(drive.backing / "now")
    drive.outwait_cache()
    assert daemon.sizes(drive.path / "now/set", "exact") == {"new.png": (2, 2)}


@pytest.mark.parametrize("name", ["slowfs", "sshfs", "nfs4", "smb"])
def test_a_share_whose_files_all_vanish_keeps_its_rows_until_forgotten(mount, serve, name):
    drive = mount(name)
    write_image(drive.backing / "a.png", 1, 2)
    daemon = serve(drive.path, *NEVER_POLL)
    (drive.backing / "a.png").unlink()
    with pytest.raises(Offline, match="dsindex forget"):
        daemon.sizes(drive.path, "exact")
    assert daemon.sizes(drive.path) == {"a.png": (1, 2)}
    daemon.client.forget(drive.path)
    assert daemon.sizes(drive.path, "exact") == {}


def test_sshfs_cached_listing_hides_a_file_only_until_it_expires(mount, serve):
    drive = mount("sshfs", options="dcache_timeout=2")
    write_image(drive.backing / "a.png", 1, 2)
    daemon = serve(drive.path, "--poll-interval", 0.1, "--sweep-interval", 3600)
    os.listdir(drive.path)
    write_image(drive.backing / "b.png", 3, 4)
    wait_for(lambda: "b.png" in daemon.sizes(drive.path, "exact"), 30, 0.2)
    assert "dir_cache=no" in daemon.root()["limits"][-1] and "dir_cache=no" in daemon.run("status").stdout


def test_smb_reads_every_name_of_hard_linked_files(mount, serve):
    drive = mount("smb")
    for number in range(20):
        os.link(write_image(drive.backing / f"{number}.png", 1, 2), drive.backing / f"{number}b.png")
    assert len(serve(drive.path, *NEVER_POLL).sizes(drive.path, "exact")) == 40


def has_server_inodes():
    return ",serverino" in Path("/proc/mounts").read_text()


@pytest.fixture
def smb(mount):
    """Newly mounted, with two images in a sub-folder."""
    drive = mount("smb")
    write_image(drive.backing / "Cats/a.png", 1, 2)
    write_image(drive.backing / "Cats/b.png", 3, 4)
    # The client knows a folder by its number and birth time, and Samba gives its earliest time for that.
    os.utime(drive.backing / "Cats", LONG_AGO)
    drive.unmount()
    drive.mount()
    return drive


def test_smb_is_asked_in_any_case_and_keeps_the_servers_inode_numbers(smb, serve):
    assert serve(smb.path).client.sizes([smb.path / "cats/A.PNG"]) == [(1, 2)]
    assert has_server_inodes()


def test_smb_is_asked_in_any_case_before_any_file_has_been_listed(smb, serve):
    (smb.backing / "empty/Dogs").mkdir(parents=True)
    assert serve(smb.path / "empty").sizes(smb.path / "empty/dogs", "exact") == {}
    assert has_server_inodes()


@pytest.mark.parametrize("is_serving", [False, True])
def test_smb_reads_nothing_again_when_its_client_makes_inode_numbers_up(smb, serve, is_serving):
    daemon = serve(smb.path, *NEVER_POLL) if is_serving else None
    for spelling in "Cats", "CATS":
        (smb.path / spelling).stat()
    assert not has_server_inodes()
    daemon = daemon or serve(smb.path, *NEVER_POLL)
    for _ in range(2):
        assert daemon.sizes(smb.path, "exact") == {"Cats/a.png": (1, 2), "Cats/b.png": (3, 4)}
        Path("/proc/sys/vm/drop_caches").write_text("2")
    assert daemon.root()["drive_operations"]["open"] == 2


@pytest.mark.parametrize(("route", "query"), [("images", {}), ("facts", {"kinds": "image", "details": "true"})])
def test_smb_checks_two_thousand_files_by_their_listing(mount, serve, route, query):
    def requests():
        return sum(map(int, re.findall(r"SMBs: (\d+)", Path("/proc/fs/cifs/Stats").read_text())))

    drive, content = mount("smb"), image_bytes(1, 2)
    for number in range(2000):
        write(drive.backing / f"{number}.png", content)
    daemon = serve(drive.path, *NEVER_POLL)
    daemon.sizes(drive.path, "exact")
    write_image(drive.backing / "7.png", 3333, 4)
    before = requests()
    answer = str(daemon.get(f"/v1/{route}", dir=drive.path, sync="exact", **query).lines())
    print("SMB requests:", used := requests() - before)
    assert answer.count(".png") == 2000 and re.search(r"[ []3333,", answer)
    assert 0 < used < 200


@pytest.mark.parametrize("name", ["nfs3", "nfs4"])
def test_nfs_is_swept_by_its_listing(mount, serve, name):
    def requests():
        return int(re.search(r"^rpc (\d+)", Path("/proc/net/rpc/nfs").read_text(), re.MULTILINE)[1])

    drive, content = mount(name), image_bytes(1, 2)
    for number in range(1000):
        write(drive.backing / f"{number}.png", content)
    daemon = serve(drive.path, "--poll-interval", 0.5, "--sweep-interval", 1)
    before, listings = requests(), daemon.root()["drive_operations"]["list"]
    write_image(drive.backing / "999.png", 3, 4)
    wait_for(lambda: daemon.client.sizes([drive.path / "999.png"], sync="none") == [(3, 4)], 30, 0.2)
    sweeps = daemon.root()["drive_operations"]["list"] - listings
    print("NFS requests a sweep:", used := (requests() - before) / sweeps)
    assert used < 100


@pytest.mark.parametrize("watch", ["auto", "poll", "stopped"])
@pytest.mark.parametrize("other_files", [[], ["other.png"]])
def test_another_disk_in_the_same_slot_empties_nothing(serve, data, tmp_path, watch, other_files):
    if reason := drives.why_no_loop_devices():
        pytest.skip(reason)
    device = drives.attach_disk(image := tmp_path / "disk", "mkfs.ext4")
    try:
        subprocess.run(["mount", device, data], check=True)
        write_image(data / "set/a.png", 1, 2)
        daemon = serve(data, *NEVER_POLL, "--watch", watch.replace("stopped", "auto"))
        if watch == "stopped":
            daemon.stop()
        drives.eject(device)
        first_disk = image.read_bytes()
        subprocess.run(["mkfs.ext4", "-qF", device], check=True)
        subprocess.run(["mount", device, data], check=True)
        (data / "set").mkdir()  # as a trainer would, for its caches
        for name in other_files:
            write_image(data / name, 9, 9)
        if watch == "stopped":
            daemon.start()
        with pytest.raises(Offline):
            daemon.sizes(data, "exact")
        assert daemon.sizes(data) == {"set/a.png": (1, 2)}
        drives.eject(device)
        Path(device).write_bytes(first_disk)
        subprocess.run(["mount", device, data], check=True)
        assert daemon.wait_ready().sizes(data, "exact") == {"set/a.png": (1, 2)}
    finally:
        subprocess.run(["umount", "-l", data], check=False)
        subprocess.run(["losetup", "-d", device], check=True)


def test_a_drive_that_ignores_case_is_asked_in_any_case(mount, serve):
    drive = mount("exfat")
    write_image(drive.path / "Train/Img0.jpg", 8, 6)
    client = serve(drive.path).client
    assert client.sizes([drive.path / "train/img0.JPG"]) == [(8, 6)]
    assert [image.path for image in client.images(drive.path / "TRAIN")] == [str(drive.path / "TRAIN/Img0.jpg")]


def test_a_drive_that_ignores_case_pairs_captions_in_any_case(mount, serve, tmp_path):
    drive = mount("exfat")
    for image, caption in ("A.png", "a.txt"), ("b.png", "b.TXT"):
        write_image(drive.path / "cats" / image, 256, 256)
        (drive.path / "cats" / caption).write_text("a cat")
    daemon, job = serve(drive.path), tmp_path / ai_toolkit(tmp_path, folder_path=str(drive.path / "cats"))
    for given in [drive.path], [drive.path, "--policy=onetrainer", "--resolution=256"], [job]:
        assert json.loads(daemon.run("check", "--json", *given).stdout)["problems"] == []
    assert daemon.client.buckets(drive.path, filters={"tag": ["a cat"]})["images"] == 2
    assert daemon.client.image(drive.path / "cats/A.png")["captions"] == [str(drive.path / "cats/a.txt")]
    daemon.run("export", "csv", drive.path, "--out", tmp_path / "list.csv")
    assert (tmp_path / "list.csv").read_text().count("a cat") == 2


@pytest.mark.parametrize("name", ["slowfs", "nfs3", "nfs4"])
@pytest.mark.parametrize("swapped", ["outside/deep/t.png", "outside/deep", "outside"])
def test_a_link_follows_a_name_that_the_server_gives_to_another_file(mount, serve, name, swapped):
    drive = mount(name)
    write_image(drive.backing / "outside/deep/t.png", 1, 2)
    (drive.backing / "root").mkdir()
    (drive.backing / "root/x.png").symlink_to("../outside/deep/t.png")
    daemon = serve(drive.path / "root", *NEVER_POLL)
    assert daemon.sizes(drive.path / "root", "exact") == {"x.png": (1, 2)}
    (drive.backing / swapped).rename(drive.backing / "renamed")
    write_image(drive.backing / "outside/deep/t.png", 3, 4)
    assert daemon.sizes(drive.path / "root", "exact") == {"x.png": (3, 4)}
