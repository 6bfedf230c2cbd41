"""A first index through two Dask workers, each with a mount of its own at the same path. Needs root."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from statistics import median

from support import slowfs
from support.daemon import wait_for

from .common import Skipped, dataset, forget_names, mounted, photos, report, serving, timed, until_ready

IMAGES, PROFILE = 12_000, "narrow"
DASK = [sys.executable, "-m", "dask"]


@contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def two_workers(drive):
    """In a mount namespace of its own, each sees another mount where the daemon sees `drive`."""
    import distributed

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    address, quiet = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    with ExitStack() as stack:
        stack.enter_context(running(*DASK, "scheduler", "--port", port, "--dashboard-address=127.0.0.1:0", *quiet))
        for _ in range(2):
            own = stack.enter_context(mounted(drive.backing, PROFILE))
            bind = (
                "unshare",
                "-m",
                "sh",
                "-c",
                'mount --bind "$1" "$2" && shift 2 && exec "$@"',
                "-",
                own.path,
                drive.path,
            )
            worker = *DASK, "worker", address, "--nthreads=1", "--no-nanny", "--dashboard-address=127.0.0.1:0", *quiet
            stack.enter_context(running(*bind, *worker))
        with distributed.Client(address, timeout=60) as client:
            wait_for(lambda: len(client.nthreads()) == 2)
            client.run(exec, "import dsindex.indexer.drive.cluster")  # as on a cluster that has been in use
        yield address


def first_index_s(drive, on_cluster=False):
    forget_names(drive)
    with ExitStack() as stack:
        cluster = ("--dask", stack.enter_context(two_workers(drive))) if on_cluster else ()
        daemon = stack.enter_context(serving(drive.path, *cluster))
        seconds, status = timed(lambda: until_ready(daemon)), daemon.client.status()
    assert status["roots"][0]["images"] == IMAGES and (not cluster or status["files_read_on_cluster"] > 0.9 * IMAGES)
    return seconds


def cluster():
    if reason := slowfs.why_unavailable() or (os.geteuid() and "needs root"):
        raise Skipped(reason)
    with mounted(dataset("12k", photos, IMAGES, 12, copy=True), PROFILE) as drive:
        rounds = [(first_index_s(drive), first_index_s(drive, on_cluster=True)) for _ in range(3)]
    alone_s, shared_s = map(median, zip(*rounds, strict=True))
    figures = f"{shared_s:.1f} s; one mount {alone_s:.1f} s; {alone_s / shared_s:.2f} times"
    report("first index with two Dask workers", figures, "1.7 times", alone_s >= 1.7 * shared_s)
