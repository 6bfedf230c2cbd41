"""Rows with millions of images, on the local disk."""

import http.client
import json
import os
import sqlite3
import time
from collections import deque
from contextlib import closing
from functools import partial
from statistics import median
from urllib.parse import urlencode

from dsindex_client import Client
from support.files import write_image

from .common import dataset, kept, peak_mb, report, rss_mb, serving, timed, tiny_images, until_ready

MILLIONS = int(os.environ.get("BENCH_IMAGES", 5_000_000))


def first_index_s(folder):
    with serving(folder) as daemon:
        return timed(lambda: until_ready(daemon))


def restart_s(daemon, folder):
    """From launch to the answer of one lookup."""
    path = next(daemon.client.images(folder, sync="none")).path
    times = []
    for _ in range(3):
        daemon.stop()
        times.append(timed(lambda: daemon.start().client.image(path, sync="none")))
    return min(times)


def first_byte_s(daemon, route, **query):
    with closing(http.client.HTTPConnection("127.0.0.1", daemon.port)) as connection:
        started = time.perf_counter()
        connection.request("GET", f"{route}?{urlencode(query)}", headers=daemon.authorization)
        response = connection.getresponse()
        assert response.status == 200 and response.read(1)
        elapsed_s = time.perf_counter() - started
        while response.read(1 << 20):
            pass
    return elapsed_s


def summary(daemon, folder, what, factor):
    with closing(sqlite3.connect(daemon.db)) as sql:
        grouping = "SELECT width, height, count(*) FROM files WHERE kind = 2 GROUP BY 1, 2"
        sql_s = timed(lambda: sql.execute(grouping).fetchall())
    ours_s = timed(lambda: daemon.client.buckets(folder, {"resolution": 768}, sync="none"))
    figures = f"{ours_s:.3f} s; SQL {sql_s:.1f} s; {sql_s / ours_s:.0f} times"
    report(f"bucket summary, {what}", figures, f"{factor} times", sql_s / ours_s >= factor)


def exact_summary(daemon, folder, what, target_s):
    """Each under a policy that the daemon has not met."""
    client = Client(daemon.url, token=daemon.token, wait=3600)
    asks = [partial(client.buckets, folder, {"resolution": 256 + 64 * n}) for n in range(5)]
    seconds, peak = median(map(timed, asks)), peak_mb(daemon.process.pid)
    target = f"{target_s} s; 150 MB" if target_s else "150 MB"
    is_met = seconds <= (target_s or seconds) and peak <= 150
    report(f"exact bucket summary, {what}", f"{seconds:.3f} s; peak {peak:.0f} MB", target, is_met)


def bare_export(db):
    columns = "json_group_array(CAST(name AS TEXT)), json_group_array(width), json_group_array(height)"
    with closing(sqlite3.connect(db)) as sql:
        for folder_id in sql.execute("SELECT id FROM folders").fetchall():
            for text in sql.execute(f"SELECT {columns} FROM files WHERE folder_id = ?", folder_id).fetchone():
                json.loads(text)


def stream(daemon, folder):
    before = rss_mb(), rss_mb(daemon.process.pid)
    ways = partial(bare_export, daemon.db), lambda: deque(daemon.client.assignments(folder, sync="none"), 0)
    rounds = [[timed(way) for way in ways] for _ in range(3)]
    sql_s, ours_s = map(median, zip(*rounds, strict=True))
    grown = rss_mb() - before[0], rss_mb(daemon.process.pid) - before[1]
    figures = f"{ours_s:.1f} s; SQL {sql_s:.1f} s; {ours_s / sql_s:.2f} times; "
    figures += f"client {grown[0]:+.0f} MB, daemon {grown[1]:+.0f} MB"
    report("all assignments, streamed and parsed", figures, "2 times; flat", ours_s <= 2 * sql_s and max(grown) < 30)


