"""While a known trainer builds its datasets, list each folder once.

They glob a folder for each extension, and for each image. The listing is the drive's own, and made during that call.
"""

import fnmatch
import functools
import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ..calls.stand_in import wrap

OnMatch = Callable[[str, Sequence[str]], None]  # a folder, and the names in it that a pattern has found


class Listings:
    def __init__(self, on_match: OnMatch | None = None) -> None:
        self.on_match = on_match
        self._names: dict[str, dict[str, None]] = {}

    def names(self, dir: str) -> dict[str, None]:
        if (key := dir.rstrip(os.sep)) not in self._names:
            self._names[key] = dict.fromkeys(os.listdir(dir))
        return self._names[key]


_current: ContextVar[Listings | None] = ContextVar("dsindex listings", default=None)


@contextmanager
def listings(on_match: OnMatch | None = None) -> Iterator[Listings]:
    token = _current.set(made := Listings(on_match))
    try:
        yield made
    finally:
        _current.reset(token)


@functools.cache
def install() -> None:
    wrap(glob, "glob", _glob)


def _glob(original: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    current = _current.get()
    if current is None or options or len(args) != 1 or not isinstance(args[0], str):
        return original(*args, **options)
    escaped_dir, pattern = os.path.split(args[0])
    if not (glob.has_magic(pattern) and (dir := _unescape(escaped_dir))):
        return original(*args)
    try:
        names = current.names(dir)
    except OSError:
        return original(*args)
    matches = [name for name in fnmatch.filter(names, pattern) if pattern[0] == "." or name[0] != "."]
    if current.on_match:
        current.on_match(dir, matches)
    return [os.path.join(dir, name) for name in matches]


def _unescape(dir: str) -> str | None:
    """Undo `glob.escape`, spelling the result as glob would. None if there is a real wildcard."""
    head, tail = os.path.split(dir)
    if not glob.has_magic(dir) or head == dir:
        return dir
    name, parent = re.sub(r"\[([*?[])]", r"\1", tail), _unescape(head)
    return os.path.join(parent, name) if parent is not None and glob.escape(name) == tail else None
