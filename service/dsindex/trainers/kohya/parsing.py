"""Parse their files, and find the folders that those and a command line name. It is quick to import."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import toml

from dsindex_client import DsindexError

from ..config_file import BadConfig, ConfigFile


def parse(file: ConfigFile) -> dict[str, Any]:
    table = file.parse(json.loads if file.path.lower().endswith(".json") else toml.loads)
    if not isinstance(table, dict):
        raise BadConfig(file.path, "It is not a table with `datasets` in it.")
    return table


def folders_in_command(command: Sequence[str], keys: Collection[str], flags: Sequence[str] = ()) -> list[str]:
    """Those of the dataset file's `keys`, or with none, of these `flags`. A flag wins over the --config_file."""
    typed = list(_flags(command))
    settings: dict[str, str] = {}
    for name, value in typed:
        if name == "config_file":  # Accelerate's own, in YAML, has the same flag.
            settings |= dict(_texts(_read(value if value.endswith(".toml") else f"{value}.toml")))
    settings |= dict(typed)
    if settings.get("dataset_config"):
        return values_of(keys, _read(settings["dataset_config"]))
    return [settings[name] for name in flags if settings.get(name)]


def values_of(keys: Collection[str], table: object) -> list[str]:
    """At any depth."""
    return [value for key, value in _texts(table) if key in keys and value]


def _flags(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(command, [*command[1:], ""], strict=True):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            yield name, value if equals else following


def _read(path: str) -> object:
    with suppress(DsindexError):  # The trainer has its own words for that.
        if os.path.isfile(path):  # What is read from a pipe would be lost to the trainer.
            return parse(ConfigFile(path))
    return {}


def _texts(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and "\0" not in value:
        yield key, value
    elif isinstance(value, dict | list):
        for inner_key, inner in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _texts(inner, inner_key)
