"""A small trainer with the module names of the real ones: `train.py sd|musubi|musubi-cache|dinov2 DIR`.

Prints its dataset as JSON, with the names of the files that it opened, and each request's sync level.
"""

import json
import os
import re
import sys
from types import SimpleNamespace

touched, syncs = [], []


def record(event, arguments):
    if event in ("open", "os.scandir", "os.listdir") and isinstance(arguments[0], str | os.PathLike):
        touched.append(os.path.basename(arguments[0]))
    elif event == "http.client.send" and b"/v1/facts" in arguments[1]:
        syncs.extend(re.findall(r"&sync=(\w+)", arguments[1].decode()) * (b"sync_id" not in arguments[1]))


def sd_scripts(dirs):
    from library import config_util, strategy_flux

    sys.addaudithook(record)
    if dirs[0] == "--train_data_dir":
        dirs = config_util.generate_dreambooth_subsets_config_by_subdirs(dirs[1])
    group = config_util.generate_dataset_group_by_blueprint(dirs)
    strategy = strategy_flux.Caching()
    for item in group.items:
        path = strategy.get_latents_npz_path(item["path"], item["size"])
        item["cached"] = strategy.is_disk_cached_latents_expected((64, 64), path)
        if not item["cached"] and "ENCODE" in os.environ:
            strategy.save(path)
            item["cached_after"] = strategy.is_disk_cached_latents_expected((64, 64), path)
    group.set_max_train_steps(1)
    return group.items


def musubi(dirs, training=True, caching=False):
    from musubi_tuner.dataset import config_utils

    sys.addaudithook(record)
    blueprint = SimpleNamespace(datasets=[SimpleNamespace(params=config_utils.Params(dirs[0], dirs[-1]))])
    (dataset,) = config_utils.generate_dataset_group_by_blueprint(blueprint, training).datasets
    if caching:
        return dataset.retrieve_latent_cache_batches()
    return {"images": dataset.datasource, "latents": dataset.latents}


def dinov2(dirs):
    from dinov2.data.datasets.image_net import ImageNet

    return len(ImageNet(entries=dirs))


MODES = {
    "sd": sd_scripts,
    "musubi": musubi,
    "musubi-cache": lambda dirs: musubi(dirs, training=False, caching=True),
    "musubi-train-then-cache": lambda dirs: musubi(dirs, caching=True),
    "dinov2": dinov2,
}

if __name__ == "__main__":
    dataset = MODES[sys.argv[1]](sys.argv[2:])
    read = sorted({name for name in touched if name.endswith((".png", ".jpg", ".webp", ".txt", "tensors", "npz"))})
    os.write(1, json.dumps({"dataset": dataset, "read": read, "syncs": syncs}).encode() + b"\n")
