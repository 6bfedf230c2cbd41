"""One entry of its list of data back ends, with the main config's options filled in."""

import os
from collections.abc import Iterator
from typing import Any

from dsindex.errors import Invalid

from ..base import Table
from ..schema import ANYTHING, TEXT, Schema, Value, keys, list_of, one_or_several, or_null
from . import models
from .buckets import Rule


def _one_of(*choices: str) -> Value:
    return Value(f"one of {', '.join(choices)}", lambda value: value in choices)


def _is_a_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 10**9


def _is_digits(value: object) -> bool:
    return str(value).isascii() and str(value).isdecimal() and len(str(value)) < 10


_NUMBER = Value("a number such as 1024", _is_a_number)
_WHOLE = Value("a whole number from 0 up", lambda value: not value or _is_digits(value) or _is_a_number(value))
_INHERITED = {
    "resolution": _NUMBER,
    "resolution_type": _one_of("pixel", "area", "pixel_area"),
    "train_batch_size": Value("a whole number from 1 up", lambda value: value in (None, "") or _is_digits(value)),
    "caption_strategy": or_null(TEXT),
    "instance_prompt": or_null(one_or_several(TEXT)),
    **keys(or_null(_NUMBER), "minimum_image_size maximum_image_size target_downsample_size"),
    **keys(ANYTHING, "prepend_instance_prompt delete_unwanted_images delete_problematic_images delete_nsfw_images"),
}
# Either the main config or the back end can turn these on.
_ADDED = "only_instance_prompt skip_file_discovery vae_cache_ondemand vae_cache_disable"
_NOT_FOLLOWED = (
    "conditioning grounding audio s2v_datasets image_embeds caption_shuffle start_epoch start_step end_epoch end_step "
    "disable_after_epoch_step auto_generated scan_for_errors"
)
_OWN = {
    "crop_aspect": _one_of("square", "preserve", "random", "closest"),
    "crop_style": _one_of("random", "corner", "center", "centre", "face"),
    "crop_aspect_buckets": or_null(list_of(Value("a ratio", lambda each: _is_a_number(each) or type(each) is dict))),
    "metadata_backend": or_null(_one_of("discovery", "json", "filesystem", "parquet", "huggingface", "webshart")),
    "conditioning_type": or_null(_one_of("controlnet", "mask", "segmentation", "reference_strict", "reference_loose")),
    "conditioning_data": one_or_several(TEXT),
    "video": Value("an object", lambda value: isinstance(value, dict)),
    **keys(_WHOLE, "repeats max_num_samples"),
    **keys(or_null(_NUMBER), "probability minimum_aspect_ratio maximum_aspect_ratio"),
    **keys(or_null(TEXT), "instance_data_dir instance_data_root cache_dir_vae cache_file_suffix source_dataset_id"),
    **keys(ANYTHING, f"{_ADDED} {_NOT_FOLLOWED} crop disable_multiline_split preserve_data_backend_cache"),
}
_OTHER_KEYS = (
    "id type dataset_type disabled disable default cache_dir text_embeds text_embed_cache vae_cache_clear_each_epoch "
    "is_regularisation_data is_regularization_data disable_validation hash_filenames ignore_epochs slider_strength "
    "compress_cache max_workers read_batch_size write_batch_size vae_batch_size image_processing_batch_size parquet "
    "metadata_update_interval vae_cache_scan_behaviour timestep_sampling_offset conditioning_config "
    "conditioning_image_embeds max_upscale_threshold caption_filter_list disable_vae_cache "
    "caption_column image_column dataset_name huggingface split"
)
_SIZES = ("resolution", "minimum_image_size", "maximum_image_size", "target_downsample_size")
_LARGEST_MINIMUM = 5  # megapixels. Above that it fails on each image.


def read(table: Table, options: Table, model: models.Model, schema: Schema, where: str) -> dict[str, Any]:
    """Each key is there. Under `unfollowed` are the settings that dsindex doesn't follow. Raises Invalid."""
    own = schema.lenient(table, _INHERITED | _OWN, _OTHER_KEYS.split(), where)
    values: dict[str, Any] = dict.fromkeys(_OWN) | dict(options) | own
    values |= {key: options[key] or own.get(key) for key in _ADDED.split()}
    values |= {"id": table["id"], "dataset_type": table["dataset_type"], "model": model}
    if refused := next((key for key in ("disable_vae_cache", "caption_filter_list") if key in table), None):
        raise Invalid(f"SimpleTuner stops at `{refused}` in {where}.")
    values["dir"] = (values["instance_data_dir"] or values["instance_data_root"] or "").strip().rstrip("/")
    if not values["dir"]:
        raise Invalid(f"There is no instance_data_dir in {where}.")
    default_cache = os.path.join(options["output_dir"], "cache", "vae", options["model_family"], str(table["id"]))
    values["cache_dir_vae"] = values["cache_dir_vae"] or default_cache
    values["repeats"] = int(values["repeats"] or 0)
    batch_size = int(
        own["train_batch_size"] if _is_digits(own.get("train_batch_size")) else options["train_batch_size"]
    )
    values["train_batch_size"] = 1 if table["dataset_type"] == "eval" else batch_size
    if values["train_batch_size"] < 1 or values["repeats"] < 0:
        raise Invalid(f"train_batch_size should be 1 or more for {where}, and repeats 0 or more.")
    _convert_sizes(values, own, where)
    _check_captions(values, where)
    values["rule"] = _rule(values, where)
    values["unfollowed"] = list(_unfollowed(values))
    if table["dataset_type"] == "video" and not values["unfollowed"]:
        values["min_frames"] = _least_frames(values, where)
    return values


