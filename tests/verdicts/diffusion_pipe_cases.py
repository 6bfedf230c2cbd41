"""Seeded runs for diffusion-pipe."""

import json
import os

import toml

from .case import ODD_VALUES, SOURCE_TWISTS, Case, companion_of, splitext


def generate(seed):
    case = Case(seed)
    model = case.pick("flux", "flux", "hunyuan_image", "wan", "wan", "hunyuan-video", "ltx-video")
    case.main = {"dataset": "data.toml", "micro_batch_size_per_gpu": case.pick(1, 1, 2, 2, 3), "model": {"type": model}}
    ratios = case.pick({"min_ar": 0.5, "max_ar": 2.0, "num_ar_buckets": 5}, {"ar_buckets": [1.0, 1.5]})
    case.top = {"resolutions": case.pick([64], [128], [64, 96]), "enable_ar_bucket": case.chance(0.7), **ratios}
    case.top["directory"], videos = [], model in ("wan", "hunyuan-video", "ltx-video")
    if videos:
        case.top["frame_buckets"] = case.pick([1, 5], [1, 5, 9], [9, 17], [1])
    for folder in ("cats", "dogs")[: case.pick(1, 1, 2)]:
        case.fill(folder, videos)
        case.top["directory"].append({"path": folder, "num_repeats": case.pick(1, 1, 2, 3)})
    case.twist([*SOURCE_TWISTS, *TWISTS])
    case.text("data.toml", toml.dumps(case.top), case.encoding)
    case.text("main.toml", toml.dumps(case.main))
    case.arguments = case.options = ["main.toml"]
    return case


def some_table(case):
    return case.pick(case.top, *case.top["directory"])


def sources_of(case, directory):
    return [path for path in case.sources if os.path.dirname(path) == directory.get("path")]


def other_batches(case):
    pairs = {"micro_batch_size_per_gpu": [[64, 2], [128, 1]]}
    case.main |= case.pick({"gradient_accumulation_steps": 2}, {"image_micro_batch_size_per_gpu": 2}, pairs)


def other_setting(case):
    sizes = [[64, 64, 1], [96, 64, 1]], [[96, 64, 1], [64, 96, 1], [64, 64, 5]], [[64, 64, 5], [64, 64, 1]]
    settings = {"num_repeats": 0.5}, {"num_repeats": 1.5}, {"skip_empty_caption": False}, {"cache_shuffle_num": 2}
    others = {"resolutions": [64, 80, 96, 112]}, {"resolutions": [[96, 64]]}, {"online_captions": True}
    rare = {"ar_buckets": [[16, 9], [1, 1]]}, {"shuffle_tags": True}, {"resolutions": [64, 66]}, {"resolutions": [8]}
    some_table(case).update(case.pick(*settings, *others, *rare, *({"size_buckets": each} for each in sizes)))


def subsampled(case):
    case.top["subsample_ratio"] = case.pick(0.5, 0.1)


def moved_key(case):
    key = case.pick(*(key for key in case.top if key != "directory"))
    value = case.top.pop(key)
    for directory in case.top["directory"]:
        directory[key] = value


def odd_value(case):
    keys = "num_repeats", "resolutions", "enable_ar_bucket", "frame_buckets", "caption_prefix", "mask_path", "min_ar"
    some_table(case)[case.pick(*keys)] = case.pick(*(value for value in ODD_VALUES if value not in (64, "")))


def slip(case):
    table = some_table(case)
    key = case.pick(*(key for key in table if key != "directory"))
    table[key[:-1]] = table.pop(key)


def companions(case):
    key = case.pick("mask_path", "control_path") if "frame_buckets" not in case.top else "mask_path"
    for directory in case.top["directory"]:
        directory[key] = folder = f"{directory.get('path')}-{key}"
        for source in sources_of(case, directory):
            companion_of(case, source, f"{folder}/{splitext(os.path.basename(source))[0]}.png")


def listed_captions(case):
    directory, usual = case.pick(*case.top["directory"]), [["a cat"]] * 6
    texts = {
        os.path.basename(path): case.pick(*usual, ["a", "b"], ["a", "b"], None, "a cat")
        for path in sources_of(case, directory)
    }
    case.text(f"{directory.get('path')}/captions.json", json.dumps(texts)[: case.pick(None, None, None, None, -1)])


def evaluated(case):
    case.fill("held")
    case.text("eval.toml", toml.dumps({"resolutions": [64], "directory": [{"path": "held"}]}))
    case.main["eval_datasets"] = [case.pick("eval.toml", {"name": "held", "config": "eval.toml"}, "none.toml")]


def odd_file(case):
    case.encoding = case.pick("utf-8-sig", "utf-16")


TWISTS = [
    other_batches, other_batches, other_setting, other_setting, other_setting, subsampled, moved_key, odd_value, slip,
    companions, companions, listed_captions, listed_captions, evaluated, odd_file,
]  # fmt: skip
