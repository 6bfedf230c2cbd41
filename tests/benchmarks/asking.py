"""Filters, tags and changes, at a million captioned images on the local disk."""

import os
import re
import sqlite3
import time
from collections import deque
from contextlib import closing
from functools import partial
from statistics import median
from urllib.parse import unquote_plus

import numpy as np

from support.daemon import wait_for
from support.files import write, write_image

from .common import Skipped, kept, peak_mb, report, serving, timed, tiny_images, until_ready

IMAGES = int(os.environ.get("BENCH_IMAGES", 5_000_000)) // 5
CAPTIONS = "FROM files WHERE kind = 3"


def captions():
    """50,000 of about 15 tags each, drawn from 10,000 by Zipf's law."""

    def make(folder):
        random, weights = np.random.default_rng(0), 1 / np.arange(1, 10_001)
        for number, tags in enumerate(random.choice(len(weights), (50_000, 15), p=weights / weights.sum())):
            write(folder / f"{number}.txt", ", ".join(f"some tag {tag}" for tag in dict.fromkeys(tags)))

    return sorted(kept("captions", make).iterdir())


def captioned(images):
    def make(top):
        pictures, texts = list(map(str, tiny_images())), list(map(str, captions()))
        for number in range(images):
            if number % 1000 == 0:
                (folder := top / f"{number // 1000:05}").mkdir()
            stem = f"{folder}/{number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}"
            os.link(pictures[number // 1000 * 500 % 2000 + number % 500], f"{stem}.jpg")
            os.link(texts[number % len(texts)], f"{stem}.txt")

    return kept(f"{images}-captioned", make)


def median_s(action, times=5):
    return median(timed(action) for _ in range(times))


def until_sheets_are_made(daemon, folders):
    with closing(sqlite3.connect(daemon.db)) as index:
        wait_for(lambda: index.execute("SELECT count(*) FROM folder_results").fetchone()[0] >= 2 * folders, 3600, 1)


def ten_changes_s(daemon, top):
    cursor = daemon.client.changes(top / "00000", sync="none").cursor
    new = [write_image(top / f"00000/new{number}.png", 8, 8) for number in range(10)]
    try:
        daemon.client.sizes(new, sync="exact")
        assert len(daemon.client.changes(top, cursor, sync="none").files) == 10
        return median_s(lambda: daemon.client.changes(top, cursor, sync="none"), 201)
    finally:
        for path in new:
            path.unlink()


def time_the_dashboard(daemon):
    page = daemon.get("/", start=4800).body.decode()
    picture = unquote_plus(re.search(r'open=([^"&]*)', page)[1])
    for view, query in {
        "first page": {},
        "a later page": {"start": 4800},
        "the large view": {"start": 4800, "open": picture},
        "a bucket": {"bucket": re.search(r"bucket=(\w+)", page)[1]},
        "a crop": {"min_crop": 1},
        "a common tag": {"tag": "some tag 1"},
        "the commonest problem": {"problem": re.search(r"problem=(\w+)", page)[1]},
    }.items():
        seconds = median_s(partial(daemon.get, "/", **query))
        report(f"dashboard, {view}", f"{seconds:.2f} s", "1 s", seconds <= 1)


def asking():
    small, whole = captioned(1000), captioned(IMAGES)
    with serving(small) as daemon:
        until_ready(daemon)
        small_s = ten_changes_s(daemon, small)
    with serving(whole) as daemon, closing(sqlite3.connect(daemon.db)) as index:
        until_ready(daemon)
        until_sheets_are_made(daemon, IMAGES // 1000)
        client = daemon.client
        for work, ours, sql in (
            (
                "count of a size filter",
                lambda: client.buckets(whole, sync="none", filters={"min_width": 100}),
                "SELECT count(*) FROM files WHERE kind = 2 AND width >= 100",
            ),
            (
                "count of a common tag",
                lambda: client.buckets(whole, sync="none", filters={"tag": "some tag 1"}),
                f"SELECT count(*) {CAPTIONS} AND instr(content, 'some tag 1,')",
            ),
            ("tags", lambda: client.tags(whole, sync="none"), f"SELECT content {CAPTIONS}"),
        ):
            ours_s, sql_s = median_s(ours), median_s(lambda: deque(index.execute(sql), 0))  # noqa: B023
            report(
                work, f"{ours_s:.2f} s; SQL {sql_s:.2f} s; {ours_s / sql_s:.2f} times", "2 times", ours_s <= 2 * sql_s
            )
        others = {
            "listing a common tag": lambda: deque(client.images(whole, sync="none", filters={"tag": "some tag 1"}), 0),
            "count of a caption filter": lambda: client.buckets(whole, sync="none", filters={"caption": "tag 12"}),
        }
        print("     | asking |", "; ".join(f"{work} {median_s(ask, 3):.1f} s" for work, ask in others.items()))
        time_the_dashboard(daemon)
        whole_s, peak = ten_changes_s(daemon, whole), peak_mb(daemon.process.pid)
    figures = f"{whole_s * 1e3:.1f} ms; among 1,000 {small_s * 1e3:.1f} ms; {whole_s / small_s:.2f} times"
    report("ten changes from a cursor", figures, "2 times", whole_s <= 2 * small_s)
    report("memory over all of that", f"{peak:.0f} MB", "300 MB", peak <= 300)


def against_earlier():
    """The first index of some of those images, by this checkout and by the one that BENCH_EARLIER names.

    A machine's speed drifts by more than the difference, so there are many short runs, taking turns to go first.
    """
    if not (earlier := os.environ.get("BENCH_EARLIER")):
        raise Skipped("set BENCH_EARLIER to a checkout of an earlier release")
    top, seconds, size_bytes = captioned(IMAGES // 40), {"then": [], "now": []}, {}
    for which in ["then", "now", "now", "then"] * 6:
        started = time.perf_counter()  # From the launch, since releases differ in what they load before they answer.
        with serving(top, env={"PYTHONPATH": f"{earlier}/service"} if which == "then" else None) as daemon:
            until_ready(daemon)
            seconds[which].append(time.perf_counter() - started)
            if which not in size_bytes:
                if which == "now":
                    until_sheets_are_made(daemon, IMAGES // 40_000)
                daemon.stop()
                size_bytes[which] = daemon.db.stat().st_size
    then_s, now_s, growth = median(seconds["then"]), median(seconds["now"]), size_bytes["now"] / size_bytes["then"]
    figures = f"{now_s:.1f} s; earlier {then_s:.1f} s; {now_s / then_s:.2f} times; {growth:.2f} times as large"
    report("first index against the earlier one", figures, "1.1; 1.25", now_s <= 1.1 * then_s and growth <= 1.25)
