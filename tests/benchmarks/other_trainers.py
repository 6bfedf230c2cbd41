"""Trainers that have no hook: a repeat launch under `dsindex run`, against a stock one.

Needs slowfs, `../shared/drivers` and the variables in docs/contributing.md. Each launch is a new fork. On slowfs
`nas`, a latency model, the time is that of building the dataset, without imports: stock once, the others as the median
of five.
"""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from support.daemon import DSINDEX
from trainers import real

from .common import Skipped, mounted, scratch, serving
from .trainers import ATTRIBUTE_CACHE_S, report_speed_up

DRIVERS = Path(__file__).resolve().parents[3] / "shared/drivers"
PYTHON = "DSINDEX_TEST_DRIVERS_PYTHON"


class Trainer(NamedTuple):
    driver: str
    checkout: str | None  # the variable that names it
    folders: int
    images_each: int
    targets: dict[str, int | None]


TRAINERS = {
    "ai-toolkit": Trainer("ai_toolkit.py", "AI_TOOLKIT", 1, 2000, {"events": 15, "poll": 10}),
    "mgds": Trainer("onetrainer_mgds.py", "MGDS", 1, 2000, {"events": 20, "poll": 15}),
    "diffusion-pipe": Trainer("diffusion_pipe.py", "DIFFUSION_PIPE", 1, 2000, {"events": 5, "poll": 4}),
    "ImageFolder": Trainer("torchvision_folder.py", None, 1000, 4, {"events": 8, "poll": 8}),
    "imagefolder": Trainer("hf_imagefolder.py", None, 10, 30, {"events": None, "poll": None}),
}


@contextmanager
def started(trainer, work, *run_options):
    """Yield a function from a folder to the time of a launch and its dataset. With options, under `dsindex run`."""
    launcher = [*DSINDEX, "run", *run_options, "--"] if run_options else []
    command = [*launcher, os.environ[PYTHON], Path(__file__).with_name("time_driver.py"), DRIVERS / trainer.driver]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = os.environ | {"DRIVER_WORK": str(work)}
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, env=env, stderr=log, **pipes) as process:

        def launch(folder):
            print(folder, file=process.stdin, flush=True)
            line = process.stdout.readline()
            log.seek(0)
            assert line, log.read()[-3000:]
            return itemgetter("seconds", "dataset")(json.loads(line))

        yield launch
        process.stdin.close()
        log.seek(0)
        assert process.wait() in real.SOUND_EXITS, log.read()[-3000:]


def fill(trainer, folder):
    for number in range(trainer.folders):
        real.plain_images(folder / f"class{number}" if trainer.folders > 1 else folder, trainer.images_each, number)
    for caption in folder.glob("class*/*.txt"):
        caption.unlink()


def on_nas(name, trainer, home):
    fill(trainer, home / "backing/images")
    with mounted(home / "backing", "nas") as drive:

        def timed(launch):
            time.sleep(ATTRIBUTE_CACHE_S)
            with drive.counting() as used:
                seconds, dataset = launch(drive.path / "images")
            return seconds, used["total"], dataset

        with started(trainer, home / "work") as launch:
            timed(launch)  # The first launch makes the caches.
            stock = timed(launch)
        for watch, target in trainer.targets.items():
            with serving(drive.path, "--watch", watch) as daemon:
                url = "--url", daemon.wait_ready(600).url
                with started(trainer, home / "work", *url) as launch:
                    launches = [timed(launch) for _ in range(5)]
                report_speed_up(f"{name} set-up, --watch {watch}", stock, launches, target)
                if watch == "poll":
                    with started(trainer, home / "work", *url, "--verify", "--strict") as launch:
                        assert timed(launch)[2] == stock[2]


def missing():
    variables = [PYTHON, *filter(None, (trainer.checkout for trainer in TRAINERS.values()))]
    is_ready = DRIVERS.is_dir() and all(map(os.environ.get, variables))
    return "" if is_ready else f"needs ../shared/drivers, and {', '.join(variables)}"


def other_trainers():
    """BENCH_ONLY may name one."""
    if reason := missing():
        raise Skipped(reason)
    for name, trainer in TRAINERS.items():
        if os.environ.get("BENCH_ONLY", name) == name:
            with scratch() as home:
                on_nas(name, trainer, home)
