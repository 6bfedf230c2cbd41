"""Read a trainer's list of images: JSON lines, or one JSON object of records by path."""

import json
import os
from collections.abc import Iterable, Iterator

from dsindex.model import Problem
from dsindex.trainers.datasets import BAD_LIST, Record

from .config_file import MARK, marked


def read_list(path: str, problems: list[Problem], *, by_line: bool) -> list[Record]:
    """The records that are sound."""

    def stop(message: str, remedy: str = "Correct the list.") -> None:
        problems.append(Problem.error(path, BAD_LIST, message, remedy))

    def of_lines(lines: Iterable[str]) -> Iterator[Record]:
        for number, line in enumerate(lines, 1):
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

    try:
        with open(path, encoding="utf-8") as file:
            if file.read(1) == MARK:
                problems.append(marked(path))
            else:
                file.seek(0)
            if by_line:
                records = list(of_lines(file))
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
        for record in (record for record in records if not isinstance(record.fields, dict)):
            stop(f"{record.where} is not a JSON object.")
        return [record for record in records if isinstance(record.fields, dict)]
    return []
