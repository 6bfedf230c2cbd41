"""The feed of changes."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from support.daemon import wait_for
from support.files import image_bytes, write, write_image


class Follower:
    """Keeps a cursor. Each call gives {relative path: exists}."""

    def __init__(self, daemon, dir, **options):
        self.daemon, self.dir, self.options, self.cursor = daemon, dir, options, None

    def __call__(self, sync="exact", fresh=False):
        found = self.daemon.client.changes(self.dir, self.cursor, sync=sync, **self.options)
        assert found.fresh == (fresh or self.cursor is None)
        assert len({change.path for change in found.files}) == len(found.files)
        self.cursor = found.cursor
        return {os.path.relpath(path, self.dir): exists for path, exists in found.files}


def test_first_all_files_and_then_only_what_changed(serve, data):
    for name in "same.png", "edited.png", "gone.png", "sub/a.png":
        write_image(data / name, 8, 8)
    for name in "same.txt", "notes.md", ".hidden.png":
        write(data / name, "a cat")
    daemon = serve(data)
    everything, top = Follower(daemon, data), Follower(daemon, data, recursive=False)
    sub = Follower(daemon, data / "sub")
    assert everything() == dict.fromkeys(["edited.png", "gone.png", "same.png", "same.txt", "sub/a.png"], True)
    assert (len(top()), len(sub()), everything()) == (4, 1, {})
    write_image(data / "edited.png", 9, 9)
    write_image(data / "sub/b.png", 8, 8)
    write_image(data / "sub2/c.png", 8, 8)
    (data / "gone.png").unlink()
    (data / "same.png").chmod(0o600)
    assert everything() == {"edited.png": True, "gone.png": False, "sub/b.png": True, "sub2/c.png": True}
    assert (top("none"), sub("none")) == ({"edited.png": True, "gone.png": False}, {"b.png": True})


def test_a_write_that_keeps_length_and_mtime_is_a_change(serve, data):
    content = image_bytes(200, 200, "BMP")
    before = write(data / "a.bmp", content).stat()
    (follow := Follower(serve(data), data))()
    os.utime(write(data / "a.bmp", content[:-1] + b"x"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert follow() == {"a.bmp": True}


def test_a_cursor_survives_a_restart_and_a_moved_folder_leaves_and_arrives(serve, data):
    write_image(data / "old/deep/a.png", 8, 8)
    write_image(data / "b.png", 8, 8)
    (follow := Follower(daemon := serve(data), data))()
    (data / "old").rename(data / "new")
    assert follow() == {"old/deep/a.png": False, "new/deep/a.png": True}
    daemon.stop()
    (data / "b.png").unlink()
    daemon.start()
    assert follow() == {"b.png": False}


def test_an_outage_is_no_change(serve, slow_drive):
    drive = slow_drive()
    write_image(drive.backing / "sub/a.png", 8, 8)
    (follow := Follower(daemon := serve(drive.path, "--poll-interval", 0.1), drive.path))()
    drive.unmount()
    wait_for(lambda: daemon.root()["state"] == "offline")
    assert follow("none") == {}
    assert daemon.client.changes(drive.path, follow.cursor).offline
    slow_drive(backing=drive.backing, path=drive.path)
    daemon.wait_ready()
    assert follow() == {}


def test_a_cursor_of_another_index_or_from_after_a_backup_gives_everything(serve, data, tmp_path):
    write_image(data / "a.png", 8, 8)
    (follow := Follower(daemon := serve(data), data))()
    for foreign in "nonsense", serve(data).client.changes(data).cursor:
        assert daemon.client.changes(data, foreign).fresh
    daemon.stop()
    backup = shutil.copy(daemon.db, tmp_path / "backup.db")
    write_image(data / "b.png", 8, 8)
    daemon.start()
    assert follow() == {"b.png": True}
    daemon.stop()
    shutil.copy(backup, daemon.db)
    (data / "b.png").rename(data / "c.png")
    daemon.start()
    assert follow(fresh=True) == {"a.png": True, "c.png": True}


def test_what_is_kept_is_bounded_and_older_cursors_expire(serve, data):
    daemon = serve(data, limits={"dsindex.store.changes.MOST_KEPT": 5})
    (late := Follower(daemon, data))()
    (keeping_up := Follower(daemon, data))()
    for number in range(8):
        write_image(data / f"sub/{number}.png", 8, 8)
        assert len(keeping_up()) == 1
    wait_for(lambda: daemon.client.changes(data, late.cursor).fresh)
    assert keeping_up() == {}
    shutil.rmtree(data / "sub")
    wait_for(lambda: daemon.client.changes(data, keeping_up.cursor, sync="exact").fresh)


def act(chance, root):
    folders = [root, *sorted(path for path in root.rglob("*") if path.is_dir())]
    files = sorted(path for path in root.rglob("*") if path.is_file())
    place, folder = chance.choice(folders), chance.choice(folders)
    name = place / f"{chance.randrange(6)}.{chance.choice(['png', 'txt', 'npz', 'dat'])}"
    match chance.choice(["write"] * 4 + ["delete", "rename", "mkdir", "mkdir", "move", "rmtree"]):
        case "write":
            write(name, image_bytes(chance.randrange(1, 50), 8) if chance.random() < 0.8 else chance.randbytes(9))
        case "delete" if files:
            chance.choice(files).unlink()
        case "rename" if files:
            chance.choice(files).replace(name)
        case "mkdir":
            (place / chance.choice("abc")).mkdir(exist_ok=True)
        case "move" if not place.is_relative_to(folder) and not (target := place / chance.choice("abc")).exists():
            folder.rename(target)
        case "rmtree" if folder != root:
            shutil.rmtree(folder)


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*") if path.suffix != ".dat"}


@pytest.mark.parametrize("watch", ["events", "poll"])
def test_replaying_the_feed_onto_a_copy_always_gives_the_dataset(serve, data, watch):
    daemon, chance, copy = serve(data, "--watch", watch, "--poll-interval", 0.05), random.Random(watch), {}
    (follow := Follower(daemon, data))()
    for turn in range(60):
        for _ in range(chance.randrange(1, 8)):
            act(chance, data)
        if turn % 25 == 24:
            daemon.process.kill()
            daemon.restart()
        sync = chance.choice(["none", "exact"])  # Without a sync, it is asked while the changes are coming in.
        for name, exists in follow(sync).items():
            copy.pop(Path(name), None)
            if exists:
                copy[Path(name)] = (data / name).read_bytes() if (data / name).exists() else None
        if sync == "exact":
            assert copy == contents(data), turn
            assert set(map(Path, Follower(daemon, data)())) == set(copy)


def test_the_command_prints_changes_and_the_next_cursor(folder, dsindex):
    write_image(folder / "a.png", 8, 8)
    listed, cursor = dsindex("changes", ".", cwd=folder).splitlines()
    assert listed == f"+ {folder}/a.png"
    (folder / "a.png").unlink()
    since = "--since", cursor.removeprefix("cursor ")
    assert dsindex("changes", ".", *since, cwd=folder).startswith(f"- {folder}/a.png\ncursor ")
    answer = json.loads(dsindex("changes", ".", *since, "--json", cwd=folder))
    assert (answer["files"], answer["fresh"]) == ([{"path": f"{folder}/a.png", "exists": False}], False)
