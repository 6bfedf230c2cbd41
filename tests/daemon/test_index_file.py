"""The index survives crashes, a full disk and damage."""

import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dsindex.store import schema
from support.daemon import dsindex, wait_for
from support.files import write_image


def fill(folder, count):
    expected = {f"{n % 8}/{n}.png": (1 + n % 50, 7) for n in range(count)}
    for name, size in expected.items():
        write_image(folder / name, *size)
    return expected


def test_killed_daemon_resumes_and_converges(serve, slow_drive):
    drive = slow_drive("nas")
    expected = fill(drive.backing, 1600)
    daemon = serve(drive.path, "--io-threads", 4, ready=False)
    for images in (0, 1, 400, 900):
        wait_for(lambda: daemon.root()["images"] >= images)  # noqa: B023
        daemon.stop(signal.SIGKILL)
        daemon.start()
    assert daemon.wait_ready().sizes(drive.path) == expected
    assert daemon.client.buckets(drive.path)["images"] == 1600
    assert daemon.root()["drive_operations"]["open"] <= 700


def test_full_disk_degrades_with_a_message_and_recovers(small_disk, serve, data):
    write_image(data / "first.png", 1, 1)
    daemon = serve(data, db=small_disk / "index.db")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "ballast").write_bytes(bytes(9 << 20))
    expected = fill(data, 3000) | {"first.png": (1, 1)}
    wait_for(lambda: any("Free space" in warning for warning in daemon.client.status()["warnings"]))
    assert daemon.client.sizes([data / "first.png"], sync="none") == [(1, 1)]
    assert daemon.get("/v1/images", dir=data, sync="exact").json()["error"]["code"] == "index_unwritable"
    assert daemon.client.status()["state"] == "degraded"
    (small_disk / "ballast").unlink()
    assert daemon.wait_ready().sizes(data) == expected
    assert daemon.client.status()["warnings"] == []


@pytest.mark.parametrize("where", ["header", "rows", "rows of an index too big to check at start"])
def test_damaged_index_is_set_aside_and_rebuilt(serve, data, where):
    expected = fill(data, 1500)
    big = {"dsindex.store.index_file.CHECKED_AT_START_BYTES": 0} if "big" in where else None
    daemon = serve(data, limits=big)
    daemon.stop()
    content = bytearray(daemon.db.read_bytes())
    start = 0 if where == "header" else content.index(b"1203.png") // 4096 * 4096
    content[start : start + 4096] = b"\xa5" * 4096
    daemon.db.write_bytes(content)
    daemon.start()
    (aside,) = wait_for(lambda: list(daemon.db.parent.glob("index.db.damaged-*[0-9]")))
    assert daemon.wait_ready().sizes(data) == expected
    assert aside.read_bytes()[start : start + 4096] == b"\xa5" * 4096


@pytest.mark.parametrize(
    ("change", "complaint"), [("user_version = 99", "newer dsindex"), ("application_id = 7", "another program")]
)
def test_index_that_is_not_ours_to_read_is_refused_untouched(serve, data, change, complaint):
    daemon = serve(data)
    daemon.stop()
    with closing(sqlite3.connect(daemon.db)) as connection:
        connection.execute(f"PRAGMA {change}")
    before = daemon.db.read_bytes()
    result = dsindex("serve", data, "--port", 0, "--db", daemon.db)
    assert (result.returncode, complaint in result.stderr) == (1, True)
    assert daemon.db.read_bytes() == before


def test_index_on_a_network_mount_gets_a_warning(slow_drive, serve, data):
    daemon = serve(data, db=slow_drive().path / "index.db")
    assert "network mount" in daemon.client.status()["warnings"][0]
    assert "network mount" in daemon.log


def test_migration_keeps_the_rows_and_a_failed_one_changes_nothing(serve, data):
    fill(data, 5)
    daemon = serve(data)
    daemon.stop()
    step, today = "ALTER TABLE files ADD COLUMN note TEXT", len(schema.MIGRATIONS)
    with closing(sqlite3.connect(daemon.db)) as connection:
        with pytest.raises(sqlite3.OperationalError):
            schema.migrate(connection, [*schema.MIGRATIONS, f"{step}; DROP TABLE nothing"])
        assert connection.execute("PRAGMA user_version").fetchone() == (today,)
        schema.migrate(connection, [*schema.MIGRATIONS, step])
        assert connection.execute("PRAGMA user_version").fetchone() == (today + 1,)
        assert connection.execute("SELECT count(*), max(note) FROM files WHERE width").fetchone() == (5, None)


@pytest.mark.parametrize("dump", sorted(Path(__file__).parent.glob("index-format-*.sql")), ids=lambda path: path.stem)
def test_index_of_every_released_format_opens_whole(serve, tmp_path, dump):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old, closing(sqlite3.connect(":memory:")) as new:
        old.executescript(dump.read_text())
        daemon = serve(root := "/absent-drive/set", "--ignore", "new-rule", db=tmp_path / "old.db", ready=False)
        schema.migrate(new)
        layout = "SELECT name, sql FROM sqlite_schema ORDER BY name"
        assert old.execute(layout).fetchall() == new.execute(layout).fetchall()
    wait_for(lambda: daemon.root()["state"] == "offline")
    assert daemon.sizes(root) == {"a.jpg": (30, 20), "sub/caf\udce9.png": (4, 5)}
    assert daemon.client.sizes([f"{root}/sub/caf\udce9.png"], exif="apply") == [(4, 5)]
    assert len(list(daemon.client.assignments(root))) == daemon.client.buckets(root)["images"] == 2
    record = daemon.client.image(f"{root}/a.jpg")
    assert (record["orientation"], len(record["captions"]), len(record["caches"])) == (6, 1, 1)
    assert daemon.client.problems(root)["counts"]["unreadable_image"] == 1
    assert [each["samples"] for each in daemon.client.shards(root)["sets"]] == [1]
    (sample,) = daemon.client.samples(daemon.client.shards(root)["sets"][0]["dir"])["samples"]
    assert (sample["offset"], sample.get("key")) == (0, None if dump.stem.endswith("-1") else "0001")


def test_rows_from_before_format_3_are_read_again_once_for_their_details(serve, data):
    for number in range(300):
        write_image(data / f"{number}.png", 8, 7)
    daemon = serve(data)
    expected = daemon.get("/v1/facts", dir=data, kinds="image", details=True).lines()
    assert expected[0]["entries"][0]["stat"][1] == (data / "0.png").stat().st_size
    daemon.stop()
    with closing(sqlite3.connect(daemon.db)) as connection, connection:
        connection.execute("UPDATE files SET opens = NULL, access = NULL")
    daemon.start()
    for _ in range(2):
        entries = daemon.get("/v1/facts", dir=data, kinds="image", details=True).lines()[0]["entries"]
        assert [(each["stat"][:-1], each["opens"]) for each in entries] == [
            (each["stat"][:-1], True) for each in expected[0]["entries"]
        ]
    assert daemon.root()["drive_operations"]["open"] == 300
