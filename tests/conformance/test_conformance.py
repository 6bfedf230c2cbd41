"""On each kind of drive, `exact` gives what the server has: through random changes, remounts, outages and restarts.

`make conformance` runs it on all drives. CONFORMANCE_OPERATIONS sets its length.
"""

import os
import random
import shutil
import signal
from collections import Counter
from contextlib import suppress

import pytest

from dsindex_client import NotReady
from support.daemon import wait_for
from support.drives import DRIVES
from support.files import image_bytes, scan, write

OPERATIONS = int(os.environ.get("CONFORMANCE_OPERATIONS", 60))
NAMES, FOLDERS = ["a.bmp", "b.bmp", "é.bmp", "1.txt", "2.txt", "3.txt"], ["5_cat", "10_cat", "x"]
# All of one length, which leaves the drive the least to tell them by.
IMAGES = [image_bytes(*size, "BMP") for size in ((8, 16), (16, 8), (4, 32), (32, 4))]
KEPT = "kept.bmp"  # A share whose files all vanish is taken to be away.


class Changes:
    """Made behind the mount."""

    def __init__(self, drive):
        self.drive, self.top, self.chance = drive, drive.backing, random.Random(0)

    def pick(self, *, folders, with_top=False):
        found = [path for path in self.top.rglob("*") if path.is_dir() == folders and path.name != KEPT]
        return self.chance.choice(sorted(found) + [self.top] * with_top)

    def new_name(self, ending=""):
        names = [name for name in NAMES if name.endswith(ending)]
        return self.pick(folders=True, with_top=True) / self.chance.choice(names)

    def write(self, path):
        is_text = path.suffix == ".txt"
        path.write_bytes(b"%04d" % self.chance.randrange(10_000) if is_text else self.chance.choice(IMAGES))

    def create(self):
        self.write(self.new_name())

    def create_and_restore_folder_times(self):
        before = (path := self.new_name()).parent.stat()
        self.write(path)
        os.utime(path.parent, ns=(before.st_atime_ns, before.st_mtime_ns))

    def overwrite(self):
        before = (path := self.pick(folders=False)).stat()
        self.write(path)
        if self.drive.has_ctime and self.chance.random() < 0.5:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def truncate(self):
        self.pick(folders=False).write_bytes(b"")

    def move(self):
        (path := self.pick(folders=False)).rename(self.new_name(path.suffix))

    def delete(self):
        self.pick(folders=False).unlink()

    def link(self):
        path = self.pick(folders=False)
        (os.link if self.drive.has_links else shutil.copy)(path, self.new_name(path.suffix))

    def make_folder(self):
        (self.pick(folders=True, with_top=True) / self.chance.choice(FOLDERS)).mkdir()

    def move_folder(self):
        self.pick(folders=True).rename(self.pick(folders=True, with_top=True) / self.chance.choice(FOLDERS))

    def delete_folder(self):
        shutil.rmtree(self.pick(folders=True))

    def make(self, count):
        weights = {self.create: 8, self.create_and_restore_folder_times: 2, self.overwrite: 5, self.truncate: 1}
        weights |= {self.move: 5, self.delete: 2, self.link: 1, self.make_folder: 2, self.move_folder: 2}
        weights[self.delete_folder] = 0.7
        while count:
            with suppress(OSError, IndexError):
                self.chance.choices(list(weights), list(weights.values()))[0]()
                count -= 1


def assert_equal(daemon, drive, *, may_refuse=False):
    drive.outwait_cache()

    def synced():
        with suppress(NotReady if may_refuse else ()):
            return not daemon.client.sync(drive.path)["unreadable_folders"]

    assert wait_for(synced, 150) if may_refuse else synced()
    sizes, captions = scan(drive.backing)
    assert daemon.sizes(drive.path) == sizes
    stored = {}
    for folder in {os.path.dirname(path) for path in captions}:
        for entry in daemon.client.entries(drive.path / folder):
            if entry.name.endswith(".txt"):
                stored[os.path.join(folder, entry.name)] = entry.caption
    assert (stored, daemon.root()["captions"]) == (captions, len(captions))


@pytest.mark.timeout(240 + 3 * OPERATIONS)
@pytest.mark.parametrize("name", DRIVES)
def test_exact_equals_the_truth_on_the_server(mount, serve, name):
    drive = mount(name)
    write(drive.backing / KEPT, IMAGES[0])
    drive.outwait_cache()
    changes, done = Changes(drive), Counter()
    daemon = serve(drive.path, "--poll-interval", 0.5, "--sweep-interval", 2)

    def remount():
        drive.unmount()
        drive.mount()

    def outage():
        before = daemon.sizes(drive.path)
        with drive.outage():
            assert daemon.get("/v1/images", dir=drive.path, sync="exact", timeout=2).status == 503
            assert daemon.sizes(drive.path) == before

    def restart():
        daemon.stop(changes.chance.choice([signal.SIGTERM, signal.SIGKILL]))
        changes.make(3)
        remount()
        daemon.start()

    upsets = [remount, outage, restart]
    while done["operations"] < OPERATIONS:
        changes.make(count := changes.chance.randrange(1, 16))
        assert_equal(daemon, drive)
        done.update(operations=count, comparisons=1)
        if done["operations"] >= (done["upsets"] + 1) * OPERATIONS / max(3, OPERATIONS // 80):
            upsets[done["upsets"] % 3]()
            changes.make(2)
            assert_equal(daemon, drive, may_refuse=True)
            done.update(upsets=1, comparisons=1)
    print(name, dict(done), daemon.root()["file_system"])
