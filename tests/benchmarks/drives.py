"""Rows on slowfs."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, cycle, islice
from statistics import median

import imagesize

from support.daemon import wait_for
from support.files import write, write_npz

from .common import (
    dataset,
    forget_names,
    kept,
    mounted,
    photos,
    report,
    serving,
    timed,
    tiny_images,
    until_ready,
    until_sizes_are_known,
    watchman_crawl_s,
)
from .trainers import ATTRIBUTE_CACHE_S


def serial_loop_s(folder, limit=None):
    """What a trainer does: list, then read one header after another."""
    paths = (os.path.join(top, name) for top, _, names in os.walk(folder) for name in sorted(names))
    images = islice((path for path in paths if not path.endswith((".txt", ".npz"))), limit)
    return timed(lambda: [imagesize.get(path) for path in images])


def bare_rate(folder):
    """Files a second for 36 threads that only stat, open and read: what this machine can do at best."""

    def touch():
        for path in remaining:
            os.lstat(path)
            os.read(descriptor := os.open(path, os.O_RDONLY), 16384)
            os.close(descriptor)

    paths = [os.path.join(top, name) for top, _, names in os.walk(folder) for name in names]
    remaining = iter(paths)
    with ThreadPoolExecutor(36) as threads:
        return len(paths) / timed(lambda: [each.result() for each in [threads.submit(touch) for _ in range(36)]])


def names():
    def make(folder):
        # Not WebP, whose cache names are never trusted.
        for n, source in zip(range(4000), cycle(path for path in photos() if path.suffix != ".webp")):
            os.link(source, folder / f"{n}{source.suffix}")
            write(folder / f"{n}.txt", "a caption")
            write_npz(folder / "{}_{:04}x{:04}_flux.npz".format(n, *imagesize.get(source)))

    def from_launch_s(drive):
        forget_names(drive)
        started = time.perf_counter()
        with serving(drive.path) as daemon:
            assert sum(1 for _ in daemon.client.images(drive.path, sync="none")) == 4000
            return time.perf_counter() - started

    with mounted(kept("cached", make), "hdd") as drive:
        loop_s = serial_loop_s(drive.path)
        ours_s = median(from_launch_s(drive) for _ in range(5))
    figures = f"{ours_s:.2f} s from launch; headers {loop_s:.1f} s; {loop_s / ours_s:.1f} times"
    report("all sizes of 4,000 cached images on hdd, empty index", figures, "28 times", loop_s / ours_s >= 28)


def waiting():
    """While a first index goes on, ask for one unread image after another, in each of its folders."""
    backing, waits_s = dataset("2k", photos, 2000, 4, copy=True), []
    last_names = [sorted(folder.iterdir())[-5:] for folder in sorted(backing.iterdir())]
    for _ in range(3):
        with mounted(backing, "hdd") as drive, serving(drive.path) as daemon:
            wait_for(lambda: daemon.root()["drive_operations"]["list"] >= 5 and daemon.root()["pending"] > 1500)
            waits_s.append([])
            for path in chain.from_iterable(zip(*last_names, strict=True)):
                time.sleep(0.3)  # so that the background work is in full swing again
                waits_s[-1].append(
                    timed(partial(daemon.client.image, drive.path / path.relative_to(backing), sync="none"))
                )
            assert daemon.root()["state"] == "indexing"
    longest_s = median(map(max, waits_s))
    figures = f"the longest of 20: {longest_s:.3f} s; the median {median(chain(*waits_s)):.3f} s"
    report("a query's wait behind background work on hdd", figures, "0.15 s", longest_s <= 0.15)


def exact_operations():
    counts = {}
    for images in 20, 200, 2000, 20_000:
        with mounted(dataset(f"{images}-flat", tiny_images, images, 1), "nas") as drive, serving(drive.path) as daemon:
            until_ready(daemon)
            totals = []
            for _ in range(3):
                time.sleep(ATTRIBUTE_CACHE_S)
                with drive.counting() as used:
                    daemon.client.sync(drive.path / "00000")
                totals.append(used["total"])
        counts[images] = median(totals) / images
    figures = "; ".join(f"{each:.2f} among {images:,}" for images, each in counts.items())
    report("operations of sync=exact for each unchanged file, polled", figures, "1.1", max(counts.values()) <= 1.1)


def hdd():
    with mounted(dataset("2k", photos, 2000, 4, copy=True), "hdd") as drive:
        loop_s = serial_loop_s(drive.path)
        waits = {"every size is known": partial(until_sizes_are_known, folder=drive.path), "ready": until_ready}
        for what, wait in waits.items():
            forget_names(drive)
            with drive.counting() as used, serving(drive.path) as daemon:
                ours_s = timed(partial(wait, daemon))
            each = used["total"] / 2000
            figures = f"{ours_s:.1f} s; serial loop {loop_s:.1f} s; {each:.2f} operations an image"
            met = ours_s <= 1.1 * loop_s and each <= 3.2
            report(f"first index on hdd, 2,000 images, until {what}", figures, "within 10%; 3.2", met)


def nas():
    def rates(drive):
        forget_names(drive)
        threads_rate = bare_rate(drive.path)
        forget_names(drive)
        with serving(drive.path) as daemon:
            rate = 50_000 / timed(lambda: until_sizes_are_known(daemon, drive.path))
            assert daemon.root()["images"] == 50_000
        return threads_rate, rate

    with mounted(dataset("50k", photos, 50_000, 100, copy=True), "nas") as drive:
        bare_rate(drive.backing)  # so that the model's latency is the only one
        threads_rate, rate = map(median, zip(*(rates(drive) for _ in range(5)), strict=True))
        forget_names(drive)
        loop_rate = 2000 / serial_loop_s(drive.path, 2000)
    figures = (
        f"{rate:,.0f} files/s; {rate / loop_rate:.1f} times the loop ({loop_rate:.0f}/s); "
        f"{rate / threads_rate:.0%} of 36 bare threads ({threads_rate:,.0f}/s)"
    )
    report("first index of 50,000 images on nas", figures, "70% of bare threads", rate >= 0.7 * threads_rate)


def restart():
    with mounted(dataset("100k", tiny_images, 100_000, 1000), "nas") as drive, serving(drive.path) as daemon:
        until_ready(daemon)
        daemon.stop()
        forget_names(drive)
        with drive.counting() as used:
            ours_s = timed(lambda: daemon.start().client.sync(drive.path, sync="folders"))
            until_ready(daemon)
        forget_names(drive)
        crawl_s = watchman_crawl_s(drive.path)
    figures = (
        f"{ours_s:.2f} s from launch; watchman {crawl_s:.0f} s; {crawl_s / ours_s:.0f} times; {used['open']} opens"
    )
    report(
        "restart on nas, 100,000 files in 1,000 folders",
        figures,
        "100 times; 0",
        crawl_s / ours_s >= 100 and not used["open"],
    )


def bare_stats_s(folder, threads):
    """List each folder, and stat its files by the quickest means."""

    def stat_all(dir, names):
        descriptor = os.open(dir, os.O_PATH)
        for name in names:
            os.lstat(name, dir_fd=descriptor)
        os.close(descriptor)

    def one_folder(dir):
        stat_all(dir, os.listdir(dir))

    with ThreadPoolExecutor(threads) as pool:
        return timed(lambda: list(pool.map(one_folder, folder.iterdir())))


def exact():
    """With nothing changed. The bare loop gets the better of one thread and many."""

    def compare(where, top, pause_s, counts):
        def after_a_pause(action):
            time.sleep(pause_s)
            return action()

        with serving(top) as daemon:
            until_ready(daemon)
            ways = [partial(timed, lambda: daemon.client.sync(top)), *(partial(bare_stats_s, top, n) for n in counts)]
            ours_s, *bare = map(median, zip(*([after_a_pause(way) for way in ways] for _ in range(5)), strict=True))
        figures = f"{ours_s:.2f} s; bare loop {min(bare):.2f} s; {ours_s / min(bare):.2f} times"
        report(f"sync=exact of 50,000 files, {where}", figures, "1.3 times", ours_s <= 1.3 * min(bare))

    compare("local disk", backing := dataset("50k", photos, 50_000, 100, copy=True), 0.2, (1, 2))
    with mounted(backing, "nas") as drive:
        compare("nas", drive.path, ATTRIBUTE_CACHE_S, (36,))
