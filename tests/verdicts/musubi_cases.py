"""Datasets for musubi-tuner: a sound one for each seed, with up to three twists that may or may not stop it."""

import os

from dsindex.errors import Invalid
from dsindex.model import Size
from dsindex.trainers.kohya.bucket_keys import bucketing_of
from dsindex.trainers.musubi.buckets import POLICY

from .case import FILE_TWISTS, ODD_VALUES, ROOT, SIZES, Case, lines, splitext

# Each key of its schema with values that people give it, and some keys that it doesn't have.
KEYS = {
    "resolution": [128, 192, [192, 128], 100], "batch_size": [1, 2, 3], "enable_bucket": [True, False],
    "bucket_no_upscale": [True], "num_repeats": [0, 1, 3], "caption_extension": [".txt", "txt", ".caption"],
    "cache_directory": ["cache0", "set0", "[set 1]", "new/deep"], "control_directory": ["gone", "set0"],
    "no_resize_control": [True], "control_resolution": [[64, 64], [256, 256]], "multiple_target": [True],
    "qwen_image_edit_no_resize_control": [True], "fp_latent_window_size": [9], "repeats": [10], "image_dir": ["set0"],
}  # fmt: skip
OF_VIDEOS = {
    "target_frames": [[1], [5, 9], [13], [4], [1, 1], [33]], "frame_stride": [1, 4], "frame_sample": [1, 3],
    "frame_extraction": ["head", "chunk", "slide", "uniform", "full", "all"], "max_frames": [5, 129],
    "source_fps": [25.0, 60.0, 8.0, 25],
}  # fmt: skip
CONTROLS = {"qie": (0, 1, 1, 2), "fk": (1,), "f2d": (0, 1, 2), "qi": (0, 0, 0, 1), "qil": (0,)}


def generate(seed):
    case = Case(seed)
    case.model = case.pick("qi", "qi", "qie", "qie", "fk", "f2d", "qil", "wan", "wan", "wan", "hv")
    case.config["general"] = {"resolution": [128, 128], "enable_bucket": True, "caption_extension": ".txt"}
    case.homes = {}  # the cache folder of each source
    for number in range(case.pick(1, 1, 2)):
        case.config["datasets"].append(_dataset(case, number))
    if case.chance(0.4):
        cache(case)
    case.twist([*FILE_TWISTS, *TWISTS])
    case.write_config()
    case.arguments, case.options = [case.config_name], ["--dataset-config", case.config_name, "--model", case.model]
    return case


def _dataset(case, number):
    medium = "video" if case.model in ("wan", "hv") and case.chance(0.7) else "image"
    controls = case.pick(*CONTROLS.get(case.model, (0, 0, 0, 1) if medium == "video" else (0,)))
    folder, is_listed = f"set{number}", case.chance(0.3)
    dataset = {"batch_size": case.pick(1, 2, 3), "num_repeats": case.pick(1, 1, 2)}
    if is_listed or case.chance(0.6):
        dataset["cache_directory"] = f"cache{number}"
    records = []
    for stem in "abcde"[: case.pick(1, 2, 3, 4, 5)]:
        add = _video if medium == "video" else _image
        path, record = add(case, f"{folder}/{stem}{number}", f"controls{number}/{stem}{number}", controls)
        case.text(f"{folder}/{stem}{number}.txt", f"a cat, {stem}")
        case.sources.append(path)
        case.homes[path] = dataset.get("cache_directory", folder)
        records.append({f"{medium}_path": case.pick(path, f"{ROOT}/{path}"), "caption": "a cat", **record})
    if is_listed:
        case.text(f"{folder}.jsonl", lines(records))
        dataset[f"{medium}_jsonl_file"] = f"{folder}.jsonl"
    else:
        dataset[f"{medium}_directory"] = folder
        dataset |= {"control_directory": f"controls{number}"} if controls else {}
    if medium == "video":
        dataset |= {"target_frames": case.pick([1], [1, 5], [9]), "frame_extraction": case.pick("head", "chunk")}
    return dataset | ({"multiple_target": True} if case.model == "qil" else {})


def _image(case, base, control_base, controls):
    path, size, record = base + case.pick(".png", ".png", ".jpg", ".webp"), case.pick(*SIZES), {}
    case.image(path, size)
    for number in range(controls):
        ending = f"_{number}" if controls > 1 else ""
        record[f"control_path{ending}"] = f"{control_base}{ending}.png"
        case.image(f"{control_base}{ending}.png", case.pick(size, size, (128, 128)))
    for number in (1, 2) if case.model == "qil" else ():
        record[f"image_path_{number}"] = f"{base}_{number}.png"
        case.image(f"{base}_{number}.png", size, "RGBA")
    return path, record


