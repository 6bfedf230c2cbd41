"""What a plan reads: folders from the index, and the trainers' own list files from the drive."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from dsindex.formats.images import read_header
from dsindex.model import BadFile
from dsindex_client import Client, Entry, NotFound, Sync

from .. import JobError

Size = tuple[int, int]


class Item(NamedTuple):
    """One thing trained on. Items of one bucket share batches only if their `group` is the same."""

    path: str
    pixel_size: Size
    repeats: int
    group: str = ""


def either_case(*extensions: str) -> tuple[str, ...]:
    """Both trainers take `.jpg` and `.JPG`, but not `.Jpg`."""
    return (*extensions, *(extension.upper() for extension in extensions))


class Sources:
    """`notes` collects what the user should know about the plan."""

    def __init__(self, client: Client, sync: Sync) -> None:
        self._client, self._sync = client, sync
        self._folders: dict[tuple[str, str], dict[str, Entry]] = {}
        self.notes: list[str] = []

    def folder(self, dir: str, kind: str = "image") -> dict[str, Entry]:
        """The names that a `*` matches, in order, with the facts of one kind of file. Empty if absent."""
        if (dir, kind) not in self._folders:
            try:
                entries = list(self._client.entries(dir, sync=self._sync, kinds=(kind,)))
            except NotFound:
                if os.path.isdir(dir):
                    raise
                entries = []
            self._folders[dir, kind] = {entry.name: entry for entry in entries if entry.name[0] != "."}
        return self._folders[dir, kind]

    def images(self, dir: str, extensions: tuple[str, ...]) -> list[str]:
        paths = [os.path.join(dir, name) for name in self.folder(dir) if name.endswith(extensions)]
        if not paths:
            where = "" if os.path.isabs(dir) else f" (looked for from {os.getcwd()})"
            self.notes.append(f"{dir}{where} is missing, or holds no images that the trainer takes.")
        return paths

    def header(self, path: str) -> tuple[Size, bool]:
        """An image's size, and whether it is an extended WebP."""
        dir, name = os.path.split(path)
        entry = self.folder(dir).get(name)
        if entry and entry.size:
            return entry.size, entry.extended
        try:
            if not os.path.isfile(path):
                raise BadFile("there is no such file")
            with open(path, "rb") as file:
                header = read_header(file)
        except (OSError, BadFile) as error:
            raise JobError(f"The trainer would stop at {path}: {error}. Fix or remove it.") from error
        return (header.width, header.height), bool(header.extended)


def read_list(path: str, *, by_line: bool) -> dict[str, dict[str, Any]]:
    """Image path -> record, from JSON of that shape or from JSON lines with an `image_path` each."""
    where = path
    try:
        with open(path, encoding="utf-8-sig") as file:
            if not by_line:
                return {key: dict(record) for key, record in json.load(file).items()}
            records = {}
            for number, line in enumerate(file, 1):
                where = f"line {number} of {path}"
                record = json.loads(line)
                records[os.fspath(record.get("image_path") or record["image_path_0"])] = record
            return records
    except OSError as error:
        raise JobError(f"Can't read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        shape = "one JSON object with an image_path" if by_line else "a JSON object of records by image path"
        raise JobError(f"The trainer would stop at {where}, which is not {shape}.") from error


def commonest(values: Iterable[str]) -> str | None:
    counts = Counter(values)
    return max(sorted(counts), key=counts.__getitem__, default=None)
