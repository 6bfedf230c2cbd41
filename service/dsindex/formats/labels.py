"""Display names from `labels.txt`: a class folder's name, a separator, and the name to show.

The folders' names settle what would otherwise be a guess. The separator is the one that makes the most rows
start with one of them, and a row that starts with none, such as a header or a title, says nothing.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator

from dsindex.errors import BadFile

NAME = "labels.txt"
_SEPARATORS = ",;\t| "


def parse(data: bytes, class_ids: Collection[str]) -> dict[str, str]:
    """Names for those of `class_ids` that have a row. Of two rows, the later wins, as in DINOv2."""
    try:
        text = data.decode("utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadFile(f"line {line} is not UTF-8. Save the file as UTF-8") from error
    # macOS hands out folder names with their accents apart.
    known = {unicodedata.normalize("NFC", class_id): class_id for class_id in class_ids}
    lines = [line.strip() for line in io.StringIO(text, newline=None)]
    return max((dict(_rows(lines, separator, known)) for separator in _SEPARATORS), key=len)


def _rows(lines: list[str], separator: str, known: dict[str, str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        # A line at a time, so that a stray quote can't swallow the rows after it.
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            continue
        class_id = known.get(unicodedata.normalize("NFC", cells[0].strip())) if cells[1:] else None
        if class_id is None:
            continue
        name, rest = cells[1], line.partition(separator)[2].lstrip()
        if len(cells) > 2 and not rest.startswith('"') and separator not in class_id:
            # In "n01440764,tench, Tinca tinca,checked" the comma with a space is part of the name.
            name = rest if separator == " " else re.split(f"{re.escape(separator)}(?! )", rest)[0]
        if name.strip():
            yield class_id, name.strip()
