"""A caption's text, as exports and shards hold it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dsindex import limits, sidecars
from dsindex.errors import BadFile
from dsindex.formats.capped import read_all
from dsindex.formats.captions import first_bad_byte, text_of
from dsindex_client import Entry

from . import JobError


def caption_for(
    folder: Path, stem: str, entries: Mapping[str, Entry], endings: Sequence[str], *, verb: str = "written"
) -> str | None:
    found = [entry for entry in sidecars.captions_of(stem, entries, endings) if entry.type != "folder"]
    if not found:
        return None
    path, indexed = folder / found[0].name, found[0].caption
    try:
        if indexed is None:
            if not path.is_file() and path.exists():
                raise BadFile("it is not a regular file")
            with path.open("rb") as file:
                indexed = read_all(file, limits.CAPTION_BYTES)
    except BadFile as error:
        raise JobError(f"Can't use the caption {path}: {error}. Nothing was {verb}.") from error
    except OSError as error:
        raise JobError(f"Can't read {path}: {error.strerror}. Nothing was {verb}.") from error
    if (offset := first_bad_byte(indexed)) is not None:
        raise JobError(
            f"{path} is not UTF-8 (byte {offset}), so nothing was {verb}. "
            "Save it as UTF-8; `dsindex check` lists all such captions."
        )
    return text_of(indexed)
