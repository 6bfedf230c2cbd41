"""Seeded runs for SimpleTuner."""

import json
import os

import toml

from .case import ODD_VALUES, ROOT, SIZES, SOURCE_TWISTS, Case, companion_of

LIST = "config/multidatabackend.json"
REQUIRED = {"model_type": "lora", "optimizer": "adamw_bf16", "output_dir": "output", "data_backend_config": LIST}
VARIABLES = {
    "data_backend_config": "DATALOADER_CONFIG", "minimum_image_size": "MINIMUM_RESOLUTION",
    **{key: key.upper() for key in ("model_family", "model_type", "optimizer", "output_dir", "train_batch_size")},
}  # fmt: skip


def generate(seed):
    case = Case(seed)
    family = case.pick("flux", "flux", "sd3", "qwen_image", "flux2", "wan")
    case.main = REQUIRED | {"model_family": family, "train_batch_size": case.pick(1, 1, 1, 2, 2, 3)}
    case.main["resolution"], case.backends = case.pick(128, 192, 256), []
    for folder in ("cats", "dogs")[: case.pick(1, 1, 2)]:
        case.backends.append(dataset(case, folder, family == "wan" and case.chance(0.8)))
    case.datasets = list(case.backends)
    if case.chance(0.7):
        case.backends.append({"id": "texts", "type": "local", "dataset_type": "text_embeds", "cache_dir": "cache/text"})
    case.twist([*SOURCE_TWISTS, *TWISTS])
    case.text(LIST, json.dumps(case.backends), case.encoding)
    write_main(case, case.pick("json", "json", "json", "toml", "env"))
    return case


def dataset(case, folder, has_videos):
    case.fill(folder, has_videos)
    backend = {"id": folder, "type": "local", "instance_data_dir": case.pick(folder, f"{ROOT}/{folder}")}
    backend |= case.pick({}, {"caption_strategy": "textfile"}, {"caption_strategy": "textfile"})
    backend |= case.pick({}, {"minimum_image_size": 32}, {"minimum_image_size": 64})
    backend |= case.pick({}, {}, {"repeats": 1}, {"repeats": 2})
    backend |= case.pick({}, {}, {"crop": True})
    if has_videos:
        for path in (path for path in case.sources if path.startswith(folder) and not path.endswith(".mp4")):
            if case.chance(0.9):
                del case.files[path]
                case.sources[case.sources.index(path)] = clip = os.path.splitext(path)[0] + ".mp4"
                case.files[clip] = "video", 64, 64, case.pick(9, 12, 20), 24
        backend |= {"dataset_type": "video", "video": {"num_frames": case.pick(1, 9, 9, 12)}}
    return backend


def write_main(case, format):
    dashes = case.pick("", "--")
    content = {dashes + key: value for key, value in case.main.items()}
    if format == "env":
        texts = {key: json.dumps(value).strip('"') for key, value in case.main.items()}
        others = " ".join(f"--{key}={text}" for key, text in texts.items() if key not in VARIABLES)
        lines = [f'export {VARIABLES[key]}="{text}"' for key, text in texts.items() if key in VARIABLES]
        text = "\n".join(["# A run", *lines, f"export TRAINER_EXTRA_ARGS='{others}'", ""])
    else:
        text = json.dumps(content) if format == "json" else toml.dumps(content)
    case.text(f"config/config.{format}", text)
    case.arguments = case.options = [f"config/config.{format}"]


def some_dataset(case):
    return case.pick(*case.datasets)


def other_setting(case):
    case.main |= case.pick(
        {"gradient_accumulation_steps": 2}, {"allow_dataset_oversubscription": True},
        {"disable_bucket_pruning": "true"},
        {"allow_dataset_oversubscription": True, "train_batch_size": 4}, {"caption_strategy": "textfile"},
        {"aspect_bucket_rounding": 1}, {"aspect_bucket_alignment": 32}, {"caption_dropout_probability": 0},
        {"resolution_type": "pixel"}, {"delete_problematic_images": True}, {"data_backend_config": "none.json"},
        {"minimum_image_size": 0}, {"minimum_image_size": 100}, {"train_batch_size": "2"}, {"maximum_image_size": 512},
    )  # fmt: skip


def other_size(case):
    some_dataset(case).update(case.pick(
        {"resolution_type": "pixel", "resolution": 128}, {"resolution_type": "area", "resolution": 0.03},
        {"resolution": 160}, {"resolution": 0.25}, {"minimum_image_size": 128}, {"minimum_image_size": 150},
        {"minimum_aspect_ratio": 0.9}, {"maximum_aspect_ratio": 1.2}, {"maximum_image_size": 256},
        {"maximum_image_size": 256, "target_downsample_size": 256}, {"resolution_type": "pixels"},
        {"resolution_type": "pixel", "maximum_image_size": 256, "target_downsample_size": 256},
    ))  # fmt: skip


