"""What a plan reads: folders from the index, and the trainers' own list files from the drive."""

import json
import os
from collections.abc import Iterable

from dsindex.formats.images import read_header
from dsindex.formats.images.headers import Header
from dsindex.model import BadFile
from dsindex.trainers.base import Table
from dsindex_client import Client, Entry, NotFound, Offline, Sync, Video

from .. import JobError


class IndexedSources:
    """`notes` collects what the user should know about the plan.

    With no `sync`, folders are checked, and one that is away is taken as it was last known.
    """

    def __init__(self, client: Client, sync: Sync | None) -> None:
        self._client, self._sync = client, sync
        self._folders: dict[tuple[str, str], dict[str, Entry]] = {}
        self._videos: dict[str, dict[str, Video]] = {}
        self.notes: list[str] = []
        self.offline = False

    def folder(self, dir: str, kind: str = "image") -> dict[str, Entry]:
        """The names that a `*` matches, in order, with the facts of one kind of file. Empty if absent."""
        if (dir, kind) not in self._folders:
            try:
                entries = list(self._client.entries(dir, sync=self._sync or "folders", kinds=(kind,)))
            except Offline:
                if self._sync not in (None, "none"):
                    raise
                entries, self.offline = list(self._client.entries(dir, kinds=(kind,), last_known=True)), True
            except NotFound:
                if os.path.isdir(dir):
                    raise
                entries = []
            self._folders[dir, kind] = {entry.name: entry for entry in entries if entry.name[0] != "."}
        return self._folders[dir, kind]

    def listed(self, dir: str, extensions: Iterable[str]) -> list[str]:
        """The trainers take `.jpg` and `.JPG`, but `.Jpg` only on Windows."""
        endings = tuple(case(extension) for extension in extensions for case in (str.lower, str.upper))
        return [os.path.join(dir, name) for name in self.folder(dir) if os.path.normcase(name).endswith(endings)]

    def note_empty(self, dir: str, nouns: str) -> None:
        where = "" if os.path.isabs(dir) else f" (looked for from {os.getcwd()})"
        self.notes.append(f"{dir}{where} is missing, or holds no {nouns} that the trainer takes.")

    def may_be_folder(self, path: str) -> bool:
        dir, name = os.path.split(path)
        entry = self.folder(dir).get(name)
        return not name or (entry is not None and entry.type != "file")

    def video(self, path: str) -> Video | str:
        """Or else what it is instead, such as `unreadable: it is cut short`."""
        dir, name = os.path.split(path)
        if name not in self.folder(dir):
            return "not there"
        if dir not in self._videos:
            sync = "none" if self.offline else self._sync or "folders"
            videos = self._client.videos(dir, recursive=False, sync=sync)
            self._videos[dir] = {os.path.basename(video.path): video for video in videos}
        if video := self._videos[dir].get(name):
            return video._replace(path=path)
        why: str = self._client.size_report([path])["misses"].get(path, "")
        return why if why.startswith("unreadable") else "no video of a kind that dsindex reads"

    def header(self, path: str) -> Header:
        dir, name = os.path.split(path)
        entry = self.folder(dir).get(name)
        if entry and entry.size:
            return Header(*entry.size, entry.orientation or 1, entry.format or "", entry.extended)
        try:
            if not os.path.isfile(path):
                raise BadFile("there is no such file")
            with open(path, "rb") as file:
                return read_header(file)
        except (OSError, BadFile) as error:
            raise JobError(f"The trainer would stop at {path}: {error}. Fix or remove it.") from error

    @staticmethod
    def read_list(path: str, *, by_line: bool) -> dict[str, Table]:
        """Path -> record, from JSON of that shape or from JSON lines with an `image_path` or `video_path` each."""
        where = path
        try:
            with open(path, encoding="utf-8-sig") as file:
                if not by_line:
                    return {key: dict(record) for key, record in json.load(file).items()}
                records = {}
                for number, line in enumerate(file, 1):
                    where = f"line {number} of {path}"
                    if line.isspace():
                        raise JobError(f"The trainer would stop at {where}, which is blank. Remove it.")
                    record = json.loads(line)
                    source = record.get("image_path") or record.get("video_path") or record["image_path_0"]
                    records[os.fspath(source)] = record
                return records
        except OSError as error:
            raise JobError(f"Can't read {path}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            shape = (
                "one JSON object with an image_path or video_path"
                if by_line
                else "a JSON object of records by image path"
            )
            raise JobError(f"The trainer would stop at {where}, which is not {shape}.") from error
