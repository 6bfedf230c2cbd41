"""The daemon under heavy queries, and short of descriptors."""

import asyncio
import socket
import threading
from contextlib import ExitStack

import psutil
import pytest

from dsindex.buckets import ABANDONED, Histogram, Params
from dsindex.errors import Invalid
from dsindex.queries.heavy import Lane
from dsindex.trainers.registry import build
from support.daemon import wait_for
from support.files import write_image
from support.stepping import in_loop, until


def test_images_that_arrive_while_descriptors_have_run_out_are_all_indexed(serve, data):
    write_image(data / "first.png", 1, 1)
    daemon = serve(data, prefix=["prlimit", "--nofile=64"])
    with ExitStack() as clients:
        for _ in range(80):
            clients.enter_context(socket.create_connection(("127.0.0.1", daemon.port)))
        wait_for(lambda: psutil.Process(daemon.process.pid).num_fds() >= 63)
        for number in range(20):
            write_image(data / f"{number}.{('png', 'bmp')[number % 2]}", 2, 2)
    wait_for(lambda: psutil.Process(daemon.process.pid).num_fds() < 45)
    assert (len(daemon.sizes(data, "exact")), daemon.root()["unreadable"]) == (21, 0)


@in_loop
async def test_equal_work_is_shared_and_ends_when_its_last_caller_leaves():
    lane, runs, ended = Lane(1), [], threading.Event()

    def work():
        runs.append(ABANDONED.get())
        wait_for(runs[0])
        ended.set()

    first, second, queued = (asyncio.create_task(lane.run(work, key)) for key in ("same", "same", "other"))
    await until(lambda: runs)
    for caller in first, queued:
        caller.cancel()
    await asyncio.wait([first, queued])
    assert not runs[0]()
    second.cancel()
    await until(ended.is_set)
    assert await lane.run(lambda: len(runs)) == 1


def test_the_optimal_policy_gives_up_when_nobody_waits():
    token = ABANDONED.set(lambda: True)
    with pytest.raises(Invalid, match="Nobody waits"):
        build(Params(policy="optimal", count=3), Histogram.of([(100, 200, 1), (300, 100, 1)]))
    ABANDONED.reset(token)
