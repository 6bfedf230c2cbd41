"""From the command to the first answer, against the least that FastAPI and uvicorn need. They take turns."""

import http.client
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from support.daemon import DSINDEX, clean_env, wait_for

from .common import dataset, report, serving, tiny_images, until_ready


def first_answer_s(command, target, **env):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]

    def is_answered():
        with suppress(ConnectionError), closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", target)
            return connection.getresponse().status == 200

    options = {"cwd": Path(__file__).parent, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started = time.perf_counter()
    with subprocess.Popen([*map(os.fspath, command), f"--port={port}"], env=clean_env(**env), **options) as process:
        try:
            wait_for(is_answered, every_s=0.005)
            return time.perf_counter() - started
        finally:
            process.terminate()


def launch():
    folder = dataset("5000", tiny_images, 5000, 5)
    with serving(folder) as daemon:
        until_ready(daemon)
        target = "/v1/image?" + urlencode({"path": next(daemon.client.images(folder)).path, "sync": "none"})
        daemon.stop()
        commands = (
            [*DSINDEX, "serve", folder, "--db", daemon.db, "--no-auth"],
            [sys.executable, "-m", "uvicorn", "bare_app:app"],
        )
        rounds = [[first_answer_s(command, target, INDEX=str(daemon.db)) for command in commands] for _ in range(9)]
    ours_s, bare_s = map(median, zip(*rounds, strict=True))
    figures = f"{ours_s:.2f} s; bare {bare_s:.2f} s; {ours_s / bare_s:.2f} times"
    report("launch to first answer", figures, "1.5 times", ours_s <= 1.5 * bare_s)