def millions():
    small, tenth, whole = (dataset(f"{n}", tiny_images, n, n // 1000) for n in (5000, MILLIONS // 10, MILLIONS))
    tenth_s = first_index_s(tenth)
    with serving(small) as daemon:
        until_ready(daemon)
        small_s = restart_s(daemon, small)
    with serving(whole) as daemon:
        whole_s, peak = timed(lambda: until_ready(daemon)), peak_mb(daemon.process.pid)
        figures = (
            f"{whole_s:.0f} s; a tenth {tenth_s:.1f} s; {whole_s / tenth_s:.1f} times; peak {peak:.0f} MB; "
            f"index {daemon.client.status()['index_bytes'] / 1e6:,.0f} MB"
        )
        report(f"first index of {MILLIONS:,}", figures, "12 times; 150 MB", whole_s <= 12 * tenth_s and peak <= 150)
        times = {
            "batches": first_byte_s(daemon, "/v1/batches", dir=whole, sync="none", batch_size=32, world_size=8),
            "problems": first_byte_s(daemon, "/v1/problems", dir=whole, sync="none"),
            "dashboard": first_byte_s(daemon, "/"),
        }
        peak = peak_mb(daemon.process.pid)
        figures = "; ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items()) + f"; peak {peak:.0f} MB"
        report("first byte", figures, "2 s; 300 MB", max(times.values()) <= 2 and peak <= 300)
        summary(daemon, whole, "50 sizes a folder", 10)
        stream(daemon, whole)
        whole_s = restart_s(daemon, whole)
        figures = f"{whole_s:.2f} s; at 5,000 {small_s:.2f} s; {whole_s / small_s:.2f} times"
        report("restart to first answer", figures, "2 times", whole_s <= 2 * small_s)
        until_ready(daemon)
        exact_summary(daemon, whole, "by default", None)
        # Rewrite the sizes in the index, and take the root away so that no sweep runs beside the query.
        daemon.stop()
        with closing(sqlite3.connect(daemon.db)) as sql, sql:
            sql.execute("PRAGMA cache_size = -500000")
            sql.execute("UPDATE files SET width = 500 + digest % 500, height = 600 + digest / 500 % 400 WHERE kind = 2")
        away = whole.rename(whole.with_suffix(".away"))
        try:
            summary(daemon.start(), whole, "200,000 distinct sizes", 3)
        finally:
            away.rename(whole)


def watched_millions():
    """Each image is a file of its own, in 20 GB: `exact` stats a hard link even where it may rest on events."""
    whole = dataset(f"{MILLIONS}-copied", tiny_images, MILLIONS, MILLIONS // 1000, copy=True)
    with serving(whole, "--watch", "events") as daemon:
        until_ready(daemon)
        exact_summary(daemon, whole, "--watch events", 0.1)


def flat():
    count = MILLIONS // 5
    spread, one = (dataset(f"{count}", tiny_images, count, 1000), dataset(f"{count}-flat", tiny_images, count, 1))
    spread_s = first_index_s(spread)
    with serving(one) as daemon:
        flat_s = timed(lambda: until_ready(daemon))
        listings = daemon.root()["drive_operations"]["list"]
        new = write_image(one / "00000/new.png", 3, 4)
        try:
            assert daemon.client.sizes([new], sync="exact") == [(3, 4)]
            relisted = daemon.root()["drive_operations"]["list"] - listings
        finally:
            new.unlink()
        peak = peak_mb(daemon.process.pid)
    figures = f"{flat_s:.0f} s; in 1,000 folders {spread_s:.0f} s; {flat_s / spread_s:.2f} times; "
    figures += f"{relisted} listings for a new file; peak {peak:.0f} MB"
    report(f"one folder of {count:,}", figures, "1.5 times; 0", flat_s <= 1.5 * spread_s and not relisted)


def empty_folders():
    def make(top):
        for number in range(50_000):
            (top / f"{number // 250:03}/{number:05}").mkdir(parents=True)

    peaks = []
    for _ in range(3):
        with serving(kept("empty-folders", make)) as daemon:
            until_ready(daemon)
            assert daemon.client.problems(daemon.root()["path"], sync="none", limit=0)["errors"] == 0
            peaks.append(peak_mb(daemon.process.pid))
    report("50,000 empty folders, indexed and checked", f"peak {median(peaks):.0f} MB", "150 MB", median(peaks) <= 150)
