"""Find and parse the files of SimpleTuner, and the folders that they and a command line name. It is quick to import."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import toml

from ..commands import file_at, flags_in
from ..config_file import MARK, ConfigFile, is_text

EXAMPLES = "config/examples/"  # It looks for such a path in its own package first.
_FORMATS = ("json", "toml", "env")
_VARIABLES = {"DATALOADER_CONFIG": "data_backend_config", "MINIMUM_RESOLUTION": "minimum_image_size"} | {
    name: name.lower()
    for name in (
        "MODEL_FAMILY", "MODEL_TYPE", "OPTIMIZER", "OUTPUT_DIR", "RESOLUTION", "RESOLUTION_TYPE", "TRAIN_BATCH_SIZE",
        "GRADIENT_ACCUMULATION_STEPS", "ASPECT_BUCKET_ROUNDING", "CAPTION_DROPOUT_PROBABILITY", "TEXT_CACHE_ONDEMAND",
        "TEXT_CACHE_DISABLE",
    )
}  # fmt: skip
_ENV_MARK = re.compile(r"(?m)^\s*(export +)?(DATALOADER_CONFIG|MODEL_FAMILY) *=")
_MAIN_MARK = re.compile(r"""(?m)(^|["'])(--)?(data_backend_config|model_family)["']?\s*[:=]""")
_LIST_MARK = re.compile(r'(?s)\s*\[.*"(instance_data_dir|dataset_type|type)"\s*:')


def loads(text: str) -> Any:
    """JSON can hold half a character, which no path can."""
    content = json.loads(text)
    os.fsencode(json.dumps(content, ensure_ascii=False))
    return content


def is_a_list(file: ConfigFile) -> bool:
    """Of data back ends. Raises BadConfig for one that can't be parsed."""
    if not (_LIST_MARK.match(file.text) and re.search('"(id|instance_data_dir)"', file.text)):
        return False
    content = file.parse(loads)
    return any(isinstance(each, dict) and each.keys() & {"id", "instance_data_dir"} for each in content)


def is_of_variables(file: ConfigFile) -> bool:
    """Whether it is a config.env."""
    return bool(_ENV_MARK.search(file.text))


def main_options(file: ConfigFile) -> dict[str, Any] | None:
    """Without their dashes, or None if it is no main config. Raises BadConfig for one that can't be parsed."""
    if is_of_variables(file):
        return _options_of_env(file)
    if not _MAIN_MARK.search(file.text):
        return None
    is_json = file.path.endswith(".json") or file.text.lstrip().startswith("{")
    content = file.parse(loads if is_json else toml.loads)
    options = {key.lstrip("-"): value for key, value in content.items()} if isinstance(content, dict) else {}
    return options if options.keys() & {"data_backend_config", "model_family"} else None


def _options_of_env(file: ConfigFile) -> dict[str, Any]:
    """It takes the lines apart without a shell. The file of a named environment adds to the one above it."""
    is_named = Path(file.path).absolute().parent.parent == Path("config").absolute()
    variables = dict(os.environ)
    for each in filter(None, (file_at("config/config.env") if is_named else None, file)):
        variables |= _variables_in(MARK * each.has_mark + each.text)
    options = {key: variables[name] for name, key in _VARIABLES.items() if name in variables}
    words = variables.get("TRAINER_EXTRA_ARGS", "").split()
    for name, value in flags_in(words):
        options[name] = "true" if not value or value.startswith("--") else value
    return options | {word: None for word in words if word.startswith("$")}


def _variables_in(text: str) -> dict[str, str]:
    words: dict[str, list[str]] = {}
    for line in text.split("\n"):
        if match := re.fullmatch(r"(?:export )?\s*(\w+)\s*(\+?)=\s*([\"']?)(.*)\3", line.strip()):
            name, appends, _, value = match.groups()
            words[name] = (words.get(name, []) if appends else []) + value.split()
    return {name: " ".join(value) for name, value in words.items() if value}


def filled(value: Any, names: Mapping[str, Any]) -> Any:
    """With `{env:NAME}` and each `{name}` replaced, if it is a text."""

    def replacement(match: re.Match[str]) -> str:
        if match[1].startswith("env:"):
            return os.environ.get(match[1].removeprefix("env:"), "")
        return str(names.get(match[1], match[0]))

    return re.sub(r"\{([^{}]+)\}", replacement, value) if is_text(value) else value


def list_path(main: ConfigFile, typed: str) -> str:
    homes = (dir for dir in Path(main.path).absolute().parents if dir.name == "examples" and typed.startswith(EXAMPLES))
    return next(filter(os.path.exists, (os.path.join(dir, typed.removeprefix(EXAMPLES)) for dir in homes)), typed)


def main_and_list(file: ConfigFile) -> tuple[ConfigFile | None, ConfigFile | None]:
    """Of the one or two files that the user has given, in either order."""
    return (file.second, file) if is_a_list(file) else (file, file.second)


def is_on(backend: Mapping[str, Any]) -> bool:
    return not (backend.get("disabled") or backend.get("disable"))


def folders_of(file: ConfigFile) -> list[str]:
    main, listed = main_and_list(file)
    options = (main and main_options(main)) or {}
    if main and not listed and is_text(typed := filled(options.get("data_backend_config"), {})):
        listed = file_at(list_path(main, typed))
    content = listed.peek(loads) if listed else None
    backends = [each for each in content if isinstance(each, dict)] if isinstance(content, list) else []
    found = []
    for backend in (each for each in backends if is_on(each) and each.get("type") == "local"):
        names = {key: filled(options[key], {}) for key in ("model_family", "output_dir") if key in options}
        dir = filled(
            backend.get("instance_data_dir", backend.get("instance_data_root")), names | {"id": backend.get("id")}
        )
        found += [dir.strip()] if is_text(dir) and dir.strip() else []
    return found


def folders_in(command: Sequence[str]) -> list[str]:
    file = _config_in(command)
    return folders_of(file) if file else []


def files_in(command: Sequence[str], _scratch: str) -> list[list[str]]:
    """Words after `train` may overrule the file."""
    after = command[command.index("train") + 1 :] if "train" in command else []
    is_overruled = any(not re.match(r"(--)?env\b", word) for word in after if "=" in word or word.startswith("--"))
    return [[file.path]] if (file := _config_in(command)) and not is_overruled else []


def _config_in(command: Sequence[str]) -> ConfigFile | None:
    has_launcher = any(os.path.basename(word) in ("simpletuner", "simpletuner.cli") for word in command)
    is_launched = has_launcher and "train" in command
    is_script = any(re.search(r"(^|[/\\])simpletuner[/\\.]train(\.py)?$", word) for word in command)
    if not (is_launched or is_script):
        return None
    given = dict(word.split("=", 1) for word in command if "=" in word) | dict(flags_in(command))
    paths = [] if "example" in given else _config_paths(given, is_launched)
    return next(filter(None, map(file_at, paths)), None)


def _config_paths(given: Mapping[str, str], is_launched: bool) -> Iterator[str]:
    """In the order in which it tries them. `given` holds the flags, and the variables that `env` would set."""
    variables = {**os.environ, **given}

    def first(*names: str) -> str:
        return next((variables[name] for name in names if variables.get(name)), "")

    environment = first("SIMPLETUNER_ENVIRONMENT", "SIMPLETUNER_ENV", "env", "ENV")
    format = first("SIMPLETUNER_CONFIG_BACKEND", "CONFIG_BACKEND", "CONFIG_TYPE").lower()
    if is_launched and "env" not in given:
        yield from _in("")
    if path := first("CONFIG_PATH"):
        yield from (os.path.join(path, "config.json"), path, os.path.splitext(path)[0] + ".json")
    homes = ["config"] if environment in ("", "default") else [environment, os.path.join("config", environment)]
    yield from (path for home in homes for path in _in(home) if path.endswith(format))


def _in(dir: str) -> list[str]:
    return [os.path.join(dir, f"config.{format}") for format in _FORMATS]
