"""Parse a trainer's TOML or JSON file as the trainer does, and say where it is at fault."""

import io
import json
import re
from pathlib import Path
from typing import Any

import toml

from dsindex import limits
from dsindex.errors import TooLarge
from dsindex.formats.capped import read_all
from dsindex.model import Problem

from . import JobError

MARK = "\ufeff"


class BadConfig(JobError):
    def __init__(self, path: Path, message: str, remedy: str = "Correct the file.") -> None:
        super().__init__(f"Can't use {path}: {message} {remedy}")
        self.problem = Problem.error(str(path), "bad_dataset_file", message, remedy)


def marked(path: str) -> Problem:
    message = "It starts with a byte order mark, which stops the trainer at line 1."
    return Problem.error(path, "byte_order_mark", message, "Save it as UTF-8 without BOM.")


def read_config_file(path: Path, problems: list[Problem]) -> dict[str, Any]:
    """`problems` gets what stops the trainer, but doesn't keep us from reading on."""
    try:
        with path.open("rb") as file:
            text = io.TextIOWrapper(io.BytesIO(read_all(file, limits.CONFIG_BYTES)), "utf-8").read()
    except TooLarge as error:
        raise JobError(f"Can't use {path}: {error}. Give the trainer's TOML or JSON file.") from error
    except OSError as error:
        raise BadConfig(path, f"It can't be read: {error.strerror}.", "Correct the path.") from error
    except UnicodeDecodeError as error:
        raise BadConfig(path, f"It is not UTF-8 (byte {error.start}).", "Save it as UTF-8.") from error
    if text.startswith(MARK):
        problems.append(marked(str(path)))
        text = text.removeprefix(MARK)
    try:
        config = json.loads(text) if path.suffix.lower() == ".json" else toml.loads(text)
    except Exception as error:  # The TOML parser lets all sorts out.
        cause = re.sub(r" column \d+ char \d+", "", str(error))[:200]
        raise BadConfig(path, f"It can't be parsed: {cause}.{_faulty_line(text, cause)}") from error
    if not isinstance(config, dict):
        raise BadConfig(path, "It is not a table with `datasets` in it.")
    return config


def flags_in(config: dict[str, Any]) -> dict[str, Any]:
    """The flags in a trainer's --config_file, whose tables are mere headings."""
    tables = (value if isinstance(value, dict) else {key: value} for key, value in config.items())
    return {key: value for table in tables for key, value in table.items()}


def _faulty_line(text: str, message: str) -> str:
    """The line that a parser's message points at, with invisible characters shown."""
    if not (number := re.search(r"line (\d+)", message)):
        return ""
    line = "".join(text.split("\n")[int(number[1]) - 1 : int(number[1])]).strip(" \t")[:100]
    shown = "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in line)
    hint = " Write Windows paths with / or in 'single quotes'." if "\\" in line else ""
    return f"{hint} That line is: {shown}"
