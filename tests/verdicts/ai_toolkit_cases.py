"""Seeded jobs for ai-toolkit."""

import base64
import hashlib
import json
import math
import os

import yaml

from dsindex.buckets import Params
from dsindex.model import Size
from dsindex.trainers import registry

from .case import ODD_VALUES, SOURCE_TWISTS, Case, companion_of, splitext

STEPS = {"flux": 32, "sdxl": 32, "flux_kontext": 16, "flux2": 16, "wan21": 16}


def generate(seed):
    case = Case(seed)
    case.model, case.config_name = case.pick(*STEPS), case.pick("job.yaml", "job.yaml", "job.json")
    case.datasets, case.train = [], {"batch_size": case.pick(1, 1, 2, 3, 4)}
    for folder in ("cats", "dogs")[: case.pick(1, 1, 2)]:
        case.fill(folder, videos := case.model == "wan21")
        own = {"folder_path": folder, "caption_ext": "txt", "resolution": case.pick(128, [64, 128], 96, 256)}
        own |= case.pick({"num_frames": 5}, {"num_frames": 9}, {"auto_frame_count": True, "fps": 16}) if videos else {}
        case.datasets.append(own | {"cache_latents_to_disk": case.chance(0.5)})
    case.twist([*SOURCE_TWISTS, *TWISTS])
    model = {"name_or_path": "none", "arch": case.model}
    process = {"type": "sd_trainer", "datasets": case.datasets, "train": case.train, "model": model}
    job = {"job": "extension", "config": {"name": "cats", "process": [process]}}
    case.text(case.config_name, (json.dumps if ".json" in case.config_name else yaml.dump)(job), case.encoding)
    case.arguments = case.options = [case.config_name]
    return case


def some_dataset(case):
    return case.pick(*case.datasets)


def sources_of(case, dataset):
    return [path for path in case.sources if os.path.dirname(path) == dataset.get("folder_path")]


def more_samples(case):
    some_dataset(case).update(case.pick({"num_repeats": 3}, {"flip_x": True}, {"flip_x": True, "flip_y": True}))


def other_setting(case):
    settings = {"square_crop": True}, {"scale": 0.5}, {"scale": 0.01}, {"is_reg": True}, {"batch_size": 2}, {"poi": "x"}
    others = {"cache_text_embeddings": True}, {"cache_latents": True}, {"num_frames": 1}, {"caption_type": "txt"}
    some_dataset(case).update(case.pick(*settings, *others, {"folder_path": "[name]"}, {"folder_path": "nowhere"}))


def cached_texts(case):
    case.train["cache_text_embeddings"] = True


def no_buckets(case):
    for dataset in case.datasets[: case.pick(1, 2, 2)]:
        dataset["buckets"] = False


def odd_value(case):
    keys = "num_repeats", "batch_size", "caption_ext", "num_frames", "type", "network_weight", "flip_x", "mask_path"
    some_dataset(case)[case.pick(*keys)] = case.pick(None, *(value for value in ODD_VALUES if value != 64))


def slip(case):
    dataset = some_dataset(case)
    key = case.pick(*dataset)
    dataset[key[:-1]] = dataset.pop(key)


def companions(case):
    dataset, key = some_dataset(case), case.pick("mask_path", "control_path", "control_path")
    folders = ["one", "two"][: 1 if key == "mask_path" else case.pick(1, 2)]
    dataset[key] = folders if folders[1:] else folders[0]
    for folder in folders:
        for source in sources_of(case, dataset):
            companion_of(case, source, f"{folder}/{splitext(os.path.basename(source))[0]}.png")


def alpha_masks(case):
    (dataset := some_dataset(case))["alpha_mask"] = True
    for source in sources_of(case, dataset):
        if not source.endswith(".mp4") and case.chance(0.85):
            case.image(source, case.size_of(source) or (128, 128), "RGBA", "PNG")


def sub_folder(case):
    folder = os.path.dirname(case.some_source())
    case.image(f"{folder}/{case.pick('_controls', 'rejects', '_controls/deeper')}/z.png", (128, 128))
    if case.chance(0.3):
        case.image("elsewhere/z.png", (128, 128))
        case.files[f"{folder}/linked"] = "link", "../elsewhere"


def listed(case):
    dataset = some_dataset(case)
    records = {
        path: case.pick({"caption": "a cat"}, {"caption": "a cat"}, {}, "a cat") for path in sources_of(case, dataset)
    }
    dataset["dataset_path"] = "./list.json"
    case.text("list.json", json.dumps(records | case.pick({}, {"gone.png": {}}))[: case.pick(None, None, None, -1)])


def odd_file(case):
    names = ("job.yml", "utf-8-sig"), ("job.json", "utf-8-sig"), ("job.jsonc", "utf-8"), ("job.txt", "utf-8")
    case.config_name, case.encoding = case.pick(*names, ("job.yaml", "utf-16"))


def latent_of(source, size, resolution, model):
    """Its path and its metadata, as the trainer would make them."""
    params = Params(policy="ai-toolkit", resolution=str(resolution), step=STEPS[model])
    bucket, resized = registry.build(params).place_one(Size(*size))
    made = {"filename": os.path.basename(source), "latent_space_version": model, "latent_version": 1}
    made |= {"scale_to_width": resized.width, "scale_to_height": resized.height}
    made |= {"crop_x": (resized.width - bucket.width) // 2, "crop_y": (resized.height - bucket.height) // 2}
    made |= {"crop_width": bucket.width, "crop_height": bucket.height}
    digest = base64.urlsafe_b64encode(hashlib.md5(json.dumps(made, sort_keys=True).encode()).digest()).decode()[:22]
    folder, stem = os.path.split(splitext(source)[0])
    shape = [3, math.ceil(bucket.height / 8), math.ceil(bucket.width / 8)]
    return f"{folder}/_latent_cache/{stem}_{digest}.safetensors", shape, {key: str(each) for key, each in made.items()}


def latents(case):
    """Only as a case's first twist, while its sources and settings are plain."""
    if len(case.twists) > 1:
        return
    (dataset := some_dataset(case))["cache_latents_to_disk"] = True
    dataset["cache_latents"] = case.chance(0.3)
    resolution = dataset["resolution"][0] if isinstance(dataset["resolution"], list) else dataset["resolution"]
    for source in (each for each in sources_of(case, dataset) if not each.endswith(".mp4")):
        path, shape, metadata = latent_of(source, case.size_of(source), resolution, case.model)
        case.files[path] = ("tensors", {"latent": shape}, metadata) if case.chance(0.75) else ("text", "", "ascii")


TWISTS = [
    more_samples, more_samples, other_setting, other_setting, cached_texts, no_buckets, odd_value, slip, companions,
    companions, alpha_masks, sub_folder, listed, odd_file, latents, latents,
]  # fmt: skip
