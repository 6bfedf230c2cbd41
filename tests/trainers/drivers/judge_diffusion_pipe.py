"""Whether diffusion-pipe gets from its main file to its batches. It caches in one process, with stand-in encoders."""

import functools
import json
import logging
import multiprocessing.dummy
import sqlite3
import sys
from types import SimpleNamespace

import av
import datasets
import toml
import torch
from common import judging, reds, serve
from empty_packages import empty

empty("deepspeed comfy comfy_api peft torchaudio diffusers transformers")

import comfy_api.latest  # noqa: E402
import deepspeed.utils.logging  # noqa: E402


class Video:
    """In place of ComfyUI's reader, which uses PyAV too."""

    def __init__(self, path):
        with av.open(path) as container:
            self.frame_rate, self.audio = container.streams.video[0].average_rate, None
            frames = [torch.from_numpy(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
        self.images = torch.stack(frames) / 255

    def get_components(self):
        return self

    def get_dimensions(self):
        return self.images.shape[2], self.images.shape[1]

    def get_frame_count(self):
        return len(self.images)

    def get_frame_rate(self):
        return self.frame_rate


comfy_api.latest.InputImpl = SimpleNamespace(VideoFromFile=Video)
deepspeed.utils.logging.logger = logging.getLogger("diffusion-pipe")

from models.base import PreprocessMediaFile  # noqa: E402
from utils import cache, dataset  # noqa: E402

# As the models' own classes have them: the rate, and the step.
MODELS = {
    "flux": (None, 16),
    "hunyuan_image": (None, 32),
    "wan": (16, 16),
    "hunyuan-video": (24, 16),
    "ltx-video": (25, 32),
}


class Encoders:
    """It stands at the other end of the caching process's queue."""

    def put(self, task):
        if task and task[0] == 0:
            _, pixels, control, _, pipe = task
            assert pixels.numel(), "A convolution takes no side of 0."
            pipe.send(
                {"latents": pixels[..., ::8, ::8]} | ({} if control is None else {"control": control[..., ::8, ::8]})
            )
        elif task:
            task[-1].send({"text": torch.zeros(len(task[1]), 2)})


def pool(_, start, arguments):
    start(*arguments)
    return SimpleNamespace(imap=map, close=lambda: None)


def by_resolution(value):
    return {None: value} if isinstance(value, int) else dict(value)


def load(path, config, model, batch, image_batch, accumulation):
    with open(path) as file:
        loaded = dataset.Dataset(toml.load(file), model)
    sides = dict.fromkeys(("round_height", "round_width"), model.pixels_round_to_multiple)
    prepare = PreprocessMediaFile(config, support_video=bool(model.framerate), framerate=model.framerate, **sides)
    dataset._cache_fn([loaded], Encoders(), prepare, 1, False, False, 1)
    loaded.post_init(0, 1, by_resolution(batch), accumulation, by_resolution(image_batch))
    dataset.PipelineDataLoader.__init__(
        SimpleNamespace(_create_dataloader=list, _pull_batches_from_dataloader=list), loaded, None, accumulation, model
    )
    return [loaded[step] for step in range(len(loaded))]


def steps_of(model, arguments, pixels=False):
    with open(*arguments) as file:
        config = json.loads(json.dumps(toml.load(file)))
    rate, step = MODELS[name := config["model"]["type"]]
    model = SimpleNamespace(name=name, framerate=rate, pixels_round_to_multiple=step)
    model.model_specific_dataset_config_validation = lambda _: None
    batch = config.get("micro_batch_size_per_gpu", 1)
    image_batch, accumulation = (
        config.get("image_micro_batch_size_per_gpu", batch),
        config.get("gradient_accumulation_steps", 1),
    )
    batches = load(config["dataset"], config, model, batch, image_batch, accumulation)
    for each in config.get("eval_datasets", []):
        batch_in_eval = config.get("eval_micro_batch_size_per_gpu", batch)
        load(each if isinstance(each, str) else each["config"], config, model, batch_in_eval, batch_in_eval, 1)
    return sorted(set().union(*(reds(batch["latents"], 0) for batch in batches))) if pixels else len(batches)


dataset.is_main_process = lambda: True
dataset.quit = sys.exit  # The built-in one would close the requests too.
dataset.NUM_PROC = 1
dataset.mp = SimpleNamespace(Manager=multiprocessing.dummy.Manager, Pool=pool, Pipe=multiprocessing.dummy.Pipe)
datasets.Dataset.map = functools.partialmethod(
    lambda *given, map, num_proc=None, **named: map(*given, **named), map=datasets.Dataset.map
)
if sys.version_info < (3, 12):
    cache.sqlite3 = SimpleNamespace(connect=lambda path, autocommit: sqlite3.connect(path))
datasets.disable_progress_bars()
serve(judging(steps_of))
