"""Datasets for sd-scripts: a sound one for each seed, with up to three twists that may or may not stop it."""

import json
import os

import toml

from dsindex.errors import Invalid
from dsindex.model import Size
from dsindex.trainers.kohya.bucket_keys import bucketing_of
from dsindex.trainers.sd_scripts.buckets import POLICY

from .case import FILE_TWISTS, ODD_VALUES, ROOT, SIZES, Case, lines, splitext

# Each key of its schema with values that people give it, and some keys that it doesn't have.
OF_DATASETS = {
    "resolution": [128, 192, [192, 128], 100], "batch_size": [1, 2, 3], "enable_bucket": [True, False],
    "bucket_no_upscale": [True], "min_bucket_reso": [32, 64, 100, 256], "max_bucket_reso": [128, 200, 1024],
    "bucket_reso_steps": [64, 128, 20], "validation_split": [0.25, 0.5, 1.0], "network_multiplier": [0.5],
    "skip_image_resolution": [100, 128, [300, 300]],
}  # fmt: skip
OF_SUBSETS = {
    "num_repeats": [0, 1, 3], "color_aug": [True], "flip_aug": [True], "random_crop": [True], "shuffle_caption": [True],
    "keep_tokens": [1], "enable_wildcard": [True], "caption_prefix": ["a"], "caption_separator": [";", ""],
    "caption_extension": [".txt", "txt", ".caption"], "class_tokens": ["cat"], "is_reg": [True], "alpha_mask": [True],
    "cache_info": [True], "caption_dropout_rate": [0.1], "caption_tag_dropout_rate": [0.1], "token_warmup_step": [5],
    "token_warmup_min": [1], "face_crop_aug_range": [[1.0, 2.0]], "resize_interpolation": ["area", "lanczos", "best"],
    "keep_tokens_separator": ["|||"], "secondary_separator": [";;;"], "caption_dropout_every_n_epochs": [2],
    "repeats": [10], "learning_rate": [0.001], "image_directory": ["set0"],
}  # fmt: skip
CACHED_TEXT = dict.fromkeys(
    ["cache_text_encoder_outputs_to_disk", "cache_text_encoder_outputs", "network_train_unet_only"], True
)
TEXT_KEYS = {
    "sdxl": "hidden_state1 hidden_state2 pool2",
    "flux": "l_pooled t5_out txt_ids t5_attn_mask",
    "lumina": "hidden_state attention_mask input_ids",
}


def generate(seed):
    case = Case(seed)
    case.model = case.pick("sd", "sdxl", "sdxl", "flux", "flux", "sd3", "lumina")
    case.way = case.pick("dataset_config", "dataset_config", "config_file", "config_file", "train_data_dir")
    case.flags = {"cache_latents_to_disk": True} if case.chance(0.5) else {}
    case.config["general"] = {"resolution": 128, "enable_bucket": True, "min_bucket_reso": 64, "max_bucket_reso": 256}
    case.config["general"] |= {"caption_extension": ".txt"}
    case.subsets = []
    for _ in range(1 if case.way == "train_data_dir" else case.pick(1, 1, 2)):
        kind = "folder" if case.way == "train_data_dir" else case.pick("folder", "folder", "folder", "list", "masks")
        subsets = [_subset(case, kind) for _ in range(case.pick(1, 1, 2))]
        case.config["datasets"].append({"batch_size": case.pick(1, 2, 3), "subsets": subsets})
    if case.flags and case.chance(0.7):
        cache(case)
    case.twist([*FILE_TWISTS, *TWISTS])
    _launch(case)
    return case


def _subset(case, kind):
    number, repeats = len(case.subsets), case.pick(1, 1, 2, 3)
    folder = f"train/{repeats}_set{number}" if case.way == "train_data_dir" else f"set{number}"
    subset, records = {"image_dir": case.pick(folder, folder, f"{ROOT}/{folder}"), "num_repeats": repeats}, {}
    for stem in "abcde"[: case.pick(1, 2, 3, 4, 5)]:
        name, size = f"{stem}{number}{case.pick('.png', '.png', '.jpg', '.webp')}", case.pick(*SIZES)
        case.image(path := f"{folder}/{name}", size)
        case.sources.append(path)
        case.text(f"{folder}/{stem}{number}.txt", f"a cat, {stem}")
        records[name] = {"caption": "a cat", "image_size": size}
        if kind == "masks":
            case.image(f"masks{number}/{stem}{number}.png", size)
    if kind == "masks":
        subset["conditioning_data_dir"] = f"masks{number}"
    if kind == "list":
        subset["metadata_file"] = _list(case, folder, records)
    case.subsets.append(subset)
    return subset


