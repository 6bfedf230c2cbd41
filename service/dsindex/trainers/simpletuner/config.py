"""From its main config, its list of data back ends or both, to a dataset for each back end that is on a drive."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

from dsindex.buckets import MAX_BUCKET_SIDE
from dsindex.catalogue import BYTE_ORDER_MARK, RISKY_SETTING
from dsindex.errors import Invalid
from dsindex.model import Kind
from dsindex_client import Policy

from ..base import Config, Dataset, RunOptions, Subset, Table
from ..config_file import BadConfig, ConfigFile
from ..schema import Schema
from . import backends, command, models, options
from .buckets import POLICY

_WITH_SOURCES = ("image", "video", "conditioning", "eval")
_STORES = ("text_embeds", "image_embeds", "conditioning_image_embeds", "distillation_cache")
_DATASET_TYPES = (*_WITH_SOURCES, *_STORES, "audio", "caption", "grounding")
_TYPES = ("local", "aws", "csv", "huggingface", "webshart", "memory")
_RISKS = {
    "delete_unwanted_images": "deletes the source files that it finds too small, too short or too long",
    "delete_problematic_images": "deletes the source files that it fails to read",
    "delete_nsfw_images": "deletes the source files that its classifier rejects",
    "skip_file_discovery": "doesn't look for new files, or doesn't encode them",
    "preserve_data_backend_cache": "keeps its first listing of the folder, and never sees a new file",
    "ignore_missing_files": "goes on training on files that have been removed",
}


def read(file: ConfigFile, run_options: RunOptions) -> Config:
    main, listed = command.main_and_list(file)
    schema = Schema(main.path if main else file.path, [])
    values, notes = _options(main, run_options, schema)
    _warn_of_risks(values, schema, "the main config")
    if main and not listed:
        path = command.list_path(main, values["data_backend_config"])
        if not path or (path.startswith(command.EXAMPLES) and not os.path.exists(path)):
            if path:
                schema.pass_over(f"the path {path}, which leads into SimpleTuner's package,", "the main config")
            return Config(file.path, [], schema.problems, notes, is_partial=True)
        listed = ConfigFile(path)
    assert listed
    schema.problems += listed.problems
    tables = listed.parse(command.loads)
    if not (isinstance(tables, list) and all(isinstance(each, dict) for each in tables)):
        raise BadConfig(listed.path, "The data back ends should be a list of objects, each with an `id` and a `type`.")
    own = Schema(listed.path, schema.problems)
    entries = _entries(tables, values, own)
    found = _backends(entries, values, own, has_main=bool(main))
    is_partial = len(found) < sum(each["dataset_type"] not in _STORES for each in entries)
    return Config(file.path, _datasets(found, entries, own), schema.problems, notes, is_partial)


def _options(main: ConfigFile | None, run_options: RunOptions, schema: Schema) -> tuple[dict[str, Any], list[str]]:
    given = {"train_batch_size": run_options.batch_size, "resolution": run_options.policy.get("resolution")}
    given = {key: value for key, value in (given | {"model_family": run_options.model}).items() if value}
    if main:
        if (typed := command.main_options(main)) is None:
            raise BadConfig(main.path, "It is no main config of SimpleTuner, which would have a data_backend_config.")
        if not command.is_of_variables(main):
            schema.problems += main.problems
        elif main.has_mark and "=" in main.text.partition("\n")[0]:
            message = "It starts with a byte order mark, so SimpleTuner loses the variable in line 1."
            schema.problems.append(BYTE_ORDER_MARK.at(main.path, message, stops=False))
        values, notes = options.read(given | typed, schema), []
    else:
        # With its default of 4, a small bucket would be an error that the user's own batch size may not give.
        assumed = {"train_batch_size": 1, "model_type": "lora", "output_dir": "simpletuner-results"}
        values = options.read(dict.fromkeys(options.REQUIRED, "unknown") | assumed | given, schema)
        batch = f"a batch of {values['train_batch_size']}"
        rest = "Its config would give its own, and show where all its caches are."
        notes = [f"These back ends are taken with SimpleTuner's defaults and {batch}. {rest}"]
    if values["gradient_accumulation_steps"] > 1:
        notes.append("The steps here are batches. With gradient_accumulation_steps, several make one update.")
    if values["num_processes"] > 1:
        notes.append("With num_processes, a bucket needs a batch for each process. This is for one.")
    return values, notes


def _warn_of_risks(table: Table, schema: Schema, where: str) -> None:
    for key in (key for key in _RISKS if table.get(key)):
        schema.problems.append(RISKY_SETTING.at(schema.path, f"With {key} in {where}, SimpleTuner {_RISKS[key]}."))


def _where(table: Table) -> str:
    return f"the back end {table['id']}"


def _entries(tables: Sequence[Table], values: Table, schema: Schema) -> list[dict[str, Any]]:
    """Those that are on and have a valid `id`, `type` and `dataset_type`."""
    entries = []
    for number, table in enumerate(tables, 1):
        names = {"model_family": values["model_family"], "output_dir": values["output_dir"], "id": table.get("id")}
        entry = {key: command.filled(value, names) for key, value in table.items()}
        kind = str(entry.get("dataset_type") or "image").strip().lower()
        cache_dir = str(table.get("cache_dir_vae") or "")
        entry["names_its_cache"] = bool(cache_dir) and "{" not in cache_dir
        entry["dataset_type"] = "conditioning" if entry.get("conditioning_type") else kind
        if not command.is_on(entry):
            continue
        if not entry.get("id") or isinstance(entry["id"], list | dict) or "\0" in str(entry["id"]):
            schema.refuse(f"Back end {number} needs an `id`, in quotes.")
        elif entry.get("type") not in _TYPES:
            schema.refuse(f"The `type` of {_where(entry)} should be one of {', '.join(_TYPES)}.")
        elif kind not in _DATASET_TYPES:
            schema.refuse(f"The `dataset_type` of {_where(entry)} should be one of {', '.join(_DATASET_TYPES)}.")
        else:
            entries.append(entry)
    ids = Counter(each["id"] for each in entries if each["dataset_type"] not in _STORES)
    for id in (id for id, count in ids.items() if count > 1):
        schema.refuse(f"Several back ends have the id {id}.")
    return entries


def _backends(entries: Sequence[Table], values: Table, schema: Schema, has_main: bool) -> list[dict[str, Any]]:
    stores = [each for each in entries if each["dataset_type"] == "text_embeds"]
    defaults = [each for each in stores if each.get("default")]
    if len(defaults) > 1:
        schema.refuse("Only one text_embeds back end can be the default.")
    stores = stores or [{"id": "text-embeds"}]
    model = models.of(values)
    is_any_model = values["model_family"] == "unknown" and not has_main
    values = {**values, "is_known_model": bool(model) or is_any_model, "has_main": has_main}
    model = model or (models.ANY if is_any_model else models.Model())
    found = []
    for entry in (each for each in entries if each["dataset_type"] not in _STORES):
        if entry["type"] != "local" or entry["dataset_type"] not in _WITH_SOURCES:
            schema.pass_over(f"{entry['dataset_type']} data of the type {entry['type']}", _where(entry))
            continue
        _warn_of_risks(entry, schema, _where(entry))
        with schema.refusing():
            backend = backends.read(entry, values, model, schema, _where(entry))
            wanted = entry.get("text_embeds", entry.get("text_embed_cache", (defaults or stores)[0]["id"]))
            if not (store := next((each for each in stores if each["id"] == wanted), None)):
                raise Invalid(f"There is no text_embeds back end {wanted}, which {_where(entry)} names.")
            backend["text_embeds"] = store["id"]
            # Its other caches lie under the main config's output_dir, and to clean only some would do harm.
            is_apart = entry["names_its_cache"] and not backend["preserve_data_backend_cache"]
            backend["finds_caches"] = has_main or is_apart
            for key in "text_cache_ondemand", "text_cache_disable":
                backend[key] = values[key] or store.get(key)
            if store.get("caption_filter_list"):
                schema.pass_over("caption_filter_list", _where(store))
            for setting in backend["unfollowed"]:
                schema.pass_over(setting, _where(entry))
            found.append(backend)
    taken = [each.get("cache_dir", values["cache_dir_text"]) for each in stores if "type" in each]
    for backend in (each for each in found if backends.has_latents(each)):
        if backend["cache_dir_vae"] in taken:
            schema.refuse(f"The cache_dir_vae of {_where(backend)} is the cache folder of another back end too.")
        taken.append(backend["cache_dir_vae"])
    return found


def _datasets(found: Sequence[dict[str, Any]], entries: Sequence[Table], schema: Schema) -> list[Dataset]:
    """A conditioning back end belongs to each dataset that names it."""
    declared = [each["id"] for each in entries if each["dataset_type"] == "conditioning"]
    unused = {each["id"]: each for each in found if each["dataset_type"] == "conditioning"}
    companions, datasets = dict(unused), []
    for backend in (each for each in found if each["dataset_type"] != "conditioning"):
        named = backend["conditioning_data"] or []
        named = [named] if isinstance(named, str) else named
        for id in (id for id in named if id not in declared):
            schema.refuse(f"There is no conditioning back end {id}, which {_where(backend)} names.")
        if backend["controlnet"] and backend["dataset_type"] == "image" and not (named or backend["conditioning"]):
            schema.refuse(f"With controlnet, {_where(backend)} needs conditioning_data.")
        backend["companions"] = [companions[id] for id in named if id in companions]
        if len(named) > 1:
            schema.pass_over("the choice among several conditioning_data", _where(backend))
            backend["unfollowed"].append("conditioning_data")
        unused = {id: each for id, each in unused.items() if id not in named}
        datasets.append(_dataset(backend))
    for backend in unused.values():
        schema.pass_over("conditioning data that no local dataset names", _where(backend))
    return datasets


def _dataset(backend: Table) -> Dataset:
    rule = backend["rule"]
    policy = Policy(policy=POLICY.name, resolution=str(min(rule.square.width, MAX_BUCKET_SIDE)), step=rule.step)
    control_dir = next((each["dir"] for each in backend["companions"]), None)
    subset = Subset(backend["dir"], None, ".txt", backend["repeats"] + 1, control_dir)
    return Dataset(policy, backend["train_batch_size"], (subset,), None, (Kind.IMAGE, Kind.VIDEO), backend)