def other_crop(case):
    closest = {"crop_aspect": "closest", "crop_aspect_buckets": case.pick([0.75, 1.0, 1.5], [0.5, 2.0], [1, 1.5])}
    styles = ({"crop_style": style} for style in ("center", "corner", "middle"))
    others = {"crop_aspect": "preserve"}, {"crop_aspect": "square"}, {"crop_aspect": "closest"}
    some_dataset(case).update({"crop": True} | case.pick(closest, closest, *styles, *others))


def other_captions(case):
    some_dataset(case).update(case.pick(
        {"caption_strategy": "instanceprompt", "instance_prompt": "a cat"}, {"caption_strategy": "instanceprompt"},
        {"prepend_instance_prompt": True, "instance_prompt": "sks"}, {"prepend_instance_prompt": True},
        {"only_instance_prompt": True, "instance_prompt": "sks"}, {"only_instance_prompt": True},
        {"caption_strategy": "txt"}, {"caption_strategy": "parquet"}, {"disable_multiline_split": True},
    ))  # fmt: skip


def spaced_caption(case):
    path = os.path.splitext(case.some_source())[0] + ".txt"
    case.text(path, case.pick("a dog\n", "a dog\r\n", "a dog ", "one\ntwo\n", "one\n\ntwo", " ", "a cat "))


def other_backend(case):
    some_dataset(case).update(case.pick(
        {"disabled": True}, {"disable": True}, {"instance_data_dir": "no where"}, {"id": "cats"}, {"id": ""},
        {"type": "folder"}, {"dataset_type": "images"}, {"dataset_type": "eval"}, {"text_embeds": "texts"},
        {"train_batch_size": 2}, {"probability": 0}, {"probability": 0.5}, {"max_num_samples": 2},
        {"cache_dir_vae": "cache/text"}, {"cache_dir_vae": "{output_dir}/{id}"}, {"delete_unwanted_images": True},
        {"preserve_data_backend_cache": True}, {"disable_vae_cache": True}, {"metadata_backend": "csv"},
    ))  # fmt: skip


def shared_cache(case):
    for backend in case.datasets:
        backend["cache_dir_vae"] = "cache/vae"


def second_text_cache(case):
    for name in ("more", "most")[: case.pick(1, 2)]:
        backend = {"id": name, "type": "local", "dataset_type": "text_embeds", "cache_dir": f"cache/{name}"}
        case.backends.append(backend | {"default": case.chance(0.7)})


def second_resolution(case):
    case.backends.append(some_dataset(case) | {"id": "small", "resolution": 64})


def other_length(case):
    for backend in (backend for backend in case.datasets if "video" in backend):
        backend["video"] |= case.pick({"min_frames": 17}, {"max_frames": 12}, {"min_frames": 4}, {"num_frames": 17})


def odd_value(case):
    keys = "repeats", "resolution", "minimum_image_size", "crop", "train_batch_size", "disabled"
    table, key = case.pick((case.main, "train_batch_size"), *((some_dataset(case), key) for key in keys))
    table[key] = case.pick(None, *(value for value in ODD_VALUES if value != 64))


def slip(case):
    table = case.pick(some_dataset(case), some_dataset(case), case.main)
    key = case.pick(*(key for key in table if key != "video"))
    table[key[:2] + key[3:] + "s" * (len(key) < 3)] = table.pop(key)


def conditioning(case):
    backend, kind = some_dataset(case), case.pick("mask", "mask", "controlnet", "reference_strict", "reference_loose")
    if "video" in backend or "conditioning_data" in backend or any(each.get("id") == kind for each in case.backends):
        return
    folder = ("cats", "dogs")[[each is backend for each in case.datasets].index(True)]
    for source in (source for source in case.sources if source.startswith(folder)):
        companion_of(case, source, source.replace(folder, kind))
    own = {"id": kind, "type": "local", "dataset_type": "conditioning", "conditioning_type": kind}
    case.backends.append(own | {"instance_data_dir": f"{ROOT}/{kind}"})
    backend["conditioning_data"] = case.pick(kind, kind, kind, kind, [kind], [kind], "others")
    if kind == "controlnet" and case.main.get("model_family") in ("flux", "sd3"):
        case.main["controlnet"] = True


def sub_folder(case):
    folder = os.path.dirname(case.some_source())
    inner = case.pick("more", ".hidden", "more/deeper", ".ipynb_checkpoints", "@eaDir")
    case.image(f"{folder}/{inner}/z.png", case.pick(*SIZES[:3]))
    if case.chance(0.8):
        case.text(f"{folder}/{inner}/z.txt", "one more")
    if case.chance(0.3):
        case.image("elsewhere/y.png", (128, 128))
        case.text("elsewhere/y.txt", "one more")
        case.files[f"{folder}/linked"] = "link", "../elsewhere"


def odd_file(case):
    case.encoding = case.pick("utf-8-sig", "utf-16")


TWISTS = [
    other_setting, other_setting, other_size, other_size, other_crop, other_crop, other_captions, spaced_caption,
    other_backend, other_backend, shared_cache, second_text_cache, second_resolution, other_length, odd_value, slip,
    conditioning, conditioning, conditioning, sub_folder, odd_file,
]  # fmt: skip
