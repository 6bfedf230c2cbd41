"""From a job file of ai-toolkit to its datasets: one for each entry and resolution."""

import difflib
import os
from collections.abc import Iterator
from typing import Any

from dsindex.buckets import MAX_BUCKET_SIDE
from dsindex.catalogue import BAD_DATASET_FILE, Problem
from dsindex.errors import Invalid
from dsindex.model import Kind
from dsindex_client import Policy

from ..base import Config, Dataset, Folders, Subset, Table
from ..config_file import BadConfig, ConfigFile
from ..schema import ANYTHING, COUNT, NUMBER, TEXT, Schema, Value, keys, list_of, one_or_several, or_null
from . import command
from .buckets import POLICY
from .models import MODELS, Model, name_in

CACHING = ("cache_latents", "cache_latents_to_disk")
_JOBS = ("extension", "train", "extract", "mod", "generate")
_NEED_DATASETS = ("sd_trainer", "ui_trainer", "diffusion_trainer", "textual_inversion_trainer")
_TAKE_DATASETS = (*_NEED_DATASETS, "concept_slider", "concept_replacer", "slider")
_RATE = Value(NUMBER.example, lambda value: NUMBER.fits(value) or str(value).replace(".", "", 1).isdecimal())
_REPEATS = Value(COUNT.example, lambda value: COUNT.fits(value) or (NUMBER.fits(value) and value <= 1))
_NOT_FOLLOWED = (
    "controls augmentations augments clip_image_path clip_image_from_same_folder control_from_same_folder "
    "cache_clip_vision_to_disk fast_image_size do_audio"
)
_SWITCHES = (
    "buckets is_reg flip_x flip_y square_crop alpha_mask random_crop cache_latents cache_latents_to_disk poi "
    "cache_text_embeddings full_size_control_images auto_frame_count trim_auto_frame_count_tail"
)
_KEYS = (
    keys(ANYTHING, f"{_NOT_FOLLOWED} {_SWITCHES}")
    | keys(or_null(TEXT), "mask_path inpaint_path unconditional_path default_caption trigger_word caption_type")
    | dict.fromkeys((*command.SOURCE_KEYS, *command.CONTROL_KEYS), or_null(TEXT))
    | keys(NUMBER, "scale num_frames fps")
    | keys(_RATE, "network_weight token_dropout_rate caption_dropout_rate")
    | {"type": Value('"image", even for videos', lambda value: value == "image"), "caption_ext": TEXT}
    | {"resolution": one_or_several(NUMBER), "control_path": or_null(one_or_several(TEXT))}
    | {"batch_size": or_null(COUNT), "num_repeats": _REPEATS}
)
_OTHER_KEYS = (
    "diff_output_preservation diff_output_preservation_class random_triggers random_triggers_max random_scale "
    "bucket_tolerance prior_reg shuffle_tokens keep_tokens num_controls_from_same_folder control_transparent_color "
    "invert_mask mask_min_value use_short_captions cache_tensors_to_disk load_image_when_caching_latents debug "
    "standardize_images shuffle_augmentations guidance_type clip_image_augmentations clip_image_shuffle_augmentations "
    "replacements loss_multiplier num_workers prefetch_factor cache_latents_num_workers extra_values do_i2v "
    "replay_transforms shrink_video_to_frames audio_preserve_pitch audio_normalize"
)
_DEFAULTS = {
    "resolution": 512, "buckets": True, "scale": 1, "num_frames": 1, "fps": 24, "auto_frame_count": False,
    "caption_ext": ".txt",
    "full_size_control_images": True, "trim_auto_frame_count_tail": True,
}  # fmt: skip
_OF_A_PROCESS = {"datasets": or_null(list_of(Value("a table of keys", lambda value: isinstance(value, dict))))}
_OF_TRAIN = {"batch_size": COUNT, "cache_text_embeddings": ANYTHING}


def read(file: ConfigFile, folders: Folders) -> Config:
    problems: list[Problem] = file.problems if command.is_json(file) else []
    if not file.path.endswith(command.EXTENSIONS):
        message = "ai-toolkit reads only files whose names end in .yaml, .yml, .json or .jsonc."
        problems.append(BAD_DATASET_FILE.at(file.path, message, "Rename it."))
    schema, datasets, notes = Schema(file.path, problems), list[Dataset](), []
    for number, process in enumerate(_processes(file), 1):
        kind, model = process.get("type"), name_in(_table(process, "model"))
        if not kind or difflib.get_close_matches(str(kind), _NEED_DATASETS, 1, 0.85) not in ([], [kind]):
            schema.refuse(f"The type of process {number} should be one such as {', '.join(_NEED_DATASETS[:3])}.")
        elif kind not in _NEED_DATASETS and not process.get("datasets"):
            notes.append(f"Process {number}, of type {kind}, has no datasets to check.")
        elif kind not in _TAKE_DATASETS or model.startswith("ace_step"):
            schema.pass_over(f"the datasets of {model if kind in _TAKE_DATASETS else kind}", f"process {number}")
            notes.append(f"Process {number} was not checked.")
        else:
            datasets += _of_process(process, number, model, schema, folders)
    return Config(file.path, datasets, problems, notes, is_partial=bool(notes))


