"""Parse a job file of ai-toolkit, and find the folders that it and a command line name. It is quick to import."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

from dsindex import limits

from ..commands import file_at, flags_in
from ..config_file import BadConfig, ConfigFile, values_of
from ..list_file import folders_in_list

EXTENSIONS = (".json", ".jsonc", ".yaml", ".yml")
SOURCE_KEYS = ("dataset_path", "folder_path")
CONTROL_KEYS = ("control_path_1", "control_path_2", "control_path_3")
_FOLDER_KEYS = (*SOURCE_KEYS, *CONTROL_KEYS, "control_path", "mask_path", "inpaint_path", "unconditional_path")


def is_a_job(file: ConfigFile) -> bool:
    """It goes by the text, since a file with variables in it may not parse until those are filled in."""
    return all(re.search(rf"""(^|[{{,])\s*["']?{key}["']?\s*:""", file.text, re.MULTILINE) for key in ("job", "config"))


def parse(file: ConfigFile, name: str | None = None) -> Any:
    """With its variables and `[name]` filled in. Raises BadConfig."""

    def value_of(variable: re.Match[str]) -> str:
        if (value := os.environ.get(variable[1])) is None:
            message = f"It has {variable[0]}, and that variable is not set. One in a comment counts too."
            raise BadConfig(file.path, message, "Set it, or remove it.")
        return value

    text = re.sub(r"\$\{([^}]+)\}", value_of, file.text)
    return file.parse(lambda _: _with_name(json.loads(text) if is_json(file) else _yaml(text), name))


def is_json(file: ConfigFile) -> bool:
    return file.path.lower().endswith((".json", ".jsonc"))


def _yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """Like the trainer's, it takes 1e-4 for a number."""

    exponent = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+$")
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", exponent, list("-+0123456789"))
    try:
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"{error.problem} (line {line})") from error


def _with_name(content: Any, name: str | None) -> Any:
    """The trainer replaces it in the JSON of the whole, and so stops at what JSON can't hold, such as a date."""
    pieces, length = [], 0
    for piece in json.JSONEncoder().iterencode(content):
        pieces.append(piece)
        if (length := length + len(piece)) > 4 * limits.CONFIG_BYTES:
            raise ValueError("its aliases make it too long")
    config = content.get("config") if isinstance(content, dict) else None
    own = config.get("name") if isinstance(config, dict) else None
    return json.loads("".join(pieces).replace("[name]", name or (own if isinstance(own, str) else "")))


def folders_of(content: object) -> list[str]:
    named = values_of(_FOLDER_KEYS, content)
    return [dir for path in named for dir in (folders_in_list(path, by_line=False) if os.path.isfile(path) else [path])]


def folders_in(command: Sequence[str]) -> list[str]:
    return [dir for file in _jobs_in(command) for dir in folders_of(parse(file, _name_in(command)))]


def files_in(command: Sequence[str], _scratch: str) -> list[list[str]]:
    """A later job may use what an earlier one makes."""
    return [[file.path] for file in _jobs_in(command)[:1] if not (_name_in(command) and "[name]" in file.text)]


def _jobs_in(command: Sequence[str]) -> list[ConfigFile]:
    """Each word may be a job's path or, after `run.py`, its name in the folder `config` beside that."""
    homes = [os.path.join(os.path.dirname(word), "config") for word in command if os.path.basename(word) == "run.py"]
    paths = [word for word in command if word.endswith(EXTENSIONS)]
    paths += (os.path.join(home, word + ending) for home in homes for word in command for ending in EXTENSIONS)
    return [file for file in map(file_at, paths) if file and is_a_job(file)]


def _name_in(command: Sequence[str]) -> str | None:
    return dict(flags_in(["--name" if word == "-n" else word for word in command])).get("name")
