"""Judge a dataset file's keys and values as strictly as the trainers do, and go on with those that are sound."""

import difflib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from dsindex.errors import Invalid
from dsindex.model import Problem

# A table of a dataset file, as its user wrote it.
Table = Mapping[str, Any]
BAD_SETTING = "bad_setting"


class Value(NamedTuple):
    example: str
    fits: Callable[[Any], bool]


def _is_list(value: Any, kind: type, length: int | None = None) -> bool:
    return isinstance(value, list) and length in (None, len(value)) and all(isinstance(each, kind) for each in value)


FLAG = Value("true or false", lambda value: isinstance(value, bool))
TEXT = Value("text in quotes", lambda value: isinstance(value, str) and "\0" not in value)
WHOLE = Value("a whole number such as 4", lambda value: isinstance(value, int))
WHOLES = Value("a list of whole numbers such as [1, 25]", lambda value: _is_list(value, int))
NUMBER = Value("a number such as 0.1", lambda value: isinstance(value, int | float))
DECIMAL = Value("a number with a decimal point, such as 1.0", lambda value: isinstance(value, float))
DECIMALS = Value("two numbers with decimal points, such as [1.0, 3.0]", lambda value: _is_list(value, float, 2))
SIDES = Value("1024 or [1024, 768]", lambda value: isinstance(value, int) or _is_list(value, int, 2))
TABLE = Value("a table, headed with single brackets", lambda value: isinstance(value, dict))
TABLES = Value("tables headed with double brackets", lambda value: _is_list(value, dict))


def keys(value: Value, names: str) -> dict[str, Value]:
    return dict.fromkeys(names.split(), value)


@dataclass
class Schema:
    """`known` holds the keys that belong somewhere. If the trainer `is_newer` than we know, it may take others."""

    path: str
    problems: list[Problem]
    known: Collection[str] = ()
    is_newer: bool = False
    version: tuple[int, ...] | None = None

    def sound(self, table: Table, allowed: Mapping[str, Value], where: str) -> dict[str, Any]:
        """The table without its faulty keys."""
        kept = {}
        for key, value in table.items():
            if key not in allowed:
                self.problems.append(self._not_taken(key, allowed, where))
            elif allowed[key].fits(value):
                kept[key] = value
            else:
                typed = json.dumps(value, ensure_ascii=False, default=str)[:60]
                self.refuse(f"{key} = {typed} in {where} should be {allowed[key].example}.")
        return kept

    def refuse(self, message: str) -> None:
        self.problems.append(Problem.error(self.path, BAD_SETTING, message, "Change it in the file."))

    def doubt(self, message: str, remedy: str) -> None:
        self.problems.append(Problem.warning(self.path, "unused_setting", message, remedy))

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            self.refuse(str(error))

    def _not_taken(self, key: str, allowed: Collection[str], where: str) -> Problem:
        if self.is_newer:
            message = f"dsindex doesn't know `{key}` in {where}, and goes on as if it were not there."
            return Problem.warning(self.path, "not_checked", message, "See what it does in the trainer's manual.")
        if key in self.known:
            message = f"The trainer doesn't take `{key}` in {where}."
            return Problem.error(self.path, BAD_SETTING, message, "Move or remove it.")
        message = f"The trainer doesn't know `{key}` in {where}."
        alike = difflib.get_close_matches(key.lower(), allowed, n=1, cutoff=0.75)
        if alike:
            return Problem.error(self.path, BAD_SETTING, f"{message} Did you mean `{alike[0]}`?", "Correct it.")
        remedy = "Remove it. If your trainer is newer and knows it, give its version with --trainer-version."
        return Problem.error(self.path, "unknown_key", message, remedy)
