"""Find the folders that diffusion-pipe's files and command line name. It is quick to import."""

from collections.abc import Mapping, Sequence
from typing import Any

import toml

from ..commands import file_at, flags_in
from ..config_file import ConfigFile, values_of

_FOLDER_KEYS = ("path", "mask_path", "control_path")


def is_main(content: object) -> bool:
    return isinstance(content, dict) and isinstance(content.get("dataset"), str)


def is_of_a_dataset(content: object) -> bool:
    return isinstance(content, dict) and not content.keys().isdisjoint({"directory", "resolutions", "size_buckets"})


def eval_paths(main: Mapping[str, Any]) -> list[object]:
    entries = main.get("eval_datasets", [])
    return (
        [each.get("config") if isinstance(each, dict) else each for each in entries]
        if isinstance(entries, list)
        else [None]
    )


def folders_of(file: ConfigFile) -> list[str]:
    content = file.peek(toml.loads)
    if is_main(content):
        named = [file.second or file_at(content["dataset"]), *(file_at(str(path)) for path in eval_paths(content))]
        content = [each.peek(toml.loads) for each in named if each]
    elif not is_of_a_dataset(content):
        return []
    return values_of(_FOLDER_KEYS, content)


def folders_in(command: Sequence[str]) -> list[str]:
    file = file_at(dict(flags_in(command)).get("config"))
    return folders_of(file) if file else []


def files_in(command: Sequence[str], _scratch: str) -> list[list[str]]:
    """With its caches made anew, their faults don't matter."""
    flags = dict(flags_in(command))
    return [] if "regenerate_cache" in flags else [[flags["config"]]]
