"""Whether musubi-tuner trains on a dataset: on the caches as they are, and after caching with --skip_existing.

Its own scripts read, cut, resize and save, and then batches are drawn. Only the encoders are stand-ins.
"""

import argparse
import multiprocessing
import os
import random
import time
from types import SimpleNamespace
from unittest import mock

import torch
from common import EPOCHS, judging, serve
from musubi_tuner import cache_latents, flux_2_cache_latents, flux_kontext_cache_latents, qwen_image_cache_latents
from musubi_tuner import cache_text_encoder_outputs as cache_text
from musubi_tuner.dataset import cache_io, config_utils

with mock.patch("torch.cuda.current_device"):  # which it calls as it is imported
    from musubi_tuner import wan_cache_latents


def vae(encode):
    return SimpleNamespace(
        device=torch.device("cpu"), dtype=torch.float32, encode=encode, encode_pixels_to_latents=encode
    )


def flat(stride):
    return vae(lambda pixels: pixels[..., stride - 1 :: stride, stride - 1 :: stride].clone())


def in_time(pixels):
    return pixels[:, :, ::4, 7::8, 7::8].clone()


QWEN = vae(lambda pixels: in_time(pixels if pixels.dim() == 5 else pixels.unsqueeze(2)))
HUNYUAN = vae(lambda pixels: SimpleNamespace(latent_dist=SimpleNamespace(sample=lambda: in_time(pixels))))
ENCODERS = {
    "qi": lambda batch: qwen_image_cache_latents.encode_and_save_batch(QWEN, batch, False),
    "qie": lambda batch: qwen_image_cache_latents.encode_and_save_batch(QWEN, batch, False),
    "qil": lambda batch: qwen_image_cache_latents.encode_and_save_batch(QWEN, batch, True),
    "fk": lambda batch: flux_kontext_cache_latents.encode_and_save_batch(flat(8), batch),
    "f2d": lambda batch: flux_2_cache_latents.encode_and_save_batch(flat(16), batch, "flux_2_dev"),
    "wan": lambda batch: wan_cache_latents.encode_and_save_batch(vae(lambda x: list(in_time(x))), None, False, batch),
    "hv": lambda batch: cache_latents.encode_and_save_batch(HUNYUAN, batch),
}


def build(config, model, **options):
    generator = config_utils.BlueprintGenerator(config_utils.ConfigSanitizer())
    blueprint = generator.generate(config_utils.load_user_config(config), argparse.Namespace(), architecture=model)
    return config_utils.generate_dataset_group_by_blueprint(blueprint.dataset_group, **options)


def cache(config, model):
    def encode_captions(items):
        for item in items:
            tokens = torch.zeros(len(item.caption.split()) + 1)  # Like a real tokenizer, it takes only text.
            cache_io.save_text_encoder_output_cache_common(item, {"varlen_text_float32": tokens}, model)

    options = argparse.Namespace(num_workers=1, skip_existing=True, batch_size=None, keep_cache=False)
    cache_latents.encode_datasets(build(config, model).datasets, ENCODERS[model], options, model == "qil")
    datasets = build(config, model).datasets
    found, wanted = cache_text.prepare_cache_files_and_paths(datasets)
    cache_text.process_text_encoder_batches(1, True, None, datasets, found, wanted, encode_captions)
    cache_text.post_process_cache_files(datasets, found, wanted, False)


def train(config, model):
    """The steps of each dataset, or None for one that has no latents."""
    epoch = multiprocessing.Value("i", 0)
    group = build(config, model, training=True, shared_epoch=epoch)
    for epoch.value in range(1, EPOCHS + 1):
        for index in range(len(group)):
            group[index]
    return [len(dataset) if dataset.get_all_latent_cache_files() else None for dataset in group.datasets]


def steps_of(model, arguments):
    random.seed(0)
    (config,) = map(os.path.normpath, arguments)
    now = train(config, model)
    cache(config, model)
    later = train(config, model)
    if not any(now + later):
        raise ValueError("No training items found")
    return sum(after or 0 if before is None else before for before, after in zip(now, later, strict=True))


torch.set_num_threads(1)
sleep, time.sleep = time.sleep, lambda seconds: sleep(seconds / 100)  # Its caching loops poll ten times a second.
serve(judging(steps_of))
