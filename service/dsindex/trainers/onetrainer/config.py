"""From a config, a preset or a list of concepts of OneTrainer to two datasets: one to train on, and one to validate.

It converts each value to the type of its default, and keeps the default where that fails.
"""

import json
from collections.abc import Mapping
from typing import Any

from dsindex.model import Kind
from dsindex_client import Policy

from ..base import Config, Dataset, RunOptions, Subset, Table
from ..config_file import BadConfig, ConfigFile, is_text
from ..schema import ANYTHING, Schema
from . import command
from .buckets import POLICY

# A model's type starts with one of these.
_STEPS = (
    dict.fromkeys(("STABLE_DIFFUSION_15", "STABLE_DIFFUSION_2"), 8)
    | {"PIXART_": 16, "SANA": 32, "WUERSTCHEN_2": 128, "STABLE_CASCADE_1": 128}
    | dict.fromkeys(("STABLE_DIFFUSION_3", "STABLE_DIFFUSION_XL", "FLUX_", "HUNYUAN_VIDEO", "HI_DREAM_FULL"), 64)
    | dict.fromkeys(("CHROMA_1", "QWEN", "Z_IMAGE", "ERNIE", "ANIMA", "KREA_2", "IDEOGRAM_4"), 64)
)
_CONFIG = {
    "model_type": "STABLE_DIFFUSION_15", "training_method": "FINE_TUNE", "concept_file_name": command.DEFAULT_CONCEPTS,
    "concepts": None, "resolution": "512", "frames": "25", "batch_size": 1, "aspect_ratio_bucketing": True,
    "latent_caching": True, "clear_cache_before_training": True, "cache_dir": "workspace-cache/run",
    "validation": False, "masked_training": False, "custom_conditioning_image": False, "multi_gpu": False,
}  # fmt: skip
_CONCEPT = {
    "name": "", "path": "", "seed": 0, "enabled": True, "type": "STANDARD", "include_subdirectories": False,
    "image_variations": 1, "text_variations": 1, "balancing": 1.0, "balancing_strategy": "REPEATS",
}  # fmt: skip
_OTHER_CONCEPT = ("image", "text", "loss_weight", "concept_stats", "__version")
_CHOICES = {"type": ("STANDARD", "VALIDATION", "PRIOR_PREDICTION"), "balancing_strategy": ("REPEATS", "SAMPLES")}
# The names of its caches are hashes of these two blocks, so each key is here.
_CHANGES = ("flip", "rotate", "brightness", "contrast", "saturation", "hue")
_IMAGE = (
    {f"enable_{how}_{change}": False for change in _CHANGES for how in ("random", "fixed")}
    | {f"random_{change}_max_strength": 0.0 for change in _CHANGES[2:]}
    | {"enable_crop_jitter": True, "random_rotate_max_angle": 0.0}
    | {"enable_resolution_override": False, "resolution_override": "512"}
    | {"enable_random_circular_mask_shrink": False, "enable_random_mask_rotate_crop": False}
)
_TEXT = {
    "prompt_source": "sample", "prompt_path": "", "enable_tag_shuffling": False, "tag_delimiter": ",",
    "keep_tags_count": 1, "tag_dropout_enable": False, "tag_dropout_mode": "FULL", "tag_dropout_probability": 0.0,
    "tag_dropout_special_tags_mode": "NONE", "tag_dropout_special_tags": "", "tag_dropout_special_tags_regex": False,
    "caps_randomize_enable": False, "caps_randomize_mode": "capslock, title, first, random",
    "caps_randomize_probability": 0.0, "caps_randomize_lowercase": False,
}  # fmt: skip


