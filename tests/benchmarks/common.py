"""Datasets, daemons and reporting for the benchmarks."""

import io
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from support import slowfs
from support.daemon import Daemon, wait_for
from support.files import image_bytes, write

# Datasets are kept between runs, since making millions of names takes minutes.
HOME = Path(os.environ.get("BENCH_DIR", Path(tempfile.gettempdir()) / "dsindex-bench"))
QUIET = ("--poll-interval", 3600)


class Skipped(Exception):
    pass


def report(work, figures, target, met):
    print(f"{'met ' if met else 'MISS'} | {work} | {figures} | target: {target}", flush=True)


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def p99(values):
    return float(np.percentile(values, 99))


def peak_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def rss_mb(pid=None):
    return psutil.Process(pid).memory_info().rss / 2**20


def need(program):
    if not shutil.which(program):
        raise Skipped(f"needs {program} on PATH")


@contextmanager
def scratch():
    HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        yield Path(folder)


def kept(name, make):
    """HOME/name, which `make` fills the first time."""
    if not (HOME / name).exists():
        shutil.rmtree(unfinished := HOME / f"{name}.partial", ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(HOME / name)
    return HOME / name


def photos():
    """Noise, so that the files are as large as photographs: half JPEG, a quarter each PNG and WebP."""

    def make(folder):
        random = np.random.default_rng(0)
        for n in range(24):
            format = ("JPEG", "PNG", "JPEG", "WEBP")[n % 4]
            pixels = random.integers(0, 255, (640 + 8 * n, 800 - 4 * n, 3), np.uint8)
            Image.fromarray(pixels).save(buffer := io.BytesIO(), format, quality=92)
            write(folder / f"{n}.{format.lower()}", buffer.getvalue())

    return sorted(kept("photos", make).iterdir(), key=lambda path: int(path.stem))


def tiny_images():
    """2,000 files with 200 sizes between them, which neighbours share 50 at a time."""

    def make(folder):
        for n in range(2000):
            write(folder / f"{n}.jpg", image_bytes(40 + n % 50 * 3, 60 + n // 500 * 20, "JPEG"))

    return sorted(kept("tiny", make).iterdir(), key=lambda path: int(path.stem))


def dataset(name, sources, images, folders, *, copy=False):
    """Hard links make many real directory entries cheaply. `copy` gives each its own inode, with a hole inside."""

    def make(top):
        paths = [(str(path), path.suffix, path.read_bytes()) for path in sources()]
        for number in range(folders):
            (folder := top / f"{number:05}").mkdir()
            first = number * 500 % len(paths) if len(paths) >= 500 else 0
            for n in range(images // folders):
                source, suffix, content = paths[first + n % min(500, len(paths))]
                target = (
                    f"{folder}/{(number * 1_000_003 + n) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}{suffix}"
                )
                if copy:
                    with open(target, "wb") as file:
                        file.write(content[:65536])
                        ends = {len(content) - 8192, max(0, content.rfind(b"IDAT") - 4)}  # a PNG's last chunk
                        for start in ends if len(content) > 65536 else ():
                            file.seek(start)
                            file.write(content[start : start + 8192])
                else:
                    os.link(source, target)

    return kept(name, make)


@contextmanager
def mounted(backing, profile):
    if reason := slowfs.why_unavailable():
        raise Skipped(reason)
    with scratch() as folder:
        drive = slowfs.SlowDrive(backing, folder / "mount", profile)
        try:
            yield drive
        finally:
            drive.unmount()


def forget_names(drive):
    """A new mount, so that the kernel remembers nothing."""
    drive.unmount()
    drive.mount()


@contextmanager
def serving(*arguments, **options):
    with scratch() as folder:
        daemon = Daemon(folder, *QUIET, *arguments, **options)
        try:
            yield daemon
        finally:
            daemon.stop()


def until_sizes_are_known(daemon, folder):
    """As a trainer's start waits. Each image's end is then read afterwards."""
    daemon.client.buckets(folder, sync="none")


def until_ready(daemon):
    wait_for(lambda: daemon.client.status()["state"] == "ready", 3600, 0.05)


@contextmanager
def watchman():
    """Yields a function that sends one command to a watchman of our own."""
    need("watchman")
    with tempfile.TemporaryDirectory() as folder:
        files = [f"--{name}={folder}/{name}" for name in ("sockname", "logfile", "pidfile", "statefile")]
        with subprocess.Popen(["watchman", "--foreground", "--no-save-state", *files]) as process:
            try:
                with socket.socket(socket.AF_UNIX) as connection:
                    wait_for(lambda: connection.connect_ex(f"{folder}/sockname") == 0)
                    stream = connection.makefile("rw")

                    def ask(*command):
                        print(json.dumps(command, default=str), file=stream, flush=True)
                        answer = json.loads(stream.readline())
                        assert "error" not in answer, answer
                        return answer

                    yield ask
            finally:
                process.kill()


def watchman_crawl_s(folder):
    with watchman() as ask:
        query = {"expression": ["name", "none"], "sync_timeout": 3_600_000}
        return timed(lambda: (ask("watch", folder), ask("query", folder, query)))
