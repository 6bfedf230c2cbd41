"""A list of files, as `dsindex find` prints one, the dashboard saves one, or a person types one."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress

from dsindex import limits
from dsindex.errors import TooLarge
from dsindex.formats.capped import read_all

from . import JobError

STDIN = "-"


def read(name: str, to_local: Callable[[str], str]) -> list[str]:
    """PowerShell writes UTF-16, or UTF-8 with a byte order mark."""
    what = "The standard input" if name == STDIN else name
    try:
        with nullcontext(sys.stdin.buffer) if name == STDIN else open(name, "rb") as file:
            data = read_all(file, limits.PATH_LIST_BYTES)
        text = data.decode(json.detect_encoding(data), "surrogateescape")
        if re.match(r"\s*\[\s*[{\]]", text):
            return [_checked(record["path"]) for record in json.loads(text)]
    except OSError as error:
        raise JobError(f"{what} can't be read: {error.strerror}.") from error
    except TooLarge as error:
        raise JobError(f"{what} can't be used: {error}. Split the list.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise JobError(f"{what} is no list of paths. Give one on each line, or what `dsindex find` prints.") from error
    lines = dict.fromkeys(match[0] for match in re.finditer(r"[^\0]+" if "\0" in text else r"[^\r\n]+", text))
    return [_meant(line, to_local) for line in lines if line.strip()]


def _checked(path: str) -> str:
    if "\0" in os.fspath(path):
        raise ValueError(path)
    return path


def _meant(line: str, to_local: Callable[[str], str]) -> str:
    return next(
        filter(os.path.lexists, (each for path in _readings(line) for each in (path, to_local(path)))), line.strip()
    )


def _readings(line: str) -> Iterator[str]:
    """Explorer and shells put a path in quotes. The dashboard writes one with a line break in it as JSON does."""
    yield line
    yield (bare := line.strip())
    if bare[0] == bare[-1] and bare[0] in "\"'":
        yield bare[1:-1]
        with suppress(ValueError):
            yield json.loads(bare)
