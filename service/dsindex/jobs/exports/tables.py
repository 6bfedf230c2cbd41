"""One row for each image or video, for spreadsheets and scripts."""

import codecs
import csv
from collections.abc import Iterable
from itertools import islice
from typing import BinaryIO

from dsindex.names import stem_of
from dsindex.wording import counted

from .. import JobError
from .request import Row, json_line, with_caches_apart

_ROWS_PER_GROUP = 50_000


def _cells(row: Row) -> dict[str, object]:
    if row.video:
        return row.video._asdict() | {"caption": row.caption}
    return {column: getattr(row, column) for column in ("path", "width", "height", "orientation", "caption")}


def write_jsonl(rows: Iterable[Row], file: BinaryIO) -> None:
    for row in rows:
        file.write(json_line(_cells(row)))


def write_csv(rows: Iterable[Row], file: BinaryIO) -> str | None:
    """A leading apostrophe makes a spreadsheet show a cell instead of running it."""
    # Text is always quoted, or a spreadsheet that splits at semicolons would find a formula in `a;=1`.
    writer = csv.writer(codecs.getwriter("utf-8")(file, "surrogateescape"), quoting=csv.QUOTE_NONNUMERIC)
    marked = 0
    for number, cells in enumerate(map(_cells, rows)):
        if not number:
            writer.writerow(cells)
        marked += sum(map(_is_formula, cells.values()))
        writer.writerow(f"'{cell}" if _is_formula(cell) else cell for cell in cells.values())
    if not marked:
        return None
    return (
        f"{counted(marked, 'cell starts', 'cells start')} like a formula, and got a leading ' for spreadsheets. "
        "For a script, export jsonl."
    )


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠"))


def write_parquet(rows: Iterable[Row], file: BinaryIO) -> None:
    """The table that SimpleTuner's parquet back end takes."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise JobError("Parquet needs pyarrow. Install dsindex with its `parquet` extra.") from error

    schema = pa.schema({"filename": pa.string(), "caption": pa.string(), "width": pa.int64(), "height": pa.int64()})
    distinct = with_caches_apart(rows, lambda row: stem_of(row.name), "SimpleTuner's parquet back end", "Rename one.")
    cells = ((_in_utf_8(row), row.caption or "", row.width, row.height) for row in distinct)
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(islice(cells, _ROWS_PER_GROUP)):
            writer.write_table(pa.table([list(column) for column in zip(*group, strict=True)], schema=schema))


def _in_utf_8(row: Row) -> str:
    try:
        row.name.encode()
    except UnicodeEncodeError as error:
        raise JobError(
            f"Parquet can't hold the name {row.path!a}, which is not UTF-8, so nothing was written. "
            "Rename the file, or export jsonl."
        ) from error
    return row.name
