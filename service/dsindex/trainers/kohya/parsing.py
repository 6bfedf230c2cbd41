"""Parse their files, and find the folders that those and a command line name. It is quick to import."""

import json
import os
import re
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


def files_in_command(command: Sequence[str], scratch: str) -> list[list[str]]:
    """A --config_file stands for a command line, so the whole is written as one. A script for caching is no run."""
    if any(re.search(r"cache_\w+(\.py)?$", word) for word in command if word.endswith(".py") or "_tuner." in word):
        return []
    settings: dict[str, object] = {}
    script_at = next((at for at, word in enumerate(command) if word.endswith(".py")), 0)
    flags = {name: _typed(name, value) for name, value in flags_in(command[script_at:])}
    is_kohyas = os.path.isdir(os.path.join(os.path.dirname(command[script_at]), "library"))
    if not (is_kohyas or flags.keys() & {"config_file", "dataset_config"}):  # Others have a --train_data_dir too.
        return []
    if main := flags.pop("config_file", None):
        content = _read(path := f"{main}".removesuffix(".toml") + ".toml")
        if not flags:
            return [[path]]
        for key, section in content.items() if isinstance(content, dict) else ():
            settings |= section if isinstance(section, dict) else {key: section}
    with open(path := f"{scratch}.toml", "w", encoding="utf-8") as file:
        toml.dump(settings | flags, file)
    return [[path]]


def _typed(name: str, value: str) -> object:
    """As argparse would have it."""
    if not value or value.startswith("--"):
        return True
    is_number = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value) and not name.endswith(("_dir", "resolution", "_name"))
    return (float if "." in value else int)(value) if is_number else value


def _read(path: str) -> object:
    file = file_at(path)
    return file and file.peek(loads_for(file))
