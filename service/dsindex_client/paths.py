"""Translate paths between this host and the daemon's, which may run another operating system."""

import os
import re
from collections.abc import Container, Iterable, Mapping
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from .errors import BadRequest

MAP_VARIABLE = "DSINDEX_MAP"
_WINDOWS = re.compile(r"[A-Za-z]:([\\/]|$)|\\\\")


def _pure(path: str) -> PurePath:
    if _WINDOWS.match(path):
        return PureWindowsPath(path + "\\" if path.endswith(":") else path)
    return PurePosixPath(path)


def join(folder: str) -> str:
    """`folder` with the one trailing separator that makes it a prefix for names."""
    separator = "\\" if _WINDOWS.match(folder) else "/"
    return folder.rstrip(separator) + separator


def nearest(path: str, folders: Container[str]) -> str | None:
    """The one of `folders` that is the path, or else lies closest above it. All must be normal and absolute."""
    while path not in folders:
        path, name = os.path.split(path)
        if not name:
            return None
    return path


def absolute(path: "str | os.PathLike[str]") -> str:
    """Make a path absolute. Only `..` looks at the drive, since it may step out of a link."""
    text = os.fspath(path)
    if os.name != "nt" and _WINDOWS.match(text):
        return text
    head, dots, tail = text.rpartition(os.pardir + os.sep)
    if dots and (not head or head.endswith(os.sep)):
        text = os.path.join(os.path.realpath(head + dots), tail.lstrip(os.sep))
    elif os.path.basename(text) == os.pardir:
        text = os.path.realpath(text)
    return os.path.abspath(text)


def parse_map(entries: Iterable[str]) -> dict[str, str]:
    """Read `LOCAL=DAEMON` pairs. One entry may hold several, separated by `;`."""
    pairs = {}
    for pair in filter(None, (part.strip() for entry in entries for part in entry.split(";"))):
        # Split where the second absolute path begins, so that a folder may be called `split=train`.
        match = re.fullmatch(r"(.+?)\s*=\s*((?:/|\\\\|[A-Za-z]:).*)", pair)
        if not match:
            raise BadRequest(f"Path map {pair!r} is not LOCAL=DAEMON. Write it like /mnt/data=/data.")
        pairs[match[1]] = match[2]
    return pairs


def map_in_environment() -> dict[str, str]:
    return parse_map([os.environ.get(MAP_VARIABLE, "")])


class PathMap:
    """Swaps the longest matching prefix, by whole components. Other paths pass unchanged."""

    def __init__(self, local_to_daemon: Mapping[str, str]) -> None:
        pairs = [(_pure(absolute(local)), _pure(remote)) for local, remote in local_to_daemon.items()]
        self._outward = sorted(pairs, key=lambda pair: -len(pair[0].parts))
        self._inward = sorted(((b, a) for a, b in pairs), key=lambda pair: -len(pair[0].parts))

    def to_daemon(self, path: "str | os.PathLike[str]") -> str:
        return _swap(absolute(path), self._outward)

    def to_local(self, path: str) -> str:
        return _swap(path, self._inward)


def _swap(path: str, pairs: list[tuple[PurePath, PurePath]]) -> str:
    for old, new in pairs:
        parsed = type(old)(path)
        if parsed.is_relative_to(old):
            return str(new.joinpath(*parsed.relative_to(old).parts))
    return path
