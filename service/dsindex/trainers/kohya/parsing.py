"""Parse their files, and find the folders that those and a command line name. It is quick to import."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any

import toml

from ..commands import file_at, flags_in
from ..config_file import BadConfig, ConfigFile, texts_in, values_of


def loads_for(file: ConfigFile) -> Callable[[str], Any]:
    return json.loads if file.path.lower().endswith(".json") else toml.loads


def parse(file: ConfigFile) -> dict[str, Any]:
    table = file.parse(loads_for(file))
    if not isinstance(table, dict):
        raise BadConfig(file.path, "It is not a table with `datasets` in it.")
    return table


def folders_in_command(command: Sequence[str], keys: Collection[str], flags: Sequence[str] = ()) -> list[str]:
    """Those of the dataset file's `keys`, or with none, of these `flags`. A flag wins over the --config_file."""
    typed = list(flags_in(command))
    settings: dict[str, str] = {}
    for name, value in typed:
        if name == "config_file":  # Accelerate's own, in YAML, has the same flag.
            settings |= dict(texts_in(_read(value if value.endswith(".toml") else f"{value}.toml")))
    settings |= dict(typed)
    if settings.get("dataset_config"):
        return values_of(keys, _read(settings["dataset_config"]))
    return [settings[name] for name in flags if settings.get(name)]


def _read(path: str) -> object:
    file = file_at(path)
    return file and file.peek(loads_for(file))
