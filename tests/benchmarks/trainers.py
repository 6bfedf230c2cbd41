"""How much sooner the real trainers finish their dataset set-up under `dsindex run`.

Needs slowfs and the variables in docs/contributing.md. Each image has a caption, a latent and a text cache,
and lies on the `nas` profile, which is a latency model. The time runs from reading the dataset file to the
last cache check, and leaves out imports and models. Stock is run once; the others are the median of five,
with `--sync exact`. On the local disk the time is that of the whole command.
"""

import statistics
import time
from typing import NamedTuple

from support import slowfs
from trainers import real

from .common import Skipped, report, scratch, serving

CONFIGS = {
    "sd_scripts": "[[datasets]]\nresolution = 256\nenable_bucket = true\nmin_bucket_reso = 64\n"
    '[[datasets.subsets]]\nimage_dir = "{}"\ncaption_extension = ".txt"\n',
    "musubi": "[[datasets]]\nresolution = 256\nenable_bucket = true\n"
    'image_directory = "{}"\ncaption_extension = ".txt"\n',
}
CONFIGS["sd_scripts_0_11"] = CONFIGS["sd_scripts"]
TARGETS = {name: {"events": 100, "poll": 30} for name in CONFIGS} | {"musubi": {"events": 50, "poll": 12}}
# slowfs lets the kernel keep names and attributes for a second. Each run must find them gone.
ATTRIBUTE_CACHE_S = 1.2


class Launch(NamedTuple):
    build_s: float
    command_s: float
    dataset: object


def timed(set_up, drive, home):
    time.sleep(ATTRIBUTE_CACHE_S)
    with drive.counting() as used:
        result = set_up(home, config="slow.toml")
    return result["seconds"], used["total"], result["datasets"]


def report_speed_up(work, stock, launches, target):
    """Each is a time, a count of drive operations and a dataset."""
    (stock_s, operations, expected), (times, counts, datasets) = stock, zip(*launches, strict=True)
    assert all(dataset == expected for dataset in datasets), "the dataset is not the stock one"
    seconds = statistics.median(times)
    figures = (
        f"{seconds:.2f} s, {statistics.median(counts):,} operations; "
        f"stock {stock_s:.1f} s, {operations:,} operations; {stock_s / seconds:.1f} times"
    )
    report(work, figures, f"{target} times" if target else "none", stock_s / seconds >= (target or 0))


def compare_on_local_disk(name, folder, launch):
    """The median of seven, taking turns with stock. `launch` takes the options of `dsindex run`, or none for stock."""
    with serving(folder) as daemon:
        ways = (), ("--url", daemon.wait_ready(600).url)
        rounds = [[launch(*way) for way in ways] for _ in range(7)]
    assert all(stock.dataset == layered.dataset for stock, layered in rounds)
    stock_s, layered_s = (statistics.median(each.command_s for each in way) for way in zip(*rounds, strict=True))
    stock_build_s, build_s = (statistics.median(each.build_s for each in way) for way in zip(*rounds, strict=True))
    figures = f"{layered_s:.2f} s; stock {stock_s:.2f} s; {layered_s / stock_s - 1:+.0%}"
    figures += f" (the dataset alone: {build_s:.2f} s; stock {stock_build_s:.2f} s)"
    report(f"{name} launch, local disk", figures, "+10%", layered_s <= 1.1 * stock_s)


def fill_and_cache(trainer, stock, images, home):
    real.plain_images(home / "backing/images", images)
    (home / "fast.toml").write_text(CONFIGS[trainer].format("backing/images"))
    stock(home, config="fast.toml", **({"caching": True} if trainer == "musubi" else {}))


def on_local_disk(trainer, images, home):
    with real.started(trainer) as stock:
        fill_and_cache(trainer, stock, images, home)

    def launch(*run_options):
        started = time.perf_counter()
        with real.started(trainer, *run_options) as set_up:
            result = set_up(home, config="fast.toml")
        return Launch(result["seconds"], time.perf_counter() - started, result["datasets"])

    compare_on_local_disk(trainer, home / "backing/images", launch)


def on_nas(trainer, images, home):
    (home / "backing").mkdir()
    (home / "slow.toml").write_text(CONFIGS[trainer].format("mount/images"))
    drive = slowfs.SlowDrive(home / "backing", home / "mount", "nas")
    try:
        with real.started(trainer) as stock:
            fill_and_cache(trainer, stock, images, home)
            baseline = timed(stock, drive, home)
        for watch, target in TARGETS[trainer].items():
            with serving(drive.path, "--watch", watch) as daemon:
                options = "--strict", "--url", daemon.wait_ready(600).url
                with real.started(trainer, *options) as hooked:
                    launches = [timed(hooked, drive, home) for _ in range(5)]
                report_speed_up(f"{trainer} set-up, --watch {watch}", baseline, launches, target)
                if watch == "poll":
                    with real.started(trainer, *options, "--verify") as verified:
                        assert timed(verified, drive, home)[2] == baseline[2]
    finally:
        drive.unmount()


def each_trainer(measure):
    for trainer in CONFIGS:
        if reason := real.missing(trainer):
            raise Skipped(reason)
        with scratch() as home:
            measure(trainer, 1000, home)


def trainers():
    if reason := slowfs.why_unavailable():
        raise Skipped(reason)
    each_trainer(on_nas)


def hooked_local_launches():
    each_trainer(on_local_disk)
