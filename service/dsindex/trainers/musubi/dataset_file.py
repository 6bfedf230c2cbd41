"""The dataset file of musubi-tuner, with its own fallbacks. Each dataset has one subset."""

import math

from dsindex.model import Invalid
from dsindex_client.musubi_clips import MODES, Extraction

from ..base import BUCKET_KEYS, Dataset, Subset, Table, batch_size_in, keys, policy_in
from .buckets import POLICY

_GENERAL = BUCKET_KEYS | {"num_repeats": int, "caption_extension": str}
_DATASET = _GENERAL | keys(
    image_directory=str,
    image_jsonl_file=str,
    video_directory=str,
    video_jsonl_file=str,
    cache_directory=str,
    control_directory=str,
    frame_extraction=str,
    frame_stride=int,
    frame_sample=int,
    max_frames=int,
    source_fps=float,
    fp_latent_window_size=int,
    ignored="""multiple_target fp_1f_clean_indices fp_1f_target_index fp_1f_no_post
        no_resize_control control_resolution flux_kontext_no_resize_control qwen_image_edit_no_resize_control
        qwen_image_edit_control_resolution target_frames""",
)
KEYS = {"general": _GENERAL, "datasets": _DATASET}
MARKS = frozenset({"image_directory", "image_jsonl_file", "video_directory", "video_jsonl_file"})


def read(tables: list[Table], general: Table) -> list[Dataset]:
    datasets = [_dataset(table, general, f"dataset {number}") for number, table in enumerate(tables, 1)]
    if len({dataset.cache_dir for dataset in datasets}) < len(datasets):
        raise Invalid("two datasets share a cache folder. Give each its own cache_directory.")
    return datasets


def _dataset(table: Table, general: Table, where: str) -> Dataset:
    values: Table = {"resolution": [960, 544], **general, **table}
    is_video = "video_directory" in table or "video_jsonl_file" in table
    medium = "video" if is_video else "image"
    folder = table.get(f"{medium}_directory")
    list_file = None if folder else table.get(f"{medium}_jsonl_file")
    if not (folder or list_file):
        raise Invalid(f"{where} needs image_directory or image_jsonl_file, or [[datasets.subsets]].")
    cache_dir = table.get("cache_directory", folder)
    if not cache_dir:
        raise Invalid(f"{where} needs a cache_directory.")
    return Dataset(
        POLICY.name,
        policy_in(values, POLICY.name),
        batch_size_in(values, where),
        (Subset(folder, list_file, values.get("caption_extension"), values.get("num_repeats", 1), by_line=True),),
        cache_dir,
        has_controls="control_directory" in table,
        extraction=_extraction(table, where) if is_video else None,
    )


def _extraction(table: Table, where: str) -> Extraction:
    lengths = table.get("target_frames", [1])
    if not (isinstance(lengths, list) and lengths and all(type(length) is int and length > 0 for length in lengths)):
        raise Invalid(f"target_frames for {where} should be a list of lengths such as [1, 25, 45].")
    given = {key: table[key] for key in Extraction._fields if key in table}
    extraction = Extraction(**given)._replace(target_frames=tuple(lengths))
    if extraction.frame_extraction not in MODES:
        raise Invalid(f"frame_extraction for {where} should be one of {', '.join(MODES)}.")
    if type(extraction.source_fps) is int:
        raise Invalid(f"source_fps for {where} needs a decimal point: write {extraction.source_fps}.0.")
    key_of_mode = {"slide": "frame_stride", "uniform": "frame_sample", "full": "max_frames"}.get(extraction.mode)
    for key in given.keys() & {key_of_mode, "source_fps", "fp_latent_window_size"}:
        if not 0 < given[key] < math.inf:
            raise Invalid(f"{key} = {given[key]} for {where} should be above 0.")
    return extraction