def _processes(file: ConfigFile) -> list[Table]:
    if file.second:
        raise BadConfig(file.second.path, "A job of ai-toolkit has its datasets in it.", "Give that file alone.")
    content = command.parse(file)
    config = _table(content, "config") if isinstance(content, dict) else {}
    if not (config and content.get("job") in _JOBS):
        raise BadConfig(file.path, f"It needs a `config` table, and a `job` that is one of {', '.join(_JOBS)}.")
    if not isinstance(config.get("name"), str):
        raise BadConfig(file.path, "Its `config` needs a `name`, as text.")
    processes = config.get("process")
    if not (isinstance(processes, list) and processes and all(isinstance(each, dict) for each in processes)):
        raise BadConfig(file.path, "Its `config` needs a `process`, which is a list: start its first line with a dash.")
    return processes


def _table(table: Table, key: str) -> Table:
    return value if isinstance(value := table.get(key), dict) else {}


def _of_process(process: Table, number: int, model: str, schema: Schema, folders: Folders) -> list[Dataset]:
    where, errors = f"process {number}", len(schema.problems)
    tables = schema.lenient(process, _OF_A_PROCESS, (), where).get("datasets") or []
    train = schema.lenient(_table(process, "train"), _OF_TRAIN, (), f"the `train` of {where}")
    if model not in MODELS:
        schema.pass_over(f"the model {model}", where)
    datasets = list[Dataset]()
    for count, table in enumerate(tables, 1):
        with schema.refusing():
            name = f"dataset {count}" + f" of {where}" * (number > 1)
            values = _DEFAULTS | _valid(table, name, schema) | {"model": model, "process": number}
            values["cache_text_embeddings"] = train.get("cache_text_embeddings") or values.get("cache_text_embeddings")
            datasets += _datasets(values, train.get("batch_size", 1), name, folders)
    if not datasets and not any(problem.severity == "error" for problem in schema.problems[errors:]):
        schema.refuse(f"There are no `datasets` in {where}.")
    _refuse_mixtures(datasets, schema)
    return datasets


def _valid(table: Table, where: str, schema: Schema) -> dict[str, Any]:
    values = schema.lenient(table, _KEYS, _OTHER_KEYS.split(), where)
    if values.get("poi") is not None:
        schema.refuse(f"ai-toolkit no longer takes `poi`, which {where} has.")
    is_cropped_at_random = values.get("random_crop") and not values.get("buckets", True)
    for key in [*_NOT_FOLLOWED.split(), *["random_crop"] * bool(is_cropped_at_random)]:
        if values.get(key) and values[key] != [""]:
            schema.pass_over(f"`{key}`", where)
    if (values.get("augments") or values.get("augmentations")) and any(values.get(key) for key in CACHING):
        values |= dict.fromkeys(CACHING, False)
        schema.warn_unused(f"With augmentations, {where} caches no latents.", "Do without one of the two.")
    return values


def _datasets(values: Table, batch_size: int, where: str, folders: Folders) -> Iterator[Dataset]:
    source = values.get("folder_path") if values.get("dataset_path") is None else values["dataset_path"]
    if not source:
        raise Invalid(f"There is no folder_path in {where}.")
    if values.get("batch_size") and not values["buckets"]:
        raise Invalid(f"With buckets off, {where} can't have a batch_size of its own.")
    ending = values["caption_ext"]
    ending = values.get("caption_type") or ("." + ending if ending and ending[0] != "." else ending)
    subset = Subset(source, None, ending, max(1, int(values.get("num_repeats", 1))), settings=values)
    if not folders.is_folder(source) and os.path.isfile(source):
        subset = subset._replace(image_dir=None, list_file=source)
    kinds = (Kind.IMAGE, Kind.VIDEO) if values["num_frames"] > 1 or values["auto_frame_count"] else (Kind.IMAGE,)
    for resolution in values["resolution"] if isinstance(values["resolution"], list) else [values["resolution"]]:
        if not 0 < resolution <= MAX_BUCKET_SIDE:
            raise Invalid(f"The resolution of {where} should be from 1 to {MAX_BUCKET_SIDE}.")
        step = MODELS.get(values["model"], Model()).step
        policy = Policy(policy=POLICY.name, resolution=f"{resolution:g}", step=step)
        settings = {**values, "resolution": resolution}
        yield Dataset(policy, values.get("batch_size") or batch_size, (subset,), None, kinds, settings)


def _refuse_mixtures(datasets: list[Dataset], schema: Schema) -> None:
    if len({bool(each.settings["cache_text_embeddings"]) for each in datasets}) > 1:
        schema.refuse("Only some datasets have cache_text_embeddings. Set it for all of them, or under `train`.")
    for is_reg in False, True:
        together = (each for each in datasets if bool(each.settings.get("is_reg")) == is_reg)
        if len({bool(each.settings["buckets"]) for each in together}) > 1:
            schema.refuse("Only some datasets have buckets. Give all of them the same setting.")
