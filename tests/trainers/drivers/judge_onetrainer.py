"""Whether OneTrainer gets from its config to its batches, by each model's own loader, with stand-in encoders."""

import importlib
import json
import os
import random
import shutil
import sys
from unittest import mock

import torch
from common import judging, reds, serve
from empty_packages import empty

sys.path.insert(0, os.path.join(os.environ["MGDS"], "src"))
empty("diffusers transformers modules.model modules.modelSetup modules.module")

from mgds.pipelineModules.MapData import MapData  # noqa: E402
from modules.util.config.TrainConfig import TrainConfig  # noqa: E402
from modules.util.enum.DataType import DataType  # noqa: E402
from modules.util.TrainProgress import TrainProgress  # noqa: E402

LOADERS = {
    "STABLE_DIFFUSION_15": "StableDiffusion", "STABLE_DIFFUSION_XL_10_BASE": "StableDiffusionXL", "FLUX_DEV_1": "Flux",
    "SANA": "Sana", "QWEN": "Qwen", "HUNYUAN_VIDEO": "HunyuanVideo",
}  # fmt: skip
EPOCHS = 3


class WithoutEncoders:
    def _preparation_modules(self, config, model):
        shrink = [("image", "latent_image"), *[("mask", "latent_mask")] * bool(config.masked_training)]
        self.latents = [made for _, made in shrink]
        tokens = MapData("prompt", "tokens", lambda text: torch.tensor(len(text)))
        return [tokens, *(MapData(name, made, lambda pixels: pixels[..., ::8, ::8].clone()) for name, made in shrink)]

    def _cache_modules(self, config, model, setup):
        kept = ["crop_resolution", "image_path"]
        names = [*kept, *self.latents, "tokens", "concept"]
        return self._cache_modules_from_names(model, setup, self.latents, kept, ["tokens"], names, config, True)

    def _output_modules(self, config, model, setup):
        names = ["image_path", "crop_resolution", "tokens", *self.latents]
        return self._output_modules_from_out_names(model, setup, names, config, train_dtype=model.train_dtype)


def epochs_of(config, is_validation):
    name = f"{LOADERS[config.model_type.value]}BaseDataLoader"
    loader = type(name, (WithoutEncoders, getattr(importlib.import_module(f"modules.dataLoader.{name}"), name)), {})
    model, cpu = mock.Mock(train_dtype=DataType.FLOAT_32), torch.device("cpu")
    made = loader(cpu, cpu, config, model, mock.Mock(), TrainProgress(), is_validation)
    for _ in range(EPOCHS):
        made.get_data_set().start_next_epoch()
        yield list(made.get_data_loader())


def steps_of(model, arguments, pixels=False):
    """Those of the first epoch that has any."""
    random.seed(0)
    with open(*arguments) as file:
        config = TrainConfig.default_values().from_dict(json.load(file))
    config.train_device = "cpu"
    if config.clear_cache_before_training:
        shutil.rmtree(config.cache_dir, ignore_errors=True)
    epochs = list(epochs_of(config, False))
    if config.validation:
        list(epochs_of(config, True))
    if pixels:
        return sorted(set().union(*(reds(batch["latent_image"], 0) for batch in epochs[0])))
    return next(len(batches) for batches in epochs if batches)


torch.set_num_threads(1)
serve(judging(steps_of))