def _list(case, folder, records):
    way = case.pick("as is", "as is", "absolute", "no sizes", "no extensions")
    keys = {"absolute": lambda name: f"{ROOT}/{folder}/{name}", "no extensions": lambda name: splitext(name)[0]}
    records = {
        keys.get(way, str)(name): {"caption": "a"} if way == "no sizes" else each for name, each in records.items()
    }
    if case.chance(0.5):
        case.text(f"{folder}.json", json.dumps(records))
        return f"{folder}.json"
    case.text(f"{folder}.jsonl", lines({"image_path": key, **record} for key, record in records.items()))
    return f"{folder}.jsonl"


def cache(case, resolution=128, share=0.8):
    """As an earlier run of either version would have left them."""
    policy = {"resolution": str(resolution), "min_side": 64, "max_side": 256}
    bucketing, is_plain = bucketing_of(POLICY, policy), case.model in ("sd", "sdxl") and case.chance(0.6)
    for path in case.sources:
        if (size := case.size_of(path)) and case.chance(share):
            try:
                width, height = (side // 8 for side in bucketing.place_one(Size(*size))[0])
            except Invalid:
                continue
            ending = "" if is_plain else f"_{height}x{width}"
            shapes = {"latents": (3, height, width), "original_size": list(size), "crop_ltrb": 4}
            name = f"{splitext(path)[0]}_{size[0]:04}x{size[1]:04}_{case.model}.npz"
            case.files[name] = "npz", {key + ending: shape for key, shape in shapes.items()}


def _launch(case):
    general, datasets = case.config["general"], case.config["datasets"]
    tables = [general, *datasets, *case.subsets]
    if any("validation_split" in table for table in tables):
        general["validation_seed"] = 7
    flags = {"network_module": "networks.lora", "masked_loss": any("conditioning_data_dir" in each for each in tables)}
    flags |= case.flags
    case.options = ["--model", case.model]
    if case.way == "train_data_dir":
        flags |= general | {"train_data_dir": "train", "train_batch_size": datasets[0]["batch_size"]}
        for key in flags.keys() & {"resolution", "skip_image_resolution", "face_crop_aug_range"}:
            flags[key] = ",".join(map(str, flags[key])) if isinstance(flags[key], list) else str(flags[key])
    else:
        case.write_config()
        flags["dataset_config"] = case.config_name
    case.text("run.toml", toml.dumps({"training": dict(sorted(flags.items()))}))
    case.arguments = ["--config_file", "run.toml"]
    if case.way == "dataset_config" and case.flags.keys() <= {"cache_latents_to_disk"}:
        case.options += [
            "--dataset-config",
            case.config_name,
            "--cache-latents" if case.flags else "--no-cache-latents",
        ]
    else:
        case.options += ["--config-file", "run.toml"]


def _table(case, is_of_datasets):
    """Mostly one where the key belongs."""
    general, dataset, subset = case.config["general"], case.pick(*case.config["datasets"]), case.pick(*case.subsets)
    if case.way == "train_data_dir":
        return general
    return case.pick(general, dataset, *([general, dataset] * 2 if is_of_datasets else [subset] * 3), subset)


def setting(case):
    keys = case.pick(OF_DATASETS, OF_SUBSETS)
    key = case.pick(*keys)
    _table(case, keys is OF_DATASETS)[key] = case.pick(*keys[key])


def odd_value(case):
    keys = case.pick(OF_DATASETS, OF_SUBSETS)
    key, value = case.pick(*keys), case.pick(*ODD_VALUES)
    if (key, value) not in (("num_repeats", 64), ("min_bucket_reso", 1), ("min_bucket_reso", 2)):  # merely slow
        _table(case, keys is OF_DATASETS)[key] = value


def missing_key(case):
    table = case.pick(case.config["general"], case.pick(*case.subsets))
    table.pop(case.pick(*table, None), None)


def flag(case):
    flags = [{"cache_latents": True}, {"masked_loss": False}, {"alpha_mask": True}, {"dataset_repeats": 2}]
    if case.model != "sd":
        flags += [CACHED_TEXT] * 3
    case.flags |= case.pick(*flags)


def fine_steps(case):
    """Whether they are too fine depends on the script, which only a --config_file shows."""
    case.config["general"]["bucket_reso_steps"] = case.pick(8, 16, 32)
    case.flags["network_module"] = "networks.lora"


def no_buckets(case):
    case.config["general"]["enable_bucket"] = False
    for path in case.sources if case.chance(0.5) else ():
        case.image(path, case.pick((128, 128), (128, 128), (128, 128), (256, 256)))


def another_subset(case):
    if case.way == "train_data_dir":
        name = case.pick("10 slate", "cats", "0_none", "2", "-1_x", "3_a_b", "2_more/below", "1_[x]")
        case.image(f"train/{name}/n.png", case.pick(*SIZES))
        return
    for stem in "rst"[: case.pick(1, 3)]:
        case.image(f"reg [1]/{stem}.png", case.pick(*SIZES))
    subsets = case.pick(*case.config["datasets"])["subsets"]
    others = {"image_dir": "reg [1]", "is_reg": True}, {"image_dir": "reg [1]"}, {"image_dir": "gone"}
    subsets.append(dict(case.pick(*others, subsets[0], case.pick(*case.subsets))))


def odd_mask(case):
    if masks := [path for path in case.files if path.startswith("masks")]:
        path, fault = case.pick(*masks), case.pick("none", "spare", "size", "broken", "jpeg")
        size = case.size_of(path) or (128, 128)
        if fault in ("none", "jpeg"):
            del case.files[path]
        if fault == "broken":
            case.text(path, "")
        elif fault != "none":
            other = {"spare": f"{splitext(path)[0]}x.png", "jpeg": f"{splitext(path)[0]}.jpg"}.get(fault, path)
            case.image(other, (64, 64) if fault == "size" else size)


def odd_record(case):
    if lists := [subset["metadata_file"] for subset in case.subsets if subset.get("metadata_file") in case.files]:
        text = case.files[path := case.pick(*lists)][1]
        old, new = case.pick(
            ('"a cat"', '["a", "cat"]'), ('"a cat"', "null"), ('"a cat"', '""'), ('"caption"', '"tags"'),
            ('"image_path"', '"file_name"'), ('"image_size": [', '"image_size": [1'), (".png", ".jpeg"),
            ('"image_size": [', '"image_size": [3, '), ('"image_size"', '"size"'),
        )  # fmt: skip
        case.text(path, text.replace(old, new, 1))


def odd_cache(case):
    base, size = splitext(path := case.some_source())[0], case.size_of(path) or (128, 128)
    latent = f"{base}_{size[0]:04}x{size[1]:04}_{case.model}.npz"
    text = base + ("_te_outputs.npz" if case.model == "sdxl" else f"_{case.model}_te.npz")
    names = latent, latent, text, f"{base}.npz", f"{base}_0300x0100_{case.model}.npz", f"{base}_x_{case.model}.npz"
    name = case.pick(*names, f"{os.path.dirname(base)}/gone_0128x0128_{case.model}.npz")
    if name.startswith(f"{base}_") and name != text:
        case.remove(f"{base}_0")  # Of two, the trainer takes whichever the drive lists first.
    keys = TEXT_KEYS.get(case.model, "other").split() if name == text else ["other"]
    whole = "npz", {"latents": (3, 16, 16), "original_size": list(size), "crop_ltrb": 4}
    case.files[name] = case.pick(("text", "", "ascii"), ("text", "PK", "ascii"), ("npz", dict.fromkeys(keys, 2)), whole)
    if name == text and case.model != "sd":
        case.flags |= CACHED_TEXT


def caches_of_another_resolution(case):
    case.flags["cache_latents_to_disk"] = True
    cache(case, 192, case.pick(0.5, 1))


def old_info_file(case):
    subset = case.pick(*case.subsets)
    if "image_dir" in subset and isinstance(subset["image_dir"], str):
        _table(case, False)["cache_info"], folder = True, subset["image_dir"].removeprefix(f"{ROOT}/")
        paths = [path for path in case.sources if path.startswith(folder) and case.chance(0.8)]
        records = {path: {"caption": "old", "resolution": case.size_of(path) or (64, 64)} for path in paths}
        records |= {f"{folder}/gone.png": {"caption": "", "resolution": (128, 128)}} if case.chance(0.4) else {}
        case.text(f"{folder}/metadata_cache.json", json.dumps(records))


TWISTS = [
    *[setting] * 6, *[odd_value] * 3, *[odd_cache] * 3, missing_key, flag, flag, fine_steps, no_buckets, another_subset,
    odd_mask, odd_mask, odd_record, odd_record, caches_of_another_resolution, old_info_file,
]  # fmt: skip