def read(file: ConfigFile, options: RunOptions) -> Config:
    schema, notes = Schema(file.path, []), []
    given = {
        "batch_size": options.batch_size,
        "resolution": options.policy.get("resolution"),
        "model_type": options.model,
    }
    values: dict[str, Any] = _CONFIG | {key: value for key, value in given.items() if value}
    home = file
    for each in filter(None, (file, file.second)):
        schema.problems += each.problems
        content = each.parse(json.loads)
        if isinstance(content, dict):
            values = _converted(content, values, (), Schema(each.path, schema.problems), "the file")
            home = each if content.get("concepts") is not None else home
        else:
            values["concepts"], home = content, each
    if not any(isinstance(content, dict) for content in command.contents_of(file, file.second)):
        settings = f"resolution {values['resolution']}, a batch of {values['batch_size']} and {values['model_type']}"
        notes.append(f"These concepts are taken with {settings}. The config, which names them, would give its own.")
    if values["concepts"] is None:
        home = ConfigFile(values["concept_file_name"])
        values["concepts"] = home.parse(json.loads)
        schema.problems += home.problems
    if not (isinstance(values["concepts"], list) and all(isinstance(each, dict) for each in values["concepts"])):
        raise BadConfig(home.path, "The concepts should be a list of objects, each with a `path`.")
    own = Schema(home.path, schema.problems)
    subsets = [_concept(table, number, own) for number, table in enumerate(values["concepts"], 1)]
    if values["multi_gpu"]:
        notes.append("With multi_gpu, a bucket needs a batch for each GPU. This is for one.")
    return Config(file.path, _datasets(values, subsets, schema), schema.problems, notes)


def _converted(table: Table, defaults: Table, others: tuple[str, ...], schema: Schema, where: str) -> dict[str, Any]:
    values = dict(defaults)
    for key, value in schema.lenient(table, dict.fromkeys(defaults, ANYTHING), others, where).items():
        convert = type((_CONFIG if defaults.keys() == _CONFIG.keys() else defaults)[key])
        try:
            values[key] = convert(value) if convert in (int, float, str) else value
            if key in _CHOICES and value not in _CHOICES[key]:
                raise ValueError
            if convert is str and not is_text(values[key]):
                raise BadConfig(schema.path, f"The `{key}` of {where} has a NUL in it.")
        except (TypeError, ValueError, OverflowError):
            values[key] = defaults[key]
            schema.warn_unused(
                f"OneTrainer can't use the `{key}` of {where}, and takes {json.dumps(defaults[key])}.", ""
            )
    return values


def _concept(table: Table, number: int, schema: Schema) -> Subset:
    where, version, table = f"concept {number}", table.get("__version", 0), dict(table)
    if version == 0 and "repeats" in table:
        table["balancing"] = table.pop("repeats")
    if version in (0, 1) and "validation_concept" in table:
        table["type"] = "VALIDATION" if table.pop("validation_concept") else "STANDARD"
    values = _converted(table, _CONCEPT, _OTHER_CONCEPT, schema, where)
    for name, defaults in ("image", _IMAGE), ("text", _TEXT):
        block: Mapping[str, Any] = table[name] if isinstance(table.get(name), dict) else {}
        values[name] = {"__version": 0, **_converted(block, defaults, ("__version",), schema, f"the {name} of {where}")}
    if not isinstance(table.get("balancing_strategy", ""), str):
        schema.refuse(f'The balancing_strategy of {where} should be "REPEATS" or "SAMPLES".')
    if "seed" not in table:  # It draws one at each start, so the concept never meets its caches again.
        values["seed"] = f"any {number}"
    return Subset(values["path"], None, ".txt", settings=values)


def _datasets(values: Table, subsets: list[Subset], schema: Schema) -> list[Dataset]:
    model = values["model_type"]
    step = next((step for start, step in _STEPS.items() if model.startswith(start)), None)
    if step is None:
        schema.pass_over(f"the model {model}", "the file")
    if values["training_method"] == "FINE_TUNE_VAE":
        schema.pass_over("the training of a VAE, whose buckets and caches differ,", "the file")
    if values["batch_size"] < 1:
        schema.refuse("batch_size should be 1 or more.")
    kinds = (Kind.IMAGE, Kind.VIDEO) if model == "HUNYUAN_VIDEO" else (Kind.IMAGE,)
    if Kind.VIDEO in kinds and not values["aspect_ratio_bucketing"]:
        schema.pass_over("a video model without aspect_ratio_bucketing", "the file")
    policy, datasets = Policy(policy=POLICY.name, resolution=values["resolution"], step=step or 64), []
    for validates in (False, True) if values["validation"] else (False,):
        own = tuple(
            each
            for each in subsets
            if each.settings["enabled"] and (each.settings["type"] == "VALIDATION") == validates
        )
        batch_size = 1 if validates else max(values["batch_size"], 1)
        if own or not validates:
            datasets.append(Dataset(policy, batch_size, own, None, kinds, {**values, "validates": validates}))
    return datasets
