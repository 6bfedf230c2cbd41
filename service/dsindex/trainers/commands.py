"""The dataset folders that a trainer's command line names.

This stands before every launch, so of each trainer's package it loads `command.py` alone.
"""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from . import PACKAGES


def folders_in(command: Sequence[str]) -> list[str]:
    modules = filter(find_spec, (f"{__package__}.{package}.command" for package in PACKAGES))
    return list(dict.fromkeys(dir for module in modules for dir in import_module(module).folders_in(command)))
