"""Trainers that have no hook: a repeat launch under `dsindex run`, against a stock one.

Needs slowfs, `../shared/drivers` and the variables in docs/contributing.md. Each launch is a new process. On slowfs
`nas`, a latency model, the time is that of building the dataset, without imports: stock once, the others as the median
of three. On the local disk it is that of the whole command, as the median of seven, taking turns with stock.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from support.daemon import DSINDEX
from trainers import real

from .common import Skipped, mounted, scratch, serving
from .trainers import ATTRIBUTE_CACHE_S, Launch, compare_on_local_disk, report_speed_up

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


def launch(trainer, folder, work, *run_options):
    launcher = [*DSINDEX, "run", *run_options, "--"] if run_options else []
    program = [os.environ[PYTHON], Path(__file__).with_name("time_driver.py"), DRIVERS / trainer.driver, folder]
    started = time.perf_counter()
    done = subprocess.run([*launcher, *program], env=os.environ | {"DRIVER_WORK": str(work)}, capture_output=True)
    command_s = time.perf_counter() - started
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    if run_options and os.environ.get("BENCH_VERBOSE"):
        print(done.stderr.decode().splitlines()[-1], file=sys.stderr)
    result = json.loads(done.stdout)
    return Launch(result["seconds"], command_s, result["dataset"])


def fill(trainer, folder):
    for number in range(trainer.folders):
        real.plain_images(folder / f"class{number}" if trainer.folders > 1 else folder, trainer.images_each, number)
    for caption in folder.glob("class*/*.txt"):
        caption.unlink()


def on_nas(name, trainer, home):
    fill(trainer, home / "backing/images")
    with mounted(home / "backing", "nas") as drive:

        def timed(*run_options):
            time.sleep(ATTRIBUTE_CACHE_S)
            with drive.counting() as used:
                result = launch(trainer, drive.path / "images", home / "work", *run_options)
            return result.build_s, used["total"], result.dataset

        timed()  # The first launch makes the caches.
        stock = timed()
        for watch, target in trainer.targets.items():
            with serving(drive.path, "--watch", watch) as daemon:
                url = "--url", daemon.wait_ready(600).url
                report_speed_up(f"{name} set-up, --watch {watch}", stock, [timed(*url) for _ in range(3)], target)
                if watch == "poll":
                    assert timed(*url, "--verify", "--strict")[2] == stock[2]


def on_local_disk(name, trainer, home):
    fill(trainer, folder := home / "images")
    launch(trainer, folder, home / "work")
    compare_on_local_disk(name, folder, partial(launch, trainer, folder, home / "work"))


def each_trainer(measure):
    """BENCH_ONLY may name one."""
    variables = [PYTHON, *filter(None, (trainer.checkout for trainer in TRAINERS.values()))]
    if not DRIVERS.is_dir() or not all(map(os.environ.get, variables)):
        raise Skipped(f"needs ../shared/drivers, and {', '.join(variables)}")
    for name, trainer in TRAINERS.items():
        if os.environ.get("BENCH_ONLY", name) == name:
            with scratch() as home:
                measure(name, trainer, home)


def other_trainers():
    each_trainer(on_nas)


def local_launches():
    each_trainer(on_local_disk)
