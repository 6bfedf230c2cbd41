"""Listings from the index, in name order, for the calls that sd-scripts and musubi-tuner list with.

Outside a set-up, the stand-ins pass everything on.
"""

import fnmatch
import functools
import glob
import os
import pathlib
import re
from collections.abc import Callable
from typing import Any

from ..calls.stand_in import wrap
from ..layer import Layer, as_text, from_top
from ..set_up import SetUp


@functools.cache
def install(layer: Layer) -> None:
    def in_set_up(answer: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(original: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
            view = layer.view.get()
            if isinstance(view, SetUp) and len(args) == 1 and not options and as_text(args[0]):
                return layer.within(None, answer, layer, view, functools.partial(original, *args), *args)
            return original(*args, **options)

        return wrapper

    wrap(glob, "glob", in_set_up(_glob))
    wrap(pathlib.Path, "iterdir", in_set_up(_iterdir))
    wrap(pathlib.Path, "is_dir", in_set_up(_is_dir))
    wrap(os.path, "isdir", in_set_up(_is_dir))


def _glob(layer: Layer, view: SetUp, real: Callable[[], list[str]], pattern: str) -> list[str]:
    def from_drive() -> list[str]:
        return sorted(real())  # so that all ranks agree

    escaped_dir, name = os.path.split(pattern)
    dir = unescape(escaped_dir)
    top = None if dir is None else from_top(dir)
    if dir is None or top is None:
        return from_drive()
    if not glob.has_magic(name):
        path = os.path.join(dir, name) if dir != escaped_dir else pattern
        if not (place := layer.within(view, layer.locate, path) if view.has_folder(top) else None):
            return from_drive()
        return layer.ask(place, "stat", lambda facts: [] if facts.type == "absent" else [path], from_drive)
    if (names := view.names(top)) is None:
        layer.tally.add("drive", "listing")
        return from_drive()
    matches = [match for match in fnmatch.filter(names, name) if name[0] == "." or match[0] != "."]
    view.use_caches(top, matches)
    prefix = os.path.join(dir, "")
    return layer.answered(pattern, "listing", [prefix + match for match in matches], from_drive, set)


def _iterdir(layer: Layer, view: SetUp, real: Callable[[], Any], path: pathlib.Path) -> Any:
    def from_drive() -> list[pathlib.Path]:
        return sorted(real(), key=str)

    if (names := view.names(from_top(str(path)) or str(path))) is None:
        layer.tally.add("drive", "listing")
        return iter(from_drive())
    return iter(layer.answered(str(path), "listing", [path / name for name in names], from_drive, set))


def _is_dir(layer: Layer, view: SetUp, real: Callable[[], bool], path: Any) -> bool:
    """A name in a folder that is known already is answered as any other. Otherwise it is fetched as a folder."""
    top = from_top(os.fspath(path))
    if top and not view.knows(os.path.dirname(top)) and view.has_folder(top):
        return layer.answered(top, "stat", True, real, bool)
    return layer.within(view, real)


def unescape(dir: str) -> str | None:
    """Undo `glob.escape`, spelling the result as glob would. None if there is a real wildcard."""
    head, tail = os.path.split(dir)
    if not glob.has_magic(dir) or head == dir:
        return dir
    name, parent = re.sub(r"\[([*?[])]", r"\1", tail), unescape(head)
    return os.path.join(parent, name) if parent is not None and glob.escape(name) == tail else None
