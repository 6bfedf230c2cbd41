"""Judge the keys and values of a trainer's file as strictly as the trainer does, and go on with the valid ones."""

import difflib
import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from dsindex.catalogue import BAD_SETTING, NOT_CHECKED, UNUSED_SETTING, Problem, ProblemKind, ProblemScope
from dsindex.errors import Invalid

from .base import Table
from .config_file import is_text

_ALIKE = 0.75
_IF_NEWER = "Remove it. If your trainer is newer and knows it, give its version with --trainer-version."
_UNKNOWN_KEY = ProblemKind("unknown_key", "error", _IF_NEWER, ProblemScope.CONFIG, is_read_past=True)


class Value(NamedTuple):
    example: str
    fits: Callable[[Any], bool]


def _is_list(value: Any, kind: type, length: int | None = None) -> bool:
    return isinstance(value, list) and length in (None, len(value)) and all(isinstance(each, kind) for each in value)


FLAG = Value("true or false", lambda value: isinstance(value, bool))
TEXT = Value("text in quotes", is_text)
WHOLE = Value("a whole number such as 4", lambda value: isinstance(value, int))
WHOLES = Value("a list of whole numbers such as [1, 25]", lambda value: _is_list(value, int))
NUMBER = Value("a number such as 0.1", lambda value: isinstance(value, int | float) and abs(value) < math.inf)
DECIMAL = Value("a number with a decimal point, such as 1.0", lambda value: isinstance(value, float))
DECIMALS = Value("two numbers with decimal points, such as [1.0, 3.0]", lambda value: _is_list(value, float, 2))
SIDES = Value("1024 or [1024, 768]", lambda value: isinstance(value, int) or _is_list(value, int, 2))
TABLE = Value("a table, headed with single brackets", lambda value: isinstance(value, dict))
TABLES = Value("tables headed with double brackets", lambda value: _is_list(value, dict))
ANYTHING = Value("anything", lambda _: True)
COUNT = Value("a whole number from 1 up", lambda value: isinstance(value, int) and value > 0)


def or_null(value: Value) -> Value:
    return Value(value.example, lambda each: each is None or value.fits(each))


def list_of(value: Value) -> Value:
    return Value(f"a list, each {value.example}", lambda each: isinstance(each, list) and all(map(value.fits, each)))


def one_or_several(value: Value) -> Value:
    return Value(f"{value.example}, or a list of those", lambda each: value.fits(each) or list_of(value).fits(each))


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

    def valid(self, table: Table, allowed: Mapping[str, Value], where: str) -> dict[str, Any]:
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

    def lenient(
        self, table: Table, modelled: Mapping[str, Value], others: Collection[str], where: str
    ) -> dict[str, Any]:
        """As `valid`, for a trainer that ignores what it doesn't know. `others` are its keys that have no bearing."""
        for key in (str(key) for key in table if key not in modelled and key not in others):
            if alike := difflib.get_close_matches(key.lower(), [*modelled, *others], n=1, cutoff=_ALIKE):
                self.warn_unused(f"The trainer ignores `{key}` in {where}. Did you mean `{alike[0]}`?", "")
        return self.valid({key: value for key, value in table.items() if key in modelled}, modelled, where)

    def pass_over(self, setting: str, where: str) -> None:
        """It may decide whether the trainer stops, or what it trains on, and dsindex doesn't follow it."""
        message = f"dsindex doesn't follow {setting} in {where}."
        self.problems.append(NOT_CHECKED.at(self.path, message, "Watch the trainer's own messages about it."))

    def refuse(self, message: str) -> None:
        self.problems.append(BAD_SETTING.at(self.path, message))

    def warn_unused(self, message: str, remedy: str) -> None:
        self.problems.append(UNUSED_SETTING.at(self.path, message, remedy))

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            self.refuse(str(error))

    def _not_taken(self, key: str, allowed: Collection[str], where: str) -> Problem:
        if self.is_newer:
            message = f"dsindex doesn't know `{key}` in {where}, and goes on as if it were not there."
            return NOT_CHECKED.at(self.path, message, "See what it does in the trainer's manual.")
        if key in self.known:
            message = f"The trainer doesn't take `{key}` in {where}."
            return BAD_SETTING.at(self.path, message, "Move or remove it.")
        message = f"The trainer doesn't know `{key}` in {where}."
        alike = difflib.get_close_matches(key.lower(), allowed, n=1, cutoff=_ALIKE)
        if alike:
            return BAD_SETTING.at(self.path, f"{message} Did you mean `{alike[0]}`?", "Correct it.")
        return _UNKNOWN_KEY.at(self.path, message)
