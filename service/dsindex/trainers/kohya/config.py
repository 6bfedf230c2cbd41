"""From what a user gives either trainer to its tables: a dataset file, or a --config_file that leads to one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from dsindex.catalogue import BAD_DATASET_FILE, Problem

from ..base import Config, Dataset, RunOptions, Table
from ..config_file import BadConfig, ConfigFile
from ..schema import TABLE, TABLES, TEXT, Schema
from . import bucket_keys, saved_gui
from .parsing import loads_for, parse

_TOP_LEVEL = {"general": TABLE, "datasets": TABLES}
_PATH_FLAGS = ("dataset_config", "train_data_dir", "reg_data_dir", "in_json", "conditioning_data_dir")
_SOURCE_KEYS = frozenset({"image_directory", "image_jsonl_file", "video_directory", "video_jsonl_file"})
# Each trainer adds its own. A key of the other's is misplaced, and is none that a newer version may know.
KNOWN_KEYS = set(_TOP_LEVEL)
REMEDIES = {
    "tiny_image": "Find a larger copy, move it away, or turn upscaling off.",
    "transparency": "Put it on a background, or set alpha_mask. --deep tells which are opaque anyway.",
}


class Dialect(NamedTuple):
    """What differs between the two trainers' files."""

    version: tuple[int, ...]  # the latest that is known
    # From the flags in a --config_file to the keys that they stand for.
    from_flags: Callable[[Table, Schema], Table]
    # From the datasets' tables, the general one, and the keys that flags stand for.
    read: Callable[[list[Table], Table, Table, Schema], list[Dataset]]


@dataclass(frozen=True)
class Given:
    """`content` is the dataset file's, if there is one. `flags` are from `flags_file`, if there is one."""

    path: str
    content: Table = field(default_factory=dict)
    flags: Table = field(default_factory=dict)
    flags_file: str | None = None
    problems: tuple[Problem, ...] = ()

    @property
    def tables(self) -> list[Table]:
        return tables_in(self.content, "datasets")

    @property
    def subsets_over_sources(self) -> int:
        """Above 0 if more of its datasets have subsets than have a folder or list of their own."""
        has_sources = [not _SOURCE_KEYS.isdisjoint(table) for table in self.tables]
        return sum("subsets" in table for table in self.tables) - sum(has_sources) if self.content else 1

    def read(self, dialect: Dialect, options: RunOptions, tables: list[Table]) -> Config:
        problems = list(self.problems)
        is_newer = (options.version or ())[: len(dialect.version)] > dialect.version
        schema = Schema(self.path, problems, KNOWN_KEYS, is_newer, options.version)
        general = schema.valid(self.content, _TOP_LEVEL, "the top level").get("general", {})
        flags = dialect.from_flags(self.flags, Schema(self.flags_file, problems)) if self.flags_file else {}
        inherited = {**flags, **bucket_keys.of_options(options)}
        datasets = dialect.read(tables, general, inherited, schema) if tables or self.content else []
        return Config(self.path, datasets, problems)


def tables_in(table: Table, key: str) -> list[Table]:
    return list(table[key]) if TABLES.fits(table.get(key)) else []


def is_theirs(file: ConfigFile) -> bool:
    """A slip of `datasets` counts too, so that the message can name it."""
    content = file.peek(loads_for(file))
    if not isinstance(content, dict):
        return False
    has_tables = any(isinstance(content.get(key), list | dict) for key in (*_TOP_LEVEL, "dataset", "Datasets"))
    is_for_flags = file.second and _is_dataset_file(file.second)
    has_paths = not _flags_in(content).keys().isdisjoint(_PATH_FLAGS)
    return bool(has_tables or is_for_flags or has_paths or saved_gui.is_one(content))


def _is_dataset_file(file: ConfigFile) -> bool:
    return isinstance(content := file.peek(loads_for(file)), dict) and "datasets" in content


def _flags_in(content: Table) -> dict[str, Any]:
    """The tables are mere headings."""
    tables = (value if isinstance(value, dict) else {key: value} for key, value in content.items())
    return {key: value for table in tables for key, value in table.items()}


@lru_cache(maxsize=1)
def load(file: ConfigFile) -> Given:
    """Raises BadConfig."""
    content, problems = parse(file), file.problems
    flags = saved_gui.flags_in(content) if saved_gui.is_one(content) else _flags_in(content)
    if "datasets" in content and file.second:
        raise BadConfig(file.path, "It is a dataset file, and no --config_file.", "Give one dataset file at a time.")
    if "datasets" in content or not (file.second or any(flags.get(key) for key in _PATH_FLAGS)):
        return _of_dataset_file(file, content, {}, None, problems)
    paths = {key: flags.pop(key) for key in _PATH_FLAGS if key in flags}
    flags |= Schema(file.path, problems).valid(paths, dict.fromkeys(paths, TEXT), "the file")
    if not (file.second or flags.get("dataset_config")):
        return Given(file.path, {}, flags, file.path, tuple(problems))
    named = file.second or ConfigFile(flags["dataset_config"])
    return _of_dataset_file(named, parse(named), flags, file.path, problems + named.problems)


def _of_dataset_file(
    file: ConfigFile, content: Table, flags: Table, flags_file: str | None, problems: list[Problem]
) -> Given:
    if not content.get("datasets"):
        hint = " Did you mean `datasets`?" if {"dataset", "Datasets"} & content.keys() else ""
        message = f"There is no [[datasets]] table, and no dataset_config or train_data_dir.{hint}"
        raise BadConfig(file.path, message, "Give the trainer's --dataset_config file, or its --config_file.")
    if not file.path.lower().endswith((".toml", ".json")):
        message = "The trainer reads only files whose names end in .toml or .json."
        problems.append(BAD_DATASET_FILE.at(file.path, message, "Rename it."))
    return Given(file.path, content, flags, flags_file, tuple(problems))
