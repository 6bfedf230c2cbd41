"""Each trainer's whole command on a fast local disk: under `dsindex run`, against stock.

The command imports the trainer, names its config, and goes through an epoch's batches of 50 cached images with
stand-ins for the models, as in the verdict tests. The own daemon is running, and the config is checked meanwhile.
"""

import json
import os
import statistics
import time

from configs.datasets import ai_toolkit, diffusion_pipe, onetrainer
from support.files import write
from support.user import User
from trainers import real
from verdicts.judges import JUDGES
from verdicts.simpletuner_cases import REQUIRED

from .common import Skipped, report, scratch

KOHYA = '[[datasets]]\nresolution = 256\nenable_bucket = true\ncaption_extension = ".txt"\n'
# The model, the judge's arguments, and the words of the trainer's own command.
COMMANDS = {
    "sd_scripts": ("sd", ["--dataset_config", "sd.toml"], ["--dataset_config", "sd.toml"]),
    "musubi": ("qi", ["musubi.toml"], ["--dataset_config", "musubi.toml"]),
    "ai_toolkit": ("flux", ["job.yaml"], ["job.yaml"]),
    "onetrainer": (None, ["config.json"], ["--config-path", "config.json"]),
    "diffusion_pipe": (None, ["main.toml"], ["--config", "main.toml"]),
    "simpletuner": (None, ["config/config.json"], ["simpletuner", "train"]),
}


def fill(home, trainer):
    real.plain_images(home / "cats", 50)
    write(home / "sd.toml", KOHYA + '[[datasets.subsets]]\nimage_dir = "cats"')
    write(home / "musubi.toml", KOHYA + 'image_directory = "cats"')
    ai_toolkit(home, cache_latents_to_disk=True), diffusion_pipe(home)
    if trainer == "onetrainer":  # SimpleTuner would take this file for its own.
        onetrainer(home, clear_cache_before_training=False)
    images = {"id": "cats", "type": "local", "instance_data_dir": "cats", "cache_dir_vae": "vae", "resolution": 256}
    images |= {"resolution_type": "pixel_area", "caption_strategy": "textfile", "metadata_backend": "discovery"}
    texts = {"id": "texts", "type": "local", "dataset_type": "text_embeds", "default": True, "cache_dir": "texts"}
    write(home / REQUIRED["data_backend_config"], json.dumps([images, texts]))
    write(home / "config/config.json", json.dumps(REQUIRED | {"model_family": "flux", "train_batch_size": 1}))


def launch(trainer, home, user, *run_options):
    model, arguments, words = COMMANDS[trainer]
    began = time.perf_counter()
    with real.started(trainer, *run_options, env=user.env, driver=JUDGES[trainer].driver, words=words, cwd=home) as ask:
        steps = ask(home, model=model, arguments=arguments)["datasets"]
    assert isinstance(steps, int), steps
    return time.perf_counter() - began


def local_launches():
    """The median of seven, taking turns with stock. BENCH_ONLY may name one trainer."""
    for trainer in (name for name in COMMANDS if os.environ.get("BENCH_ONLY", name) == name):
        if reason := real.missing(trainer):
            raise Skipped(reason)
        with scratch() as home:
            fill(home, trainer)
            user, ways = User(home / "user"), ([], ["--answer=auto"])
            try:
                launch(trainer, home, user, *ways[1])  # It makes the caches, and starts the daemon.
                assert [root["drive"] for root in user.json("status")["roots"]] == ["fast disk"]
                rounds = [[launch(trainer, home, user, *way) for way in ways] for _ in range(7)]
            finally:
                user.leave()
        stock_s, ours_s = map(statistics.median, zip(*rounds, strict=True))
        figures = f"{ours_s:.2f} s; stock {stock_s:.2f} s; {ours_s / stock_s - 1:+.1%}"
        report(f"{trainer} launch, local disk", figures, "+3%", ours_s <= 1.03 * stock_s)
