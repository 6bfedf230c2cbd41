"""A caching script with musubi-tuner's names: `cache_latents.py DIR [--skip_existing]`. Prints what it opened."""

import glob
import json
import os
import sys
from types import SimpleNamespace

from musubi_tuner.dataset import config_utils
from PIL import Image


class ImageDirectoryDatasource:
    def __init__(self, dir, paths):
        self.image_directory, self.image_paths, self.caption_extension = dir, paths, ".txt"


def encode_datasets(datasets, encode, args):
    for dataset in datasets:
        met = set()
        for path in dataset.retrieve_latent_cache_batches().image_paths:
            met.add(latent := "{}_{:04}x{:04}_qi.safetensors".format(os.path.splitext(path)[0], *Image.open(path).size))
            encode(path, latent)
        for path in set(dataset.get_all_latent_cache_files()) - met:
            os.remove(path)


if "NEWER" in os.environ:
    known_loop = encode_datasets

    def encode_datasets(datasets, encode, args, cache_is_current=None):
        known_loop(datasets, encode, args)


def main(dir, *flags):
    blueprint = SimpleNamespace(datasets=[SimpleNamespace(params=config_utils.Params(dir, dir))])
    (dataset,) = config_utils.generate_dataset_group_by_blueprint(blueprint).datasets
    dataset.architecture, dataset.datasource = "qi", ImageDirectoryDatasource(dir, dataset.datasource)
    dataset.get_all_latent_cache_files = lambda: glob.glob(os.path.join(dir, "*_qi.safetensors"))
    opened = []

    def encode(path, latent):
        opened.append(os.path.basename(path))
        open(latent, "a").close()

    encode_datasets([dataset], encode, SimpleNamespace(skip_existing="--skip_existing" in flags))
    print(json.dumps(opened))


if __name__ == "__main__":
    main(*sys.argv[1:])
