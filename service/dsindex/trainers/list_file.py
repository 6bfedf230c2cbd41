"""Read a trainer's list of images: JSON lines, or one JSON object of records by path."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dsindex import limits
from dsindex.catalogue import BAD_LIST_FILE, Problem
from dsindex_client import DsindexError

from .config_file import MARK, is_text, marked

_MOST_FAULTS = 100


class Record(NamedTuple):
    """`where` is for messages, such as `Line 3`, and `key` is None in JSON lines."""

    where: str
    key: str | None
    fields: Mapping[str, Any]


def _past_limit(path: str, cause: str) -> DsindexError:
    return DsindexError(f"Can't use {path} as a list: {cause}. Check the path, or split the list.")


def read_list(
    path: str, problems: list[Problem], *, by_line: bool, bare: str = "", skips_blanks: bool = False
) -> list[Record]:
    """The records that are valid. Raises DsindexError past a limit."""

    def stop(message: str, remedy: str = "") -> None:
        problems.append(BAD_LIST_FILE.at(path, message, remedy))

    def of_lines(lines: Iterable[str]) -> Iterator[Record]:
        faults = 0
        for number, line in enumerate(lines, 1):
            if len(line) > limits.LIST_LINE_CHARACTERS and not (number == 1 and line.startswith("[")):
                raise _past_limit(path, f"line {number:,} is longer than {limits.LIST_LINE_CHARACTERS:,} characters")
            if skips_blanks and line.isspace():
                continue
            try:
                yield Record(f"Line {number}", None, json.loads(line))
            except (ValueError, RecursionError):
                if number == 1 and line.startswith("["):
                    stop(
                        "It is one JSON array.",
                        "Write each record on a line of its own, with no [ ] or commas between.",
                    )
                    return
                stop(f"Line {number} is {'blank' if line.isspace() else 'not JSON'}.")
                if (faults := faults + 1) == _MOST_FAULTS:
                    stop(f"After {_MOST_FAULTS} such lines, the rest was not read.")
                    return

    try:
        with open(path, encoding="utf-8") as file:
            if os.fstat(file.fileno()).st_size > limits.LIST_BYTES or not os.path.isfile(path):
                raise _past_limit(path, f"it is not a file of at most {limits.LIST_BYTES >> 20} MiB")
            if file.read(1) == MARK:
                problems.append(marked(path))
            else:
                file.seek(0)
            if by_line:
                records = list(of_lines(iter(partial(file.readline, limits.LIST_LINE_CHARACTERS + 1), "")))
            else:
                records = [Record(f"The record of {key}", key, fields) for key, fields in json.load(file).items()]
    except OSError as error:
        where = "" if os.path.isabs(path) else f" It was looked for from {os.getcwd()}."
        stop(f"It can't be read: {error.strerror}.{where}", "Correct the path.")
    except UnicodeDecodeError:
        stop("It is not UTF-8.", "Save it as UTF-8.")
    except (ValueError, AttributeError, RecursionError) as error:
        place = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        stop(f"It is not one JSON object of records by image path{place}.")
    else:
        if bare:
            return [
                each if isinstance(each.fields, dict) else each._replace(fields={bare: each.fields}) for each in records
            ]
        for record in (record for record in records if not isinstance(record.fields, dict)):
            stop(f"{record.where} is not a JSON object.")
        return [record for record in records if isinstance(record.fields, dict)]
    return []


def folders_in_list(path: object, base: object = "", *, by_line: bool) -> list[str]:
    """Those of the files that a list names, from `base`. Both are as the user typed them, and may be anything."""
    records = (
        read_list(str(path), [], by_line=by_line, bare="text") if is_text(path) and os.path.isfile(str(path)) else []
    )
    pairs = (pair for record in records for pair in (("_path", record.key), *record.fields.items()))
    named = (str(value) for key, value in pairs if "_path" in key and is_text(value))
    return _around({os.path.abspath(os.path.join(str(base) if is_text(base) else "", each, "..")) for each in named})


def _around(folders: Collection[str]) -> list[str]:
    """The one folder that holds them all, unless that is as wide as a drive or the home folder."""
    with suppress(ValueError):  # There are none, or they are on several drives.
        common = Path(os.path.commonpath(list(folders)))
        if len(common.parts) > 2 and not (Path.home().is_relative_to(common) or os.path.ismount(common)):
            return [str(common)]
    return sorted(folders)
