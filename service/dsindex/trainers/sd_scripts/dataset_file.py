"""The dataset file of sd-scripts, with its own fallbacks. Only the keys that decide what is trained are kept."""

from dsindex.model import Invalid

from ..base import BUCKET_KEYS, Dataset, Subset, Table, batch_size_in, keys, policy_in
from .buckets import POLICY

_INHERITED = keys(
    num_repeats=int,
    caption_extension=str,
    cache_info=bool,
    ignored="""class_tokens color_aug face_crop_aug_range flip_aug random_crop shuffle_caption keep_tokens
        keep_tokens_separator secondary_separator caption_separator enable_wildcard token_warmup_min
        token_warmup_step caption_prefix caption_suffix custom_attributes resize_interpolation
        caption_dropout_every_n_epochs caption_dropout_rate caption_tag_dropout_rate""",
)
_GENERAL = (BUCKET_KEYS | _INHERITED) | keys(
    min_bucket_reso=int,
    max_bucket_reso=int,
    bucket_reso_steps=int,
    validation_split=float,
    validation_seed=int,
    ignored="network_multiplier",
)
_SUBSET = _INHERITED | keys(
    image_dir=str, metadata_file=str, conditioning_data_dir=str, is_reg=bool, ignored="alpha_mask"
)
KEYS = {"general": _GENERAL, "datasets": _GENERAL | {"subsets": list}, "subsets": _SUBSET}


def read(tables: list[Table], general: Table) -> list[Dataset]:
    return [_dataset(table, general, f"dataset {number}") for number, table in enumerate(tables, 1)]


def _dataset(table: Table, general: Table, where: str) -> Dataset:
    values = {**general, **table}
    tables = table.get("subsets")
    if not tables:
        raise Invalid(f"{where} has no [[datasets.subsets]].")
    if "resolution" not in values:
        raise Invalid(f"{where} has no resolution. Add one, or pass the trainer's as --resolution.")
    if len({"metadata_file" in subset for subset in tables}) > 1:
        raise Invalid(f"{where} mixes subsets with and without metadata_file. Make two datasets of it.")
    policy = policy_in(values, POLICY.name)
    if policy["enable_bucket"]:
        policy["step"] = values.get("bucket_reso_steps", 64)
        policy["min_side"] = values.get("min_bucket_reso", 256)
        policy["max_side"] = values.get("max_bucket_reso", 1024)
    subsets = tuple(_subset(subset, values, f"subset {number} of {where}") for number, subset in enumerate(tables, 1))
    split = values.get("validation_split", 0.0)
    if not 0 <= split <= 1:
        raise Invalid(f"validation_split = {split} for {where} should be a share from 0 to 1.")
    return Dataset(
        POLICY.name,
        policy,
        batch_size_in(values, where),
        subsets,
        validation_split=0.0 if subsets[0].list_file else split,  # Fine-tuning datasets are never split.
        validation_seed=values.get("validation_seed"),
        has_controls=all("conditioning_data_dir" in subset for subset in tables),
    )


def _subset(table: Table, inherited: Table, where: str) -> Subset:
    values = {**inherited, **table}
    if not (table.get("image_dir") or table.get("metadata_file")):
        raise Invalid(f"{where} needs image_dir or metadata_file.")
    extension = values.get("caption_extension", ".caption")
    return Subset(
        table.get("image_dir"),
        table.get("metadata_file"),
        extension if extension.startswith(".") or not extension else f".{extension}",
        values.get("num_repeats", 1),
        by_line=table.get("metadata_file", "").endswith(".jsonl"),
        is_reg=table.get("is_reg", False),
        cache_info=values.get("cache_info", False),
    )
