"""Read a trainer's file as the trainer does, and say where it is at fault."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from dsindex import limits
from dsindex.catalogue import BAD_DATASET_FILE, BYTE_ORDER_MARK, Problem
from dsindex.errors import TooLarge
from dsindex.formats.capped import read_all
from dsindex_client import DsindexError

MARK = "\ufeff"


class BadConfig(DsindexError):
    """The trainer can't read its file either."""

    def __init__(self, path: str, message: str, remedy: str = "") -> None:
        self.problem = BAD_DATASET_FILE.at(path, message, remedy)
        super().__init__(f"Can't use {path}: {message} {self.problem.remedy}")


def marked(path: str) -> Problem:
    return BYTE_ORDER_MARK.at(path, "It starts with a byte order mark, which stops the trainer at line 1.")


class ConfigFile:
    """Its `text` is without the byte order mark, if it `has_mark`. Raises BadConfig.

    A `second` is a file of datasets that the user has given too. It takes the place of the one that this file names.
    """

    def __init__(self, path: str, second: "ConfigFile | None" = None) -> None:
        try:
            with open(path, "rb") as file:
                text = io.TextIOWrapper(io.BytesIO(read_all(file, limits.CONFIG_BYTES)), "utf-8").read()
        except TooLarge as error:
            raise DsindexError(f"Can't use {path}: {error}. Give the trainer's TOML, JSON or YAML file.") from error
        except OSError as error:
            raise BadConfig(path, f"It can't be read: {error.strerror}.", "Correct the path.") from error
        except UnicodeDecodeError as error:
            raise BadConfig(path, f"It is not UTF-8 (byte {error.start}).", "Save it as UTF-8.") from error
        self.path, self.text, self.has_mark = path, text.removeprefix(MARK), text.startswith(MARK)
        self.second = second

    @property
    def problems(self) -> list[Problem]:
        """For a trainer that reads it as JSON or TOML."""
        return [marked(self.path)] * self.has_mark

    def peek(self, loads: Callable[[str], Any]) -> Any:
        """As `parse`, but None if it is not of that format."""
        with suppress(BadConfig):
            return self.parse(loads)
        return None

    def parse(self, loads: Callable[[str], Any]) -> Any:
        """With the library that the trainer uses."""
        try:
            return loads(self.text)
        except Exception as error:  # Parsers let all sorts out.
            cause = re.sub(r" column \d+ char \d+", "", str(error))[:200]
            line = self._faulty_line(cause, is_json=isinstance(error, json.JSONDecodeError))
            raise BadConfig(self.path, f"It can't be parsed: {cause}.{line}") from error

    def _faulty_line(self, message: str, is_json: bool) -> str:
        """The line that a parser's message points at, with invisible characters shown."""
        if not (number := re.search(r"line (\d+)", message)):
            return ""
        line = "".join(self.text.split("\n")[int(number[1]) - 1 : int(number[1])]).strip(" \t")[:100]
        shown = "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in line)
        otherwise = "with each \\ doubled" if is_json else "in 'single quotes'"
        hint = f" Write Windows paths with / or {otherwise}." if "\\" in line else ""
        return f"{hint} That line is: {shown}"


def is_text(value: object) -> bool:
    """No path can hold a NUL."""
    return isinstance(value, str) and "\0" not in value


def values_of(keys: Collection[str], content: object) -> list[str]:
    """The texts under these keys, at any depth."""
    return [value for key, value in texts_in(content) if key in keys and value]


def texts_in(content: object, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(content, str) and "\0" not in content:
        yield key, content
    elif isinstance(content, dict | list):
        for inner_key, inner in content.items() if isinstance(content, dict) else ((key, item) for item in content):
            yield from texts_in(inner, inner_key)
