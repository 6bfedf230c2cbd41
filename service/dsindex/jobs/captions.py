"""A caption's text, as exports and shards hold it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from dsindex import limits
from dsindex.errors import BadFile
from dsindex.formats.capped import read_all
from dsindex.formats.captions import first_bad_byte, text_of
from dsindex_client import Entry

from . import JobError


class Captions:
    """Of one folder. `a.TXT` is the caption of `A.png` only where the drive ignores letter case, as for a trainer."""

    def __init__(self, folder: Path, entries: Iterable[Entry], endings: Sequence[str], verb: str = "written") -> None:
        self._folder, self._endings, self._verb = folder, endings, verb
        lower = tuple(map(str.lower, endings))
        self._by_name = {
            each.name: each for each in entries if each.type != "folder" and each.name.lower().endswith(lower)
        }
        self._by_lower_name = {name.lower(): entry for name, entry in self._by_name.items()}

    def text_for(self, stem: str) -> str | None:
        entry = next(filter(None, (self._named(stem + ending) for ending in self._endings)), None)
        return _text(self._folder / entry.name, entry.caption, self._verb) if entry else None

    def _named(self, name: str) -> Entry | None:
        if name in self._by_name:
            return self._by_name[name]
        twin = self._by_lower_name.get(name.lower())
        return twin if twin and (os.name == "nt" or os.path.exists(self._folder / name)) else None


def _text(path: Path, indexed: bytes | None, verb: str) -> str:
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
