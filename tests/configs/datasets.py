"""Small datasets, and each trainer's plainest files for them."""

import json
import os
import time
from pathlib import Path

import toml
import yaml
from PIL import Image

from support.files import write, write_image


def captioned(folder, *names, size=(256, 256), **options):
    for name in names:
        write_image(folder / name, *size, **options)
        write((folder / name).with_suffix(".txt"), "a cat")


def paint(path, red, size=(256, 256)):
    Image.new("RGB", size, (red, 0, 0)).save(path)


def age(folder):
    """So that whatever is written next is newer, without a wait."""
    past = time.time_ns() - 10**10
    for path in Path(folder).rglob("*"):
        os.utime(path, ns=(past, past))


def ai_toolkit(folder, arch="flux", batch_size=1, name="job.yaml", **keys):
    dataset = {"folder_path": "cats", "caption_ext": "txt", "resolution": [256], **keys}
    process = {"type": "sd_trainer", "datasets": [dataset], "train": {"batch_size": batch_size}}
    process["model"] = {"name_or_path": "none", "arch": arch}
    job = {"job": "extension", "config": {"name": "cats", "process": [process]}}
    return write(folder / name, json.dumps(job, indent=2) if name.endswith("json") else yaml.dump(job)).name


def onetrainer(folder, concept=(), **keys):
    write(folder / "training_concepts/concepts.json", json.dumps([{"path": "cats", "seed": 1, **dict(concept)}]))
    config = {"__version": 11, "model_type": "FLUX_DEV_1", "resolution": "256", **keys}
    return write(folder / "config.json", json.dumps(config)).name


def diffusion_pipe(folder, model="flux", batch_size=1, directory=(), **keys):
    write(
        folder / "data.toml",
        toml.dumps({"resolutions": [256], **keys, "directory": [{"path": "cats", **dict(directory)}]}),
    )
    main = {"dataset": "data.toml", "micro_batch_size_per_gpu": batch_size, "model": {"type": model}}
    return write(folder / "main.toml", toml.dumps(main)).name
