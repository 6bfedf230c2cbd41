"""The dataset file of musubi-tuner, with its own fallbacks. Each dataset has one subset."""

import math

from dsindex.errors import Invalid
from dsindex.model import Kind
from dsindex_client.musubi_clips import MODES, Extraction

from ..base import Dataset, Subset, Table
from ..kohya import bucket_keys, config
from ..schema import DECIMAL, FLAG, SIDES, TEXT, WHOLE, WHOLES, Schema, keys
from .buckets import POLICY

LATEST = (0, 3, 5)
_GENERAL = bucket_keys.KEYS | {"num_repeats": WHOLE, "caption_extension": TEXT}
_ANY = _GENERAL | keys(TEXT, "cache_directory control_directory") | {"fp_latent_window_size": WHOLE}
_BY_MEDIUM = {
    "image": _ANY
    | keys(TEXT, "image_directory image_jsonl_file")
    | keys(FLAG, "multiple_target fp_1f_no_post no_resize_control")
    | keys(FLAG, "flux_kontext_no_resize_control qwen_image_edit_no_resize_control")
    | keys(SIDES, "control_resolution qwen_image_edit_control_resolution")
    | {"fp_1f_clean_indices": WHOLES, "fp_1f_target_index": WHOLE},
    "video": _ANY
    | keys(TEXT, "video_directory video_jsonl_file frame_extraction")
    | keys(WHOLE, "frame_stride frame_sample max_frames")
    | {"target_frames": WHOLES, "source_fps": DECIMAL},
}
_FORMER_NAMES = {
    "flux_kontext_no_resize_control": "no_resize_control",
    "qwen_image_edit_no_resize_control": "no_resize_control",
    "qwen_image_edit_control_resolution": "control_resolution",
}
config.KNOWN_KEYS.update(*_BY_MEDIUM.values())


def _from_flags(flags: Table, schema: Schema) -> Table:
    return schema.valid({key: flags[key] for key in _GENERAL if key in flags}, _GENERAL, "the file")


def _read(tables: list[Table], general: Table, flags: Table, schema: Schema) -> list[Dataset]:
    inherited, datasets = {"resolution": [960, 544], **flags, **schema.valid(general, _GENERAL, "[general]")}, []
    for number, table in enumerate(tables, 1):
        with schema.refusing():
            datasets.append(_dataset(table, inherited, f"dataset {number}", schema))
    if len({dataset.cache_dir for dataset in datasets}) < len(datasets):
        schema.refuse("Two datasets share a cache folder. Give each its own cache_directory.")
    return datasets


def _dataset(table: Table, general: Table, where: str, schema: Schema) -> Dataset:
    medium = "video" if "video_directory" in table or "video_jsonl_file" in table else "image"
    values = {**general, **schema.valid(table, _BY_MEDIUM[medium], f"{medium} {where}")}
    for former in (key for key in _FORMER_NAMES if key in values):
        values.setdefault(_FORMER_NAMES[former], values[former])
    folder, list_file = values.get(f"{medium}_directory"), values.get(f"{medium}_jsonl_file")
    if not (folder or list_file):
        raise Invalid(f"{where.capitalize()} needs image_directory or image_jsonl_file, or [[datasets.subsets]].")
    unused = f"{medium}_jsonl_file" if folder else "control_directory"
    if list_file and unused in values:
        schema.warn_unused(f"The trainer ignores `{unused}` in {where}.", "Use either folders or a list.")
    cache_dir = values.get("cache_directory", folder)
    if not cache_dir:
        raise Invalid(f"{where.capitalize()} needs a cache_directory.")
    extension, repeats = values.get("caption_extension"), values.get("num_repeats", 1)
    if repeats < 1:
        schema.warn_unused(
            f"num_repeats = {repeats} for {where}, so it never trains.", "Raise it, or remove the dataset."
        )
    subset = Subset(folder, None, extension, repeats, values.get("control_directory"), values)
    policy = bucket_keys.policy_in(values, POLICY.name)
    bucket_keys.bucketing_of(POLICY, policy)
    batch_size = bucket_keys.batch_size_in(values, where)
    if medium == "video":
        extraction_in(values, where)
    return Dataset(
        policy,
        batch_size,
        (subset if folder else subset._replace(list_file=list_file, control_dir=None),),
        cache_dir,
        (Kind.VIDEO if medium == "video" else Kind.IMAGE,),
        values,
    )


def extraction_in(values: Table, where: str = "") -> Extraction:
    given = {key: values[key] for key in Extraction._fields if key in values}
    extraction = Extraction(**given)._replace(target_frames=tuple(values.get("target_frames", [1])))
    if extraction.frame_extraction not in MODES:
        raise Invalid(f"frame_extraction for {where} should be one of {', '.join(MODES)}.")
    if extraction.mode != "full" and min(extraction.target_frames, default=0) < 1:
        raise Invalid(f"target_frames for {where} should be a list of lengths such as [1, 25, 45].")
    key_of_mode = {"slide": "frame_stride", "uniform": "frame_sample", "full": "max_frames"}.get(extraction.mode)
    for key in given.keys() & {key_of_mode, "source_fps", "fp_latent_window_size"}:
        if not 0 < given[key] < math.inf:
            raise Invalid(f"{key} = {given[key]} for {where} should be above 0.")
    return extraction


DIALECT = config.Dialect(LATEST, _from_flags, _read)
