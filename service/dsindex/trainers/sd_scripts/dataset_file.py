"""The dataset file of sd-scripts, with its own fallbacks, and the flags that stand in for its keys."""

from contextlib import suppress
from typing import Any

from dsindex.errors import Invalid

from ..base import Dataset, Subset, Table
from ..kohya import bucket_keys, config
from ..kohya.saved_gui import MODEL
from ..schema import DECIMAL, DECIMALS, FLAG, NUMBER, SIDES, TABLE, TABLES, TEXT, WHOLE, Schema, Value, keys
from .buckets import POLICY

LATEST = (0, 11)
SKIP = "skip_image_resolution"  # new in 0.11
CACHING = ("cache_latents", "cache_latents_to_disk", "cache_text_encoder_outputs", "cache_text_encoder_outputs_to_disk")
_INTERPOLATIONS = ("lanczos", "nearest", "bilinear", "linear", "bicubic", "cubic", "area", "box")

_INHERITED = (
    keys(FLAG, "color_aug flip_aug random_crop shuffle_caption enable_wildcard")
    | keys(WHOLE, "num_repeats keep_tokens token_warmup_min caption_dropout_every_n_epochs")
    | keys(NUMBER, "token_warmup_step caption_dropout_rate caption_tag_dropout_rate")
    | keys(TEXT, "keep_tokens_separator secondary_separator caption_separator caption_prefix caption_suffix")
    | {"resize_interpolation": TEXT, "face_crop_aug_range": DECIMALS, "custom_attributes": TABLE}
)
_OF_DATASETS = (
    bucket_keys.KEYS
    | keys(WHOLE, "min_bucket_reso max_bucket_reso bucket_reso_steps validation_seed")
    | keys(DECIMAL, "validation_split network_multiplier")
    | {SKIP: SIDES}
)
_OF_FOLDERS = {"caption_extension": TEXT, "cache_info": FLAG}
_GENERAL = _OF_DATASETS | _INHERITED | _OF_FOLDERS | {"class_tokens": TEXT}
# The key that all subsets of a dataset have -> the keys that they may inherit, and those that only they may have.
_KINDS: dict[str, tuple[dict[str, Value], dict[str, Value]]] = {
    "conditioning_data_dir": (_OF_FOLDERS, keys(TEXT, "image_dir conditioning_data_dir")),
    "metadata_file": ({}, keys(TEXT, "image_dir metadata_file") | {"alpha_mask": FLAG}),
    "image_dir": (_OF_FOLDERS | {"class_tokens": TEXT}, {"image_dir": TEXT} | keys(FLAG, "is_reg alpha_mask")),
}
config.KNOWN_KEYS.update(_GENERAL, ["subsets"], *(own for _, own in _KINDS.values()))
_WITH_DEFAULTS = {"train_batch_size": "batch_size", "dataset_repeats": "num_repeats"}
_RENAMED = _WITH_DEFAULTS | {"caption_extention": "caption_extension"}
TOKEN_FLAGS = ("max_token_length", "t5xxl_max_token_length", "gemma2_max_token_length")
_OTHER_FLAGS = (*CACHING, *TOKEN_FLAGS, "alpha_mask", "train_inpainting", "network_module", "masked_loss", MODEL)


def _from_flags(flags: Table, schema: Schema) -> Table:
    """The file is taken for the whole command line, so a cache that it doesn't ask for is off."""
    allowed = _GENERAL | {flag: _GENERAL[key] for flag, key in _RENAMED.items()}
    given = {key: value for key, value in flags.items() if key in allowed}
    for key, number in {"resolution": int, SKIP: int, "face_crop_aug_range": float}.items():
        if key in given:
            with schema.refusing():
                given[key] = _numbers(key, given.pop(key), number)
    given = schema.valid(given, allowed, "the file")
    for flag, key in _WITH_DEFAULTS.items():
        if flag not in given and given.pop(key, None) is not None:
            schema.warn_unused(f"`{key}` does nothing in a --config_file.", f"Write `{flag}`.")
    others = {key: flags[key] for key in _OTHER_FLAGS if key in flags}
    return (
        dict.fromkeys((*CACHING, *TOKEN_FLAGS), False)
        | others
        | {_RENAMED.get(key, key): value for key, value in given.items()}
    )


