"""Parse a trainer's TOML or JSON file, and say where it is at fault."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from . import JobError


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        config = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except OSError as error:
        raise JobError(f"Can't use {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise JobError(f"Can't use {path}: it is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error
    except ValueError as error:
        raise JobError(f"Can't use {path}: {error}.{_faulty_line(text, str(error))}") from error
    if not isinstance(config, dict):
        raise JobError(f"Can't use {path}: it is not a table with `datasets` in it.")
    return config


def _faulty_line(text: str, message: str) -> str:
    """The line that a parser's message points at, with invisible characters shown."""
    if not (number := re.search(r"line (\d+)", message)):
        return ""
    line = text.split("\n")[int(number[1]) - 1].strip(" \t")[:100]
    shown = "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in line)
    hint = " Write Windows paths with / or in 'single quotes'." if "\\" in line else ""
    return f"{hint} That line is: {shown}"
