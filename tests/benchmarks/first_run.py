"""The very first `dsindex run` of sd-scripts, with no daemon and no index, on 1,000 cached images.

Needs slowfs and the variables in docs/contributing.md. The time runs from the command's start to the last cache check.
The target is for that time less what the trainer's imports take in a stock run, as in the other rows; the daemon
indexes while the trainer imports. Each figure is the median of three.
"""

import statistics
import time

from support.daemon import dsindex
from trainers import real

from .common import Skipped, mounted, report, scratch
from .trainers import CONFIGS

TRAINER = "sd_scripts"
SPEED_UPS = {"nas": 5, "hdd": 1 / 1.25}


def launch(home, profile, *, indexed):
    """Seconds in all, seconds of the set-up alone, and the dataset."""
    with mounted(home / "backing", profile) as drive, scratch() as state:
        (home / "slow.toml").write_text(CONFIGS[TRAINER].format("images"))
        options = ("--strict", "--url", "own", "--root", drive.path / "images") if indexed else ()
        env = {"XDG_STATE_HOME": str(state)}
        started = time.perf_counter()
        try:
            with real.started(TRAINER, *options, env=env) as set_up:
                result = set_up(drive.path, config=str(home / "slow.toml"))
                return time.perf_counter() - started, result["seconds"], result["datasets"]
        finally:
            dsindex("stop", env=env)


def first_run():
    if reason := real.missing(TRAINER):
        raise Skipped(reason)
    with scratch() as home:
        real.plain_images(home / "backing/images", 1000)
        (home / "fast.toml").write_text(CONFIGS[TRAINER].format("backing/images"))
        with real.started(TRAINER) as stock:
            stock(home, config="fast.toml")
        for profile, target in SPEED_UPS.items():
            rounds = [[launch(home, profile, indexed=indexed) for indexed in (False, True)] for _ in range(3)]
            assert all(stock[2] == first[2] for stock, first in rounds), "the dataset is not the stock one"
            stock_s, first_s = (statistics.median(each[0] for each in way) for way in zip(*rounds, strict=True))
            imports_s = statistics.median(stock[0] - stock[1] for stock, _ in rounds)
            speed_up = (stock_s - imports_s) / (first_s - imports_s)
            figures = (
                f"{first_s - imports_s:.1f} s; stock {stock_s - imports_s:.1f} s; {speed_up:.1f} times "
                f"(with {imports_s:.1f} s of imports: {stock_s / first_s:.1f} times)"
            )
            report(f"first run of sd-scripts on {profile}", figures, f"{target:g} times", speed_up >= target)
