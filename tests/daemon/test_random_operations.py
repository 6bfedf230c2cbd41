"""Whatever is done to the files, and whenever the daemon is restarted, the index equals a fresh scan.

RANDOM_OPERATIONS=10000 makes the long run.
"""

import os
import shutil
import signal
import traceback
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from support.files import image_bytes, scan

OPERATIONS = int(os.environ.get("RANDOM_OPERATIONS", 300))
STEPS = 50
names = st.sampled_from(["a.bmp", "b.bmp", "c.png", "é\udcff.jpg", "a.txt", ".hidden.png", "x", "y", "z"])
# BMPs of one area have one length.
contents = st.sampled_from(
    [*(image_bytes(*size, "BMP") for size in ((8, 16), (16, 8), (4, 32))), image_bytes(5, 6), b""]
)
picks = st.integers(0, 999)


@pytest.mark.timeout(240 + OPERATIONS)
@pytest.mark.parametrize("watch", ["events", "poll"])
def test_index_equals_a_fresh_scan_after_random_operations(serve, data, tmp_path, watch):
    (outside := tmp_path / "outside").mkdir()
    daemon, done = serve(data, "--watch", watch, "--poll-interval", 0.05), Counter()

    def folder(pick, top=data):
        found = sorted(path for path, _, _ in os.walk(top))
        return found[pick % len(found)]

    def entry(pick, top=data):
        found = sorted(os.path.join(path, name) for path, folders, files in os.walk(top) for name in folders + files)
        return found[pick % len(found)] if found else os.path.join(top, "nothing")

    def attempt(action, *arguments):
        try:
            action(*arguments)
            done["operations"] += 1
        except OSError:
            pass

    def overwrite(path, content, keep_times):
        before = os.stat(path) if keep_times else None
        with open(path, "wb") as file:
            file.write(content)
        if before:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def remove(path):
        (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)

    class Dataset(RuleBasedStateMachine):
        @rule(where=picks, name=names, content=contents)
        def create(self, where, name, content):
            attempt(overwrite, os.path.join(folder(where), name), content, False)

        @rule(what=picks, content=contents, keep_times=st.booleans())
        def rewrite(self, what, content, keep_times):
            attempt(overwrite, entry(what), content, keep_times)

        @rule(where=picks, path=st.lists(names, min_size=1, max_size=2))
        def make_folders(self, where, path):
            attempt(os.makedirs, os.path.join(folder(where), *path))

        @rule(
            what=picks,
            where=picks,
            name=names,
            way=st.sampled_from([(data, data), (data, data), (data, outside), (outside, data)]),
        )
        def move(self, what, where, name, way):
            attempt(os.rename, entry(what, way[0]), os.path.join(folder(where, way[1]), name))

        @rule(what=picks, where=picks, name=names, symbolic=st.booleans())
        def link(self, what, where, name, symbolic):
            # To a file of its own, since a link to a folder that then vanishes keeps its rows by design.
            target = tmp_path / f"target{what % 3}" if symbolic else entry(what)
            if symbolic:
                target.write_bytes(image_bytes(1 + where % 9, 2))
                attempt(os.symlink, target, os.path.join(folder(where), name))
            else:
                # A hard link that is gone again before the daemon sees it is a documented limit of events.
                daemon.client.sync(data, sync="folders")
                attempt(os.link, target, os.path.join(folder(where), name))
                daemon.client.sync(data, sync="folders")

        @rule(what=picks)
        def delete(self, what):
            attempt(remove, entry(what))

        @rule(
            dice=st.integers(0, 11),
            number=st.sampled_from([signal.SIGTERM, signal.SIGKILL]),
            what=picks,
            content=contents,
        )
        def restart(self, dice, number, what, content):
            if dice == 7 and done["operations"] > 75 * done["restarts"]:  # a restart takes a second
                daemon.stop(number)
                attempt(overwrite, entry(what), content, False)
                daemon.start()
                done["restarts"] += 1

        @rule()
        def compare(self):
            try:
                self.assert_equal()
            except Exception:
                traceback.print_exc()  # a race won't replay, and Hypothesis would then say only that
                raise

        def assert_equal(self):
            sizes, captions = scan(data)
            assert daemon.sizes(data, "exact") == sizes
            assert daemon.client.buckets(data)["images"] == daemon.root()["images"] == len(sizes)
            for path, caption in captions.items():
                parent, name = os.path.split(path := data / path)
                stored = {row.name: row.caption for row in daemon.client.entries(parent, sync="exact")}
                assert stored[name] == (None if os.path.islink(path) else caption)
            done["comparisons"] += 1

        def teardown(self):
            self.compare()
            for top in (data, outside):
                for name in os.listdir(top):
                    remove(top / name)

    options = settings(
        max_examples=4, stateful_step_count=STEPS, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    while done["operations"] < OPERATIONS:
        done["seeds"] += 1
        run_state_machine_as_test(seed(done["seeds"])(type("Seeded", (Dataset,), {})), settings=options)
    print(dict(done))
