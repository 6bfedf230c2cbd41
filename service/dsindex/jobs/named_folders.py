"""The dataset folders that a trainer's command line and files name.

It stands before every launch, so it loads no trainer's package. It passes over what it can't read: the trainer has its
own words for that.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import JobError
from .config_file import read_config_file

_FOLDER_FLAGS = ("train_data_dir", "reg_data_dir", "conditioning_data_dir")
_FOLDER_KEYS = (
    "image_dir", "conditioning_data_dir", "image_directory", "video_directory", "cache_directory", "control_directory",
)  # fmt: skip


def in_command(command: Sequence[str]) -> list[str]:
    """As in the trainers, a flag wins over the --config_file, and a dataset file over the flags for folders."""
    flags = list(_flags(command))
    settings: dict[str, str] = {}
    for name, value in flags:
        if name == "config_file":  # Accelerate's own, in YAML, has the same flag.
            settings |= dict(_texts(_read(value if value.endswith(".toml") else f"{value}.toml")))
    settings |= dict(flags)
    if settings.get("dataset_config"):
        return folders_in(_read(settings["dataset_config"]))
    return [settings[name] for name in _FOLDER_FLAGS if settings.get(name)]


def folders_in(dataset_file: Any) -> list[str]:
    return [value for key, value in _texts(dataset_file) if key in _FOLDER_KEYS and value]


def _flags(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(command, [*command[1:], ""], strict=True):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            yield name, value if equals else following


def _read(path: "str | os.PathLike[str]") -> Any:
    with suppress(JobError):
        if os.path.isfile(path):  # What is read from a pipe would be lost to the trainer.
            return read_config_file(Path(path), [])
    return {}


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each key that holds a text, at any depth."""
    if isinstance(value, str) and "\0" not in value:
        yield key, value
    elif isinstance(value, dict | list):
        for inner_key, inner in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _texts(inner, inner_key)
