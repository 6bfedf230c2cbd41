"""The options of its main config. It makes a command line of them, so each value is judged as a text."""

import difflib
import json
import re
from typing import Any

from ..base import Table
from ..schema import Schema
from .command import filled

DEFAULTS: Table = {
    "model_family": "", "model_flavour": "", "model_type": "", "optimizer": "", "output_dir": "",
    "data_backend_config": "", "resolution": 1024, "resolution_type": "pixel_area", "train_batch_size": 4,
    "gradient_accumulation_steps": 1, "aspect_bucket_alignment": 64, "aspect_bucket_rounding": 2, "num_processes": 1,
    "minimum_image_size": 0, "maximum_image_size": 0, "target_downsample_size": 0, "caption_strategy": "filename",
    "instance_prompt": "", "caption_dropout_probability": 0.1, "cache_dir_text": "cache", "skip_file_discovery": "",
    "framerate": "", "eval_dataset_id": "", "distillation_method": "",
    **dict.fromkeys((
        "prepend_instance_prompt", "only_instance_prompt", "delete_unwanted_images", "delete_problematic_images",
        "delete_nsfw_images", "disable_bucket_pruning", "allow_dataset_oversubscription", "ignore_missing_files",
        "controlnet", "control", "enable_nsfw_check", "vae_cache_ondemand", "vae_cache_disable", "text_cache_ondemand",
        "text_cache_disable", "i_know_what_i_am_doing",
    ), False),
}  # fmt: skip
REQUIRED = ("model_family", "model_type", "optimizer", "output_dir", "data_backend_config")
_CHOICES = {
    "model_type": ("full", "lora"),
    "resolution_type": ("pixel", "area", "pixel_area"),
    "caption_strategy": ("filename", "textfile", "instance_prompt", "parquet"),
    "aspect_bucket_alignment": (8, 16, 24, 32, 64),
    "aspect_bucket_rounding": tuple(range(1, 10)),
}
_TRUTHS = dict.fromkeys(("true", "1", "yes", "y", "on"), True) | dict.fromkeys(("false", "0", "no", "n", "off"), False)
_EXAMPLES = {bool: "true or false", int: "a whole number such as 4", float: "a number such as 0.1", str: "a text"}
_ALIKE = 0.85  # None of its other options comes as near to one of ours.


def read(given: Table, schema: Schema) -> dict[str, Any]:
    values, seen = dict(DEFAULTS), set[str]()
    for typed, value in given.items():
        if not (key := _meant(typed, schema)) or not (text := _as_text(value)):
            continue
        seen.add(key)
        try:
            values[key] = _converted(key, text)
        except (KeyError, ValueError):
            choices = ", ".join(map(str, _CHOICES.get(key, ())))
            wanted = f"one of {choices}" if choices else _EXAMPLES[type(DEFAULTS[key])]
            schema.refuse(f"{key} = {json.dumps(value, default=str)[:60]} should be {wanted}.")
    if missing := [key for key in REQUIRED if key not in seen]:
        schema.refuse(f"SimpleTuner needs {', '.join(missing)}.")
    if values["maximum_image_size"] and not values["target_downsample_size"]:
        schema.refuse("maximum_image_size needs a target_downsample_size.")
    values["skip_file_discovery"] = " ".join(re.findall("aspect|vae|text|metadata", values["skip_file_discovery"]))
    family = values["model_family"] = values["model_family"].lower()
    if not re.fullmatch("[a-z0-9_-]*", family):
        schema.refuse(f"model_family = {family[:60]!r} should be a name such as flux, with no comment behind it.")
    return values


def _meant(typed: str, schema: Schema) -> str | None:
    """It takes the start of a name for the name, and stops at any other that it doesn't know."""
    if typed in DEFAULTS:
        return typed
    if typed.startswith("$"):
        schema.refuse(f"SimpleTuner fills in no variable, and stops at {typed}. Add to a variable with +=.")
        return None
    if not (alike := difflib.get_close_matches(typed.lower(), DEFAULTS, n=1, cutoff=_ALIKE)):
        return None
    if alike[0].startswith(typed):
        return alike[0]
    schema.refuse(f"SimpleTuner stops at `{typed}`, which it doesn't know. Did you mean `{alike[0]}`?")
    return None


def _as_text(value: object) -> str:
    """Empty for one that it leaves out. Of a list, the last counts."""
    if isinstance(value, list):
        value = value[-1] if value else None
    text = "" if value is None or isinstance(value, dict) else str(filled(value, {})).strip()
    return "" if isinstance(value, str) and text.lower() == "false" else text


def _converted(key: str, text: str) -> Any:
    kind = type(DEFAULTS[key])
    value = _TRUTHS[text.lower()] if kind is bool else kind(text)
    if "\0" in text or value not in _CHOICES.get(key, [value]) or (kind is int and abs(value) > 10**9):
        raise ValueError(text)
    return value
