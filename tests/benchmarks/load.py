"""Rows about latency and load, on the local disk."""

import multiprocessing
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.daemon import wait_for
from support.files import image_bytes, write_image

from .common import dataset, need, p99, peak_mb, report, scratch, serving, timed, tiny_images, until_ready, watchman


def delays_ms(folder, is_visible, count=200, keep_going=lambda: True):
    delays = []
    while len(delays) < count and keep_going():
        path = write_image(folder / f"{time.monotonic_ns()}.png", 3, 4)
        delays.append(1000 * timed(lambda: wait_for(lambda: is_visible(path), every_s=0.001)))  # noqa: B023
        path.unlink()
    return delays


def visibility():
    busy = dataset("500000", tiny_images, 500_000, 500)
    with scratch() as folder:
        with serving(folder) as daemon:
            until_ready(daemon)
            idle = delays_ms(folder, lambda path: daemon.get("/v1/image", path=path, sync="none").status == 200)
        with watchman() as ask:
            ask("watch", folder)
            peer = delays_ms(folder, lambda path: ask("query", folder, {"expression": ["name", path.name]})["files"])
    with serving(busy) as daemon:
        loaded = delays_ms(
            busy,
            lambda path: daemon.get("/v1/image", path=path, sync="none").status == 200,
            2000,
            lambda: daemon.root()["state"] != "ready",
        )
    figures = f"p99 {p99(idle):.0f} ms idle, {p99(loaded):.0f} ms busy ({len(loaded)} files); "
    figures += f"watchman {p99(peer):.1f} ms idle"
    report("file closed to visible", figures, "100 ms; 1 s", p99(idle) < 100 and p99(loaded) < 1000)


def lookups():
    def rate(port):
        command = ["wrk", "-t1", "-c32", "-d5s", f"http://127.0.0.1:{port}/v1/image?sync=none&path={path}"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert "Non-2xx" not in output, output
        return float(re.search(r"Requests/sec: +([\d.]+)", output)[1])

    need("wrk")
    folder = dataset("5000", tiny_images, 5000, 5)
    with serving(folder, "--no-auth") as daemon, socket.create_server(("127.0.0.1", 0)) as listener:
        until_ready(daemon)
        path = next(daemon.client.images(folder)).path
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "benchmarks.bare_app:app",
            "--log-level=error",
            f"--fd={listener.fileno()}",
        ]
        with subprocess.Popen(
            command, env=os.environ | {"INDEX": str(daemon.db)}, pass_fds=[listener.fileno()]
        ) as bare:
            try:
                rounds = [(rate(daemon.port), rate(listener.getsockname()[1])) for _ in range(3)]
            finally:
                bare.terminate()
    ours, theirs = map(max, zip(*rounds, strict=True))
    report(
        "single lookups under wrk",
        f"{ours:,.0f}/s; bare {theirs:,.0f}/s; {ours / theirs:.0%}",
        "70%",
        ours >= 0.7 * theirs,
    )


def _stream_until(client, folder, finished, streams):
    """64 clients in a process of their own, so that they don't slow the clock that times status."""

    def one(_):
        while not finished.is_set():
            assert sum(1 for _ in client.assignments(folder, sync="none")) >= 10_000
            with streams.get_lock():
                streams.value += 1

    with ThreadPoolExecutor(64) as threads:
        list(threads.map(one, range(64)))


def crowd():
    def arrive(numbers):
        for n in numbers:
            (folder / f"{n % 10}/{n}.png").write_bytes(image_bytes(8 + n % 50, 9))

    with scratch() as folder:
        for n in range(10):
            (folder / str(n)).mkdir()
        arrive(range(10_000))
        with serving(folder) as daemon:
            until_ready(daemon)
            finished, streams = multiprocessing.Event(), multiprocessing.Value("i")
            clients = multiprocessing.Process(target=_stream_until, args=(daemon.client, folder, finished, streams))
            writer = multiprocessing.Process(target=arrive, args=(range(10_000, 60_000),))
            clients.start()
            wait_for(lambda: streams.value)
            writer.start()
            latencies, log_mb, deadline = [], 0, time.monotonic() + 600
            while (writer.is_alive() or daemon.root()["images"] < 60_000) and time.monotonic() < deadline:
                latencies.append(1000 * timed(daemon.client.status))
                log_mb = max(log_mb, Path(f"{daemon.db}-wal").stat().st_size / 1e6)
                time.sleep(0.02)
            finished.set()
            clients.join()
            exact = daemon.sizes(folder, "exact") == {f"{n % 10}/{n}.png": (8 + n % 50, 9) for n in range(60_000)}
    figures = f"{streams.value} streams, failed: {bool(clients.exitcode)}; status p99 {p99(latencies):.0f} ms; "
    figures += f"log at most {log_mb:.0f} MB; exact: {exact}"
    met = not clients.exitcode and p99(latencies) < 250 and log_mb < 64 and exact
    report("64 clients streaming while 50,000 files arrive", figures, "no error; 250 ms; bounded; exact", met)


def heavy():
    """Six different `optimal` policies at once, on 1,500 sizes."""
    with scratch() as top:
        for number in range(1500):
            write_image(top / f"{number}.png", 20 + number % 50 * 7, 20 + number // 50 * 11)
        with serving(top) as daemon, ThreadPoolExecutor(6) as threads:
            query = {"dir": top, "policy": "optimal", "step": 8}
            daemon.wait_ready()
            routes = ["/v1/buckets", "/v1/batches"] * 3
            asked = [
                threads.submit(daemon.get, route, count=256 - n, sync="none", **query) for n, route in enumerate(routes)
            ]
            waits_s = []
            while not all(each.done() for each in asked):
                waits_s.append(timed(lambda: daemon.get("/healthz")))
                time.sleep(0.01)
            assert [each.result().status for each in asked] == [200] * 6
            figures = f"slowest of {len(waits_s)}: {max(waits_s) * 1000:.0f} ms; {peak_mb(daemon.process.pid):.0f} MB"
    report("/healthz during six heavy queries", figures, "250 ms", max(waits_s) <= 0.25)
