"""Find the concepts of OneTrainer, and the folders that they and a command line name. It is quick to import."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..commands import file_at, flags_in
from ..config_file import ConfigFile, is_text

DEFAULT_CONCEPTS = "training_concepts/concepts.json"


def is_a_config(content: object) -> bool:
    """A preset is one too."""
    if not isinstance(content, dict):
        return False
    has_model = isinstance(model := content.get("model_type"), str) and model.isupper()
    return has_model or not content.keys().isdisjoint({"concept_file_name", "concepts", "training_method"})


def is_of_concepts(content: object) -> bool:
    return isinstance(content, list) and any(isinstance(each, dict) and "path" in each for each in content)


def folders_of(*contents: Any) -> list[str]:
    """Each is a config or a list of concepts, and overrules those before it."""
    config: dict[str, Any] = {}
    for content in contents:
        config |= content if isinstance(content, dict) else {"concepts": content} if content else {}
    concepts = config.get("concepts")
    if concepts is None and (file := file_at(str(config.get("concept_file_name", DEFAULT_CONCEPTS)))):
        concepts = file.peek(json.loads)
    tables: list[Mapping[str, Any]] = (
        [each for each in concepts if isinstance(each, dict)] if isinstance(concepts, list) else []
    )
    return [each["path"] for each in tables if each.get("enabled", True) and is_text(each.get("path")) and each["path"]]


def contents_of(*files: ConfigFile | None) -> list[Any]:
    return [file.peek(json.loads) for file in files if file]


def folders_in(command: Sequence[str]) -> list[str]:
    flags = dict(flags_in(command))
    contents = contents_of(file_at(flags.get("preset-path")), file_at(flags.get("config-path")))
    values = dict(value.partition("=")[::2] for name, value in flags_in(command) if name == "config-value")
    return folders_of(*contents, values) if any(map(is_a_config, contents)) else []


def files_in(command: Sequence[str], _scratch: str) -> list[list[str]]:
    flags = dict(flags_in(command))
    files = [flags[name] for name in ("preset-path", "config-path") if name in flags]
    return [files] if len(files) == 1 and "config-value" not in flags else []
