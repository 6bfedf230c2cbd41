"""How much sooner the real trainers finish their dataset set-up under `dsindex run`.

Needs slowfs and the variables in docs/contributing.md. Each image has a caption, a latent and a text cache,
and lies on the `nas` profile, which is a latency model. The time runs from reading the dataset file to the
last cache check, and leaves out imports and models. Stock is run once; the others are the median of five,
with `--sync exact`.
"""

import statistics
import time

from trainers import real

from .common import Skipped, mounted, report, scratch, serving

CONFIGS = {
    "sd_scripts": "[[datasets]]\nresolution = 256\nenable_bucket = true\nmin_bucket_reso = 64\n"
    '[[datasets.subsets]]\nimage_dir = "{}"\ncaption_extension = ".txt"\n',
    "musubi": "[[datasets]]\nresolution = 256\nenable_bucket = true\n"
    'image_directory = "{}"\ncaption_extension = ".txt"\n',
}
TARGETS = {"sd_scripts": {"events": 100, "poll": 30}, "musubi": {"events": 50, "poll": 12}}
# slowfs lets the kernel keep names and attributes for a second. Each run must find them gone.
ATTRIBUTE_CACHE_S = 1.2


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


def fill_and_cache(trainer, stock, images, home):
    real.plain_images(home / "backing/images", images)
    (home / "fast.toml").write_text(CONFIGS[trainer].format("backing/images"))
    stock(home, config="fast.toml", **({"caching": True} if trainer == "musubi" else {}))


def against_local_disk(trainer, stock, hooked, drive, home):
    """In turns, since both times are the processor's."""
    rounds = [(stock(home, config="fast.toml")["seconds"], timed(hooked, drive, home)[0]) for _ in range(7)]
    local_s, ours_s = map(statistics.median, zip(*rounds, strict=True))
    figures = f"{ours_s:.3f} s; stock on a warm local disk {local_s:.3f} s; {ours_s / local_s:.2f} of that"
    report(f"{trainer} set-up, --watch events", figures, "0.5", ours_s <= local_s / 2)


def on_nas(trainer, images, home):
    (home / "backing").mkdir()
    with mounted(home / "backing", "nas") as drive, real.started(trainer) as stock:
        (home / "slow.toml").write_text(CONFIGS[trainer].format(drive.path / "images"))
        fill_and_cache(trainer, stock, images, home)
        baseline = timed(stock, drive, home)
        for watch, target in TARGETS[trainer].items():
            with serving(drive.path, "--watch", watch) as daemon:
                options = "--strict", "--url", daemon.wait_ready(600).url
                with real.started(trainer, *options) as hooked:
                    launches = [timed(hooked, drive, home) for _ in range(5)]
                    report_speed_up(f"{trainer} set-up, --watch {watch}", baseline, launches, target)
                    if watch == "events":
                        against_local_disk(trainer, stock, hooked, drive, home)
                if watch == "poll":
                    with real.started(trainer, *options, "--verify") as verified:
                        assert timed(verified, drive, home)[2] == baseline[2]


def trainers():
    for trainer in CONFIGS:
        if reason := real.missing(trainer):
            raise Skipped(reason)
        with scratch() as home:
            on_nas(trainer, 1000, home)