def _numbers(key: str, text: Any, number: type) -> Any:
    with suppress(AttributeError, ValueError):
        numbers = [number(part) for part in text.split(",")]
        return numbers if numbers[1:] else numbers[0]
    raise Invalid(f'In a --config_file, {key} should be text in quotes, such as "1024" or "1024,768".')


def _read(tables: list[Table], general: Table, flags: Table, schema: Schema) -> list[Dataset]:
    inherited, datasets = {**flags, **schema.valid(general, _GENERAL, "[general]")}, []
    for number, table in enumerate(tables, 1):
        with schema.refusing():
            datasets.append(_dataset(table, inherited, f"dataset {number}", schema))
    if schema.version and schema.version < LATEST and any(SKIP in table for table in (general, *tables)):
        schema.refuse(f"sd-scripts knows `{SKIP}` only from version 0.11 on.")
    return datasets


def _dataset(table: Table, general: Table, where: str, schema: Schema) -> Dataset:
    tables = config.tables_in(table, "subsets")
    kind = next((key for key in _KINDS if all(key in subset for subset in tables)), "image_dir")
    if kind == "image_dir" and any("metadata_file" in subset for subset in tables):
        raise Invalid(f"{where.capitalize()} mixes subsets with and without metadata_file. Make two of it.")
    inheritable, own = _KINDS[kind]
    described = {"metadata_file": ", which has a metadata_file", "conditioning_data_dir": ", which has masks"}
    aside = described.get(kind, "") if tables else ""
    allowed = _OF_DATASETS | _INHERITED | inheritable | {"subsets": TABLES}
    values = {**general, **schema.valid(table, allowed, where + aside)}
    if not tables:
        schema.warn_unused(f"There is no [[datasets.subsets]] in {where}.", "Add one, or remove the dataset.")
    subsets = []
    for number, subset in enumerate(tables, 1):
        name = f"subset {number} of {where}"
        with schema.refusing():
            subsets.append(_subset(schema.valid(subset, _INHERITED | inheritable | own, name + aside), values, name))
    if "resolution" not in values:
        raise Invalid(f"There is no resolution for {where}. Add one, or pass the trainer's as --resolution.")
    if values.get("resize_interpolation", "area") not in _INTERPOLATIONS:
        schema.refuse(f"resize_interpolation for {where} should be one of {', '.join(_INTERPOLATIONS)}.")
    split = values.get("validation_split", 0)
    if not 0 <= split <= 1 or (split and kind == "metadata_file"):
        message = f"validation_split = {split} for {where} holds nothing out for validation."
        schema.warn_unused(message, "It takes a share from 0 to 1, and works on subsets without a metadata_file.")
    policy = bucket_keys.policy_in(values, POLICY.name)
    if policy["enable_bucket"]:
        policy["step"] = values.get("bucket_reso_steps", 64)
        policy["min_side"] = values.get("min_bucket_reso", 256)
        policy["max_side"] = values.get("max_bucket_reso", 1024)
    bucket_keys.bucketing_of(POLICY, policy)
    return Dataset(policy, bucket_keys.batch_size_in(values, where), tuple(subsets), settings=values)


def _subset(table: Table, inherited: Table, where: str) -> Subset:
    values, control_dir = {**inherited, **table}, table.get("conditioning_data_dir")
    if "image_dir" not in table and "metadata_file" not in table:
        raise Invalid(f"There is no image_dir or metadata_file in {where}.")
    if control_dir is not None:
        if values.get("network_module") and not values.get("masked_loss"):
            raise Invalid(f"The conditioning_data_dir in {where} needs masked_loss = true in the --config_file.")
        if values.get("random_crop"):
            raise Invalid(f"random_crop can't be used in {where}, which has a conditioning_data_dir.")
        values |= {"class_tokens": None, "alpha_mask": False}
    extension = values.get("caption_extension", ".caption")
    return Subset(
        table.get("image_dir"),
        table.get("metadata_file"),
        extension if extension.startswith(".") or not extension else f".{extension}",
        values.get("num_repeats", 1),
        control_dir,
        values,
    )


DIALECT = config.Dialect(LATEST, _from_flags, _read)
