"""musubi-tuner's own caching loops and training set-up, with zeros in place of the models' outputs."""

import argparse
import multiprocessing
import os

import torch
from common import serve
from musubi_tuner import cache_latents
from musubi_tuner import cache_text_encoder_outputs as cache_text
from musubi_tuner.dataset import cache_io, config_utils


def encode_images(items):
    for item in items:
        height, width = item.content.shape[:2]
        controls = item.control_content and [
            torch.zeros(1, 1, control.shape[0] // 8, control.shape[1] // 8) for control in item.control_content
        ]
        cache_io.save_latent_cache_qwen_image(item, torch.zeros(1, 1, height // 8, width // 8), controls)


def encode_captions(items):
    for item in items:
        cache_io.save_text_encoder_output_cache_qwen_image(item, torch.zeros(2, 2))


def set_up(config, architecture="qi", caching=False, load_batches=False):
    generator = config_utils.BlueprintGenerator(config_utils.ConfigSanitizer())
    user_config = config_utils.load_user_config(config)
    blueprint = generator.generate(user_config, argparse.Namespace(), architecture=architecture).dataset_group
    if caching:
        datasets = config_utils.generate_dataset_group_by_blueprint(blueprint).datasets
        options = argparse.Namespace(num_workers=64, skip_existing=False, batch_size=None, keep_cache=False)
        cache_latents.encode_datasets(datasets, encode_images, options)
        found, wanted = cache_text.prepare_cache_files_and_paths(datasets)
        cache_text.process_text_encoder_batches(64, False, 8, datasets, found, wanted, encode_captions)
        cache_text.post_process_cache_files(datasets, found, wanted, False)
        return [sorted(os.listdir(dataset.cache_directory)) for dataset in datasets]
    epoch = multiprocessing.Value("i", 0)
    group = config_utils.generate_dataset_group_by_blueprint(blueprint, training=True, shared_epoch=epoch)
    return {"training": [describe(dataset, load_batches) for dataset in group.datasets], "batches": len(group)}


def describe(dataset, load_batches):
    buckets = sorted(dataset.batch_manager.buckets.items())
    return {
        "images": getattr(dataset.datasource, "image_paths", None) or getattr(dataset.datasource, "data", None),
        "buckets": [[*key[:2], len(items)] for key, items in buckets],
        "items": [[key, [item.latent_cache_path for item in items]] for key, items in buckets],
        "batches": len(dataset),
        "latent_shapes": [dataset[i]["latents"].shape for i in range(len(dataset) if load_batches else 0)],
    }


serve(set_up)