def _video(case, base, control_base, controls):
    case.files[f"{base}.mp4"] = video = "video", *case.pick((64, 48), (48, 64), (64, 64)), case.pick(3, 9, 10, 14)
    if controls:
        case.files[f"{control_base}.mp4"] = video
    return f"{base}.mp4", {"control_path": f"{control_base}.mp4"} if controls else {}


def _names(case, path):
    """Of its latent and its text cache."""
    base, size = f"{case.homes[path]}/{os.path.basename(splitext(path)[0])}", case.size_of(path) or (128, 128)
    clip = "_00000-001" if path.endswith(".mp4") else ""
    return f"{base}{clip}_{size[0]:04}x{size[1]:04}_{case.model}.safetensors", f"{base}_{case.model}_te.safetensors"


def cache(case, resolution=128, share=0.8):
    """As an earlier run would have left them, for the images of a model that needs nothing else."""
    has_controls = any(path.startswith("controls") for path in case.files)
    bucketing = bucketing_of(POLICY, {"resolution": str(resolution), "architecture": case.model})
    for path in () if has_controls or case.model == "qil" else case.sources:
        if (size := case.size_of(path)) and not path.endswith(".mp4") and case.chance(share):
            try:
                bucket = bucketing.place_one(Size(*size))[0]
            except Invalid:
                continue
            cells = (
                (bucket.height // 16, bucket.width // 16)
                if case.model == "f2d"
                else (1, *(n // 8 for n in bucket[::-1]))
            )
            latent, text = _names(case, path)
            case.files[latent] = "tensors", {f"latents_{'x'.join(map(str, cells))}_float32": (3, *cells)}
            case.files[text] = "tensors", {"varlen_text_float32": (1,)}


def _set(case, value_for):
    dataset = case.pick(*case.config["datasets"])
    keys = OF_VIDEOS if case.chance(0.6 if "target_frames" in dataset else 0.05) else KEYS
    key = case.pick(*keys)
    case.pick(case.config["general"], *[dataset] * 5)[key] = value_for(keys[key])


def setting(case):
    _set(case, lambda usual: case.pick(*usual))


def odd_value(case):
    _set(case, lambda _: case.pick(*(value for value in ODD_VALUES if value != 64)))


def missing_key(case):
    table = case.pick(case.config["general"], case.pick(*case.config["datasets"]))
    key = case.pick(*table, None)
    if key != "resolution":  # Its default is merely slow.
        table.pop(key, None)


def odd_control(case):
    if found := [path for path in case.files if path.startswith("controls") or path.endswith("_2.png")]:
        path, fault = case.pick(*found), case.pick("none", "broken", "size", "spare", "misnamed")
        base, extension = splitext(path)
        if fault == "none":
            del case.files[path]
        elif fault == "broken":
            case.text(path, "")
        elif fault == "size":
            case.files[path] = (
                ("video", 32, 32, 2) if extension == ".mp4" else ("image", *case.pick((8, 8), (300, 50)), "RGB", "PNG")
            )
        else:
            case.files[base + ("_7" if fault == "spare" else "_mask") + extension] = case.files[path]


def odd_record(case):
    if lists := [path for path in case.files if path.endswith(".jsonl")]:
        text = case.files[path := case.pick(*lists)][1]
        old, new = case.pick(
            ('"a cat"', "null"), ('"a cat"', '""'), ('_path"', '_file"'), (".png", ".jpeg"), (".mp4", ".mov"),
            ('"control_path', '"control'), ('"image_path"', '"image_path_0"'), (text.partition("\n")[0] + "\n", ""),
        )  # fmt: skip
        case.text(path, text.replace(old, new, 1))


def odd_cache(case):
    latent, text = _names(case, path := case.some_source())
    gone, fault = f"{case.homes[path]}/gone", case.pick("latent", "text", "no text", "orphan", "stray", "other model")
    if fault == "no text":
        case.files.pop(text, None)
    elif fault == "orphan":
        clip = "_00000-001" if path.endswith(".mp4") else ""
        cells = (8, 8) if case.model == "f2d" else (1, 16, 16)
        shapes = {f"latents_{'x'.join(map(str, cells))}_float32": (3, *cells)}
        case.files[f"{gone}{clip}_0128x0128_{case.model}.safetensors"] = "tensors", shapes
        case.files[f"{gone}_{case.model}_te.safetensors"] = "tensors", {"varlen_text_float32": (1,)}
    else:
        others = {"stray": f"{gone}_{case.model}.safetensors", "other model": f"{gone}_0128x0128_zi.safetensors"}
        case.text({"latent": latent, "text": text, **others}[fault], case.pick("", "cut short"))


def caches_of_another_resolution(case):
    cache(case, 192, case.pick(0.5, 1))


TWISTS = [
    *[setting] * 6, *[odd_value] * 2, *[odd_cache] * 3, *[odd_control] * 3, missing_key, odd_record, odd_record,
    caches_of_another_resolution,
]  # fmt: skip
