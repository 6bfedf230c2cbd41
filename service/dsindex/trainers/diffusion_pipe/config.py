"""From the main file of diffusion-pipe, or a dataset file alone, to datasets: one for each dataset file."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import toml

from dsindex.buckets import MAX_BUCKET_SIDE
from dsindex.errors import Invalid
from dsindex.model import Kind, Size
from dsindex_client import Policy

from ..base import Config, Dataset, RunOptions, Subset, Table
from ..config_file import BadConfig, ConfigFile
from ..schema import ANYTHING, COUNT, NUMBER, TABLE, TABLES, TEXT, WHOLE, Schema, Value, keys, list_of
from . import command, models
from .buckets import POLICY, distinct
from .shapes import Shape, Shapes

_MOST_RESOLUTIONS, _MOST_RATIOS = 3, 1000


def _is_row(value: Any, each: Value, length: int) -> bool:
    return list_of(each).fits(value) and len(value) == length


_POSITIVE = Value("a number above 0", lambda value: NUMBER.fits(value) and 0.001 <= value <= MAX_BUCKET_SIDE)
_SIDES = list_of(
    Value("a number or a pair such as [1280, 720]", lambda v: _POSITIVE.fits(v) or _is_row(v, _POSITIVE, 2))
)
_BATCH = Value(
    "a number from 1 up, or pairs such as [[512, 4], [1024, 1]]",
    lambda value: (
        COUNT.fits(value) or (isinstance(value, list) and value != [] and all(_is_row(v, COUNT, 2) for v in value))
    ),
)
_BATCH_KEYS = [f"{each}micro_batch_size_per_gpu" for each in ("", "image_", "eval_", "eval_image_")]
_MAIN = (
    dict.fromkeys(_BATCH_KEYS, _BATCH)
    | keys(COUNT, "gradient_accumulation_steps eval_gradient_accumulation_steps")
    | keys(ANYTHING, "eval_datasets video_clip_mode")
    | {"dataset": TEXT, "model": TABLE}
)
# They are judged only where they are used.
_INHERITED = (
    "resolutions size_buckets enable_ar_bucket ar_buckets min_ar max_ar num_ar_buckets frame_buckets num_repeats "
    "skip_empty_caption online_captions shuffle_tags cache_shuffle_num caption_prefix"
)
_OTHER_INHERITED = ("shuffle_metadata", "cache_shuffle_delimiter")
_TOP = keys(ANYTHING, _INHERITED) | {"directory": TABLES, "subsample_ratio": NUMBER}
_OF_A_DIRECTORY = keys(ANYTHING, _INHERITED) | keys(TEXT, "path mask_path control_path default_mask_file")
_ALWAYS_USED = {
    "num_repeats": NUMBER,
    "cache_shuffle_num": WHOLE,
    "caption_prefix": TEXT,
    "frame_buckets": list_of(COUNT),
}
_RANGE = {"min_ar": _POSITIVE, "max_ar": _POSITIVE, "num_ar_buckets": COUNT}


def read(file: ConfigFile, options: RunOptions) -> Config:
    content, schema = file.parse(toml.loads), Schema(file.path, file.problems)
    if command.is_main(content):
        main, notes = schema.lenient(content, _MAIN, (), "the file"), []
        paths = [main.get("dataset"), *command.eval_paths(main)]
        if not all(map(TEXT.fits, paths)):
            raise BadConfig(
                file.path, "`dataset` should be a path, and `eval_datasets` a list of paths or of {name, config}."
            )
        files = [file.second or ConfigFile(str(paths[0])), *(ConfigFile(str(path)) for path in paths[1:])]
    elif file.second:
        raise BadConfig(file.path, "It is a dataset file, and no main file.", "Give one dataset file at a time.")
    else:
        main, files, schema.problems = {"micro_batch_size_per_gpu": options.batch_size or 1}, [file], []
        batch = f"a batch of {main['micro_batch_size_per_gpu']}"
        notes = [f"This dataset file is taken with {batch}. The main file would give that, and the model."]
    model = _model(main.get("model"), options, schema)
    datasets = []
    for number, each in enumerate(files):
        schema.problems += each.problems
        own = Schema(each.path, schema.problems)
        with own.refusing():
            settings = {
                "model": model,
                "is_eval": number > 0,
                "file": each.path,
                **_of_the_run(main, is_eval=number > 0),
            }
            datasets.append(_dataset(each.parse(toml.loads), settings, own))
    if main.get("gradient_accumulation_steps", 1) > 1:
        notes.append(
            "diffusion-pipe fills a step from one bucket, so here a batch includes gradient_accumulation_steps."
        )
    return Config(file.path, datasets, schema.problems, notes)


def _model(table: Table | None, options: RunOptions, schema: Schema) -> models.Model | None:
    if options.model and options.model not in models.MODELS:
        raise BadConfig(
            schema.path, f"diffusion-pipe has no model {options.model}.", f"Give one of {', '.join(models.MODELS)}."
        )
    if table is None:
        return models.MODELS.get(options.model or "")
    model, name = models.of(table), table.get("type")
    if not (isinstance(name, str) and re.fullmatch("[a-z0-9_-]+", name)):
        schema.refuse(f"The type in [model] should be one such as {', '.join(models.MODELS)}.")
    elif not model or name == "cosmos":
        schema.pass_over(f"the model {name}", "[model]")
    return model


def _of_the_run(main: Table, *, is_eval: bool) -> Table:
    """A batch is given as pairs of a resolution and a size."""
    usual, for_images, in_eval, for_images_in_eval = map(main.get, _BATCH_KEYS)
    usual, for_images = (in_eval or usual, for_images_in_eval) if is_eval else (usual, for_images)
    times = main.get("eval_" * is_eval + "gradient_accumulation_steps", 1)

    def pairs(given: Any) -> list[tuple[int, int]]:
        return [(side, size * times) for side, size in ([(0, given)] if isinstance(given, int) else given)]

    clip_mode = main.get("video_clip_mode", "single_beginning")
    return {"video_batch": pairs(usual or 1), "image_batch": pairs(for_images or usual or 1), "clip_mode": clip_mode}


def _dataset(content: Table, settings: Table, schema: Schema) -> Dataset:
    top = schema.lenient(content, _TOP, _OTHER_INHERITED, "the top level")
    if not top.get("directory"):
        raise Invalid("There is no [[directory]] table.")
    step, subsets = (settings["model"] or models.UNKNOWN).step, []
    for number, table in enumerate(top["directory"], 1):
        with schema.refusing():
            where = f"directory {number}"
            own = schema.lenient(table, _OF_A_DIRECTORY, (*_OTHER_INHERITED, "subsample_ratio"), where)
            subsets.append(_subset(own, top, step, where))
    resolutions = distinct(each for subset in subsets for each in subset.settings["shapes"].resolutions)
    policy = Policy(policy=POLICY.name, resolution=",".join(f"{each:g}" for each in resolutions) or "fixed", step=step)
    settings = {**settings, "subsample_ratio": top.get("subsample_ratio")}
    return Dataset(policy, settings["image_batch"][0][1], tuple(subsets), None, (Kind.IMAGE, Kind.VIDEO), settings)


def _subset(own: Table, top: Table, step: int, where: str) -> Subset:
    values = {"num_repeats": 1, "skip_empty_caption": True, "cache_shuffle_num": 0, "frame_buckets": [1], **top, **own}
    if "path" not in own:
        raise Invalid(f"There is no path in {where}.")

    def used(key: str, value: Value, *, at_top: bool = False) -> Any:
        if at_top and key not in top:
            raise Invalid(f"`{key}` must be at the top level of the file, even if each directory has its own.")
        if not value.fits(values[key]):
            raise Invalid(f"{key} for {where} should be {value.example}.")
        return values[key]

    for key in values.keys() & _ALWAYS_USED:
        used(key, _ALWAYS_USED[key])
    if isinstance(values.get("resolutions"), list) and len(values["resolutions"]) > _MOST_RESOLUTIONS:
        raise Invalid(f"diffusion-pipe quits at more than {_MOST_RESOLUTIONS} resolutions, which {where} has.")
    fixed, resolutions = list[Shape](), list[float]()
    if "size_buckets" in values:
        rows = used("size_buckets", list_of(Value("[width, height, frames]", lambda row: _is_row(row, COUNT, 3))))
        fixed = [Shape(Size(*row[:2]), row[2]) for row in sorted(rows, key=lambda row: -row[2])]
        ratios: Sequence[float] = [shape.size.width / shape.size.height for shape in fixed]
    else:
        given = used("resolutions", _SIDES, at_top=True)
        resolutions = distinct(math.sqrt(math.prod(each)) if isinstance(each, list) else each for each in given)
        if not values.get("enable_ar_bucket"):
            ratios = [1.0]
        elif values.get("ar_buckets"):
            ratios = [each[0] / each[1] if isinstance(each, list) else each for each in used("ar_buckets", _SIDES)]
        else:
            low, high, count = (used(key, value, at_top=True) for key, value in _RANGE.items())
            ratios = np.geomspace(low, high, min(count, _MOST_RATIOS)).tolist()
    if not (fixed or resolutions) or min(distinct(ratios)) <= 0:
        raise Invalid(f"There are no buckets for {where}. Give it resolutions, and ratios of at least 0.001.")
    shapes = Shapes(distinct(ratios), resolutions, sorted({1, *values["frame_buckets"]}), fixed, step)
    return Subset(own["path"], None, ".txt", control_dir=own.get("control_path"), settings={**values, "shapes": shapes})
