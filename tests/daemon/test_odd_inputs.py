"""Old dates, chosen caption extensions, a damaged AVIF, an old SQLite and a hang-up."""

import os
import signal
import sqlite3
import tarfile

import pytest

from dsindex.errors import StartupError
from dsindex.store import index_file
from support.files import image_bytes, write, write_image, write_npz


def test_an_image_from_before_1970_doesnt_make_its_cache_stale(serve, data):
    os.utime(write_image(data / "a.png", 64, 64), (-86400, -86400))
    write_npz(data / "a_0064x0064_flux.npz")
    assert "stale_cache" not in serve(data).client.problems(data)["counts"]


def test_status_counts_no_opens_for_a_moved_folder(serve, data):
    write_image(data / "before/a.png", 1, 1)
    daemon = serve(data)
    (data / "before").rename(data / "after")
    assert (daemon.sizes(data, "exact"), daemon.root()["drive_operations"]["open"]) == ({"after/a.png": (1, 1)}, 1)


def test_chosen_caption_extensions_are_packed_and_leave_litdatas_index_alone(serve, data, tmp_path):
    write(write_image(data / "set/a.png", 64, 64).with_suffix(".tags"), "a cat")
    daemon = serve(data, "--caption-extensions", "json", "--caption-extensions", "tags")
    assert daemon.run("pack", "litdata", data / "set", "--out", data / "lit").returncode == 0
    assert daemon.client.shards(data / "lit", sync="exact")["sets"][0]["samples"] == 1
    assert daemon.run("pack", "webdataset", data / "set", "--out", tmp_path / "tars").returncode == 0
    with tarfile.open(next((tmp_path / "tars").glob("*.tar"))) as tar:
        assert [tar.extractfile(each).read() for each in tar if each.name.endswith(".txt")] == [b"a cat"]


def test_an_avif_that_pillow_cant_open_has_no_size(serve, data):
    content = image_bytes(30, 20, "AVIF")
    write(data / "whole.avif", content)
    write(data / "damaged.avif", content.replace(b"iloc", b"free"))
    assert serve(data).sizes(data) == {"whole.avif": (30, 20)}


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StartupError, match=r"needs SQLite 3\.35"):
        index_file.prepare(tmp_path / "index.db")


def test_a_hang_up_stops_the_daemon_with_a_word(serve, data):
    daemon = serve(data, prefix=["env", "--default-signal=HUP"])
    assert (daemon.stop(signal.SIGHUP), "SIGHUP" in daemon.log) == (0, True)
