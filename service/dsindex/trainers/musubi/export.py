"""musubi-tuner's `image_jsonl_file` or `video_jsonl_file`, and a dataset file for buckets of your own.

It takes no list of ratios, but a dataset with bucketing off has one bucket: its resolution. So each bucket becomes a
dataset. Caches are named by stem alone, so images that share a stem must not share a dataset.
"""

import os
from collections.abc import Mapping
from pathlib import Path

import toml

from dsindex.errors import Invalid
from dsindex.model import Size
from dsindex.names import stem_of

from ..base import Exported, ListFormat, Table

_GENERAL = {"enable_bucket": False, "batch_size": 1, "num_repeats": 1}


def _record(source: Exported) -> Table:
    return {"video_path" if source.is_video else "image_path": source.path, "caption": source.caption}


def _bucket_config(buckets: Mapping[str, Size]) -> str:
    return toml.dumps({"general": _GENERAL, "datasets": [_dataset(Path(path), size) for path, size in buckets.items()]})


def _dataset(list_file: Path, bucket: Size) -> Table:
    folder = list_file.parent.as_posix()
    if (
        "[" in folder or not folder.isprintable()
    ):  # It passes the cache folder to glob unescaped, and would find nothing.
        raise Invalid(f"musubi can't use a cache folder under {folder!a}. Choose a plainer --out, with no [ ].")
    cache_dir = f"{folder}/cache/{list_file.stem}"
    return {"resolution": list(bucket), "image_jsonl_file": list_file.as_posix(), "cache_directory": cache_dir}


FORMAT = ListFormat(
    _record,
    lambda source: os.path.normcase(stem_of(source.path)),
    shares_cache_folder=True,
    takes_videos=True,
    bucket_config=_bucket_config,
)
