"""The trainers' set-up on real NFS and SMB, in the guest of `tests/support/netguest`, with 2 ms a round trip.

The roots are polled, and the sync is exact. Before each launch the kernel forgets all names and attributes. Stock and
`dsindex run` take turns, and each time is a median.
"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from statistics import median

from trainers import real

from . import other_trainers, trainers
from .common import Skipped, report, scratch, serving

NETGUEST = Path(__file__).parents[1] / "support/netguest"
EXPORT, MOUNTS = Path("/srv/share"), {"NFS": Path("/mnt/nfs4"), "SMB": Path("/mnt/smb")}
IMAGES, ROUNDS = 500, 5
HOOKED, HOOKED_TARGETS = ("sd_scripts", "musubi"), {"NFS": 20, "SMB": 30}
CLOSE_DELAY_S = 2  # The SMB client keeps a closed file open for a moment, and with it its name.


def add_delay():
    """To the shares' packets and to the daemon's alike, which all go over loopback."""
    subprocess.run(["tc", "qdisc", "add", "dev", "lo", "root", "netem", "delay", "1ms"], check=True)


def from_cold(launch, folder):
    time.sleep(CLOSE_DELAY_S)
    Path("/proc/sys/vm/drop_caches").write_text("2")
    return launch(folder)


def compare(name, fill, started):
    """`started` takes the options of `dsindex run`, and yields a function from a folder to a time and a dataset."""
    folders = {share: mount / share / name / "images" for share, mount in MOUNTS.items()}
    with started() as stock:
        for share, folder in folders.items():
            fill(EXPORT / share / name / "images")
            stock(folder)  # The first launch makes the caches.
        add_delay()
        with serving(*folders.values()) as daemon, started("--url", daemon.wait_ready(600).url) as layered:
            for share, folder in folders.items():
                rounds = [(from_cold(stock, folder), from_cold(layered, folder)) for _ in range(ROUNDS)]
                assert all(theirs[1] == ours[1] for theirs, ours in rounds), "the dataset is not the stock one"
                stock_s, ours_s = (median(seconds for seconds, _ in way) for way in zip(*rounds, strict=True))
                target = HOOKED_TARGETS[share] if name in HOOKED else 0.95
                figures = f"{ours_s:.2f} s; stock {stock_s:.2f} s; {stock_s / ours_s:.2f} times"
                report(f"{name} set-up on {share}", figures, f"{target} times", stock_s >= target * ours_s)


@contextmanager
def hooked(name, home, *run_options):
    with real.started(name, *run_options) as set_up:

        def launch(folder):
            (home / "data.toml").write_text(trainers.CONFIGS[name].format(folder))
            if name == "musubi" and not any(folder.glob("*.safetensors")):
                set_up(home, config="data.toml", caching=True)
            return itemgetter("seconds", "datasets")(set_up(home, config="data.toml"))

        yield launch


def in_the_guest(name):
    with scratch() as home:
        if trainer := other_trainers.TRAINERS.get(name):
            folders = min(trainer.folders, IMAGES // trainer.images_each) or 1
            trainer = trainer._replace(folders=folders, images_each=IMAGES // folders)
            compare(
                name, partial(other_trainers.fill, trainer), partial(other_trainers.started, trainer, home / "work")
            )
        else:
            compare(name, partial(real.plain_images, count=IMAGES), partial(hooked, name, home))


def run_in_guest(module, names):
    """Each trainer in a guest of its own. BENCH_ONLY may name one."""
    for name in names:
        if os.environ.get("BENCH_ONLY", name) == name:
            env = os.environ | {"NETGUEST_MEM": "4G"}
            subprocess.run([NETGUEST, sys.executable, "-m", module, name], env=env, check=True)


def shares():
    if reason := real.missing("sd_scripts") or real.missing("musubi") or other_trainers.missing():
        raise Skipped(reason)
    run_in_guest(__name__, [*HOOKED, *other_trainers.TRAINERS])


if __name__ == "__main__":
    in_the_guest(sys.argv[1])