def _convert_sizes(values: dict[str, Any], own: Table, where: str) -> None:
    """With pixel_area, the resolution and the back end's own limits become megapixels."""
    if values["resolution_type"] == "pixel_area":
        if type(values["resolution"]) is not int:
            raise Invalid(f"With pixel_area, the resolution of {where} should be a whole number such as 1024.")
        for key in (key for key in _SIZES if key == "resolution" or (own.get(key) or 0) > 0):
            values[key] = values[key] ** 2 / 1e6
    elif values["resolution"] <= 0 or (values["resolution_type"] == "pixel" and values["resolution"] % 1):
        raise Invalid(f"The resolution of {where} should be above 0, and a whole number if it is in pixels.")
    if values["maximum_image_size"] and not values["target_downsample_size"]:
        raise Invalid(f"The maximum_image_size of {where} needs a target_downsample_size.")
    by_area = values["resolution_type"] != "pixel"
    for key in (key for key in ("maximum_image_size", "target_downsample_size") if values[key]):
        if by_area and values[key] >= 20 and not os.environ.get("SIMPLETUNER_MAXIMUM_IMAGE_SIZE_OVERRIDE"):
            raise Invalid(f"The {key} of {where} comes to {values[key]:g} megapixels, and should be below 20.")
        if not by_area and values[key] < 512:
            raise Invalid(f"The {key} of {where} should be 512 or more.")
    if by_area and (values["minimum_image_size"] or 0) > _LARGEST_MINIMUM and values["dataset_type"] != "conditioning":
        hint = "" if "minimum_image_size" in own else " That of the main config is in megapixels even with pixel_area."
        raise Invalid(
            f"The minimum_image_size of {where} is over {_LARGEST_MINIMUM} megapixels, so no image is taken.{hint}"
        )


def _check_captions(values: Table, where: str) -> None:
    strategy = values["caption_strategy"]
    is_from_a_table = strategy == "parquet" and values["metadata_backend"] == "parquet"
    if strategy not in ("filename", "textfile", "instanceprompt", None) and not is_from_a_table:
        choices = "filename, textfile or instanceprompt, or parquet with that metadata_backend"
        raise Invalid(f"The caption_strategy of {where} should be {choices}.")
    needs_prompt = strategy == "instanceprompt" or values["prepend_instance_prompt"] or values["only_instance_prompt"]
    if needs_prompt and not values["instance_prompt"]:
        raise Invalid(f"The captions of {where} need an instance_prompt.")


def _rule(values: Table, where: str) -> Rule:
    aspect, ratios = values["crop_aspect"] or "square", values["crop_aspect_buckets"]
    if aspect in ("random", "closest") and (ratios is None or (values["crop"] and not ratios)):
        raise Invalid(f"The crop_aspect of {where} needs crop_aspect_buckets, such as [0.75, 1.0, 1.33].")
    has_ratios = values["crop"] and aspect in ("random", "closest")
    ratios = [each.get("aspect") if isinstance(each, dict) else each for each in ratios] if has_ratios else []
    if not all(map(_is_a_number, ratios)):
        raise Invalid(f"Each object in the crop_aspect_buckets of {where} needs an `aspect`, such as 1.0.")
    step = values["model"].step or values["aspect_bucket_alignment"]
    by_area, crops_square = values["resolution_type"] != "pixel", bool(values["crop"]) and aspect == "square"
    return Rule(values["resolution"], by_area, step, values["aspect_bucket_rounding"], crops_square, tuple(ratios))


def _unfollowed(values: Table) -> Iterator[str]:
    always = "skip_file_discovery vae_cache_ondemand vae_cache_disable control enable_nsfw_check eval_dataset_id"
    yield from (key for key in f"{_NOT_FOLLOWED} {always} distillation_method".split() if values[key])
    if not values["is_known_model"]:
        yield f"the model {values['model_family']} {values['model_flavour']}".strip()
    if values["metadata_backend"] in ("parquet", "huggingface", "webshart") or not values["caption_strategy"]:
        yield "its source of captions or sizes"
    if values["crop"] and values["crop_aspect"] == "random":
        yield "the random choice of crop_aspect"
    video = values["video"] or {}
    if video.get("is_i2v") or video.get("bucket_strategy", "aspect_ratio") != "aspect_ratio":
        yield "is_i2v or bucket_strategy"
    if video and values["dataset_type"] == "conditioning":
        yield "videos as conditioning"


def _least_frames(values: Table, where: str) -> int:
    model, video = values["model"], values["video"] or {}
    if not model.frames_per_latent:
        raise Invalid(f"The model {values['model_family']} takes no videos, as in {where}.")
    five_seconds = None if values["framerate"] else 5 * model.framerate  # It fails on a framerate that is given.
    length: Any = video.get("num_frames", five_seconds)
    least: Any = video.get("min_frames", length)
    if not (_is_a_number(length) and _is_a_number(least) and 1 <= length <= least):
        raise Invalid(f"The video of {where} needs num_frames from 1 up, and min_frames no smaller than that.")
    if not _is_a_number(video.get("max_frames") or 0):
        raise Invalid(f"The max_frames of {where} should be a whole number.")
    return models.usable_frames(int(least))


def has_latents(backend: Table) -> bool:
    kind = backend["conditioning_type"]
    return bool(kind != "mask" and (kind != "controlnet" or backend["model"].encodes_controls))
