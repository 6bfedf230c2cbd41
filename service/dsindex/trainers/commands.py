"""The dataset folders and files that a trainer's command line names.

This stands before every launch, so of each trainer's package it loads `command.py` alone.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from dsindex_client import DsindexError

from . import PACKAGES
from .config_file import ConfigFile


def folders_in(command: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(dir for _, dirs in _trainers_of(command) for dir in dirs))


def files_in(command: Sequence[str], scratch: str) -> list[list[str]]:
    """For each run that it starts, the one or two files by which `check` can judge that.

    Where flags add to the files, both may be written to `scratch` plus an extension. Otherwise the run is left out.
    """
    return [files for module, _ in _trainers_of(command) for files in module.files_in(command, scratch)]


def _trainers_of(command: Sequence[str]) -> Iterator[tuple[ModuleType, list[str]]]:
    for name in filter(find_spec, (f"{__package__}.{package}.command" for package in PACKAGES)):
        with suppress(DsindexError):  # The trainer has its own words for a faulty file.
            if dirs := (module := import_module(name)).folders_in(command):
                yield module, dirs


def flags_in(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each `--name value` and `--name=value`."""
    for word, following in zip(command, [*command[1:], ""], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            yield name, value if equals else following


def file_at(path: str | None) -> ConfigFile | None:
    """None unless it is a regular file of text. What is read from a pipe would be lost to the trainer."""
    with suppress(DsindexError):
        if path and os.path.isfile(path):
            return ConfigFile(path)
    return None
