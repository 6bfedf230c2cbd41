"""What a plan or a check looks at: the index, and the drive itself only for what the index can't say."""

import glob
import json
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import BinaryIO, TypeVar, cast
from unicodedata import normalize

from dsindex import limits
from dsindex.errors import BadFile, TooLarge
from dsindex.formats import caches
from dsindex.formats.caches import npz
from dsindex.formats.caches.contents import Contents
from dsindex.formats.capped import read_all
from dsindex.formats.images import read_header
from dsindex.formats.images.headers import Header
from dsindex.model import Problem, Trait
from dsindex.trainers.datasets import Record
from dsindex_client import Client, Entry, NotFound, Offline, Sync, Video

from .list_file import read_list

ALL_KINDS = ("image", "caption", "cache")
_T = TypeVar("_T")


class IndexedSources:
    """`notes` collects what the user should know about a plan, and `stops` where the trainer would stop.

    With no `sync`, each file is checked, and a folder that is away is taken as it was last known. Its facts are
    fetched for one kind of file at a time, or else for all of `kinds`. `unindexed` holds the folders read directly.
    """

    def __init__(self, client: Client, sync: Sync | None, kinds: Sequence[str] = ()) -> None:
        self._client, self._sync, self._kinds = client, sync, tuple(kinds)
        self._folders: dict[str, dict[tuple[str, ...], dict[str, Entry]]] = {}
        self._absent: set[str] = set()
        self._videos: dict[str, dict[str, Video]] = {}
        self._lists: dict[tuple[str, bool], list[Record]] = {}
        self._read: dict[tuple[str, str], object] = {}
        self.notes: list[str] = []
        self.stops: list[Problem] = []
        self.unindexed: dict[str, str] = {}  # with the reason
        self.offline = False

    def stop(self, path: str, kind: str, message: str, remedy: str) -> None:
        self.stops.append(Problem.error(path, kind, message, remedy))

    def folder(self, dir: str, kind: str | None = None) -> dict[str, Entry]:
        """Every name, in order, with the facts of one `kind` of file at least. Empty if it is absent."""
        fetched = self._folders.setdefault(dir.rstrip(os.sep) or dir, {})
        for kinds, entries in fetched.items():
            if kind is None or kind in kinds:
                return entries
        kinds = self._kinds or (kind or "image",)
        fetched[kinds] = {entry.name: entry for entry in self._entries(dir or ".", kinds)}
        return fetched[kinds]

    def _entries(self, dir: str, kinds: Sequence[str]) -> list[Entry]:
        try:
            return list(self._client.entries(dir, sync=self._sync, kinds=kinds))
        except Offline:
            if self._sync not in (None, "none"):
                raise
            self.offline = True
            return list(self._client.entries(dir, sync="none", kinds=kinds, last_known=True))
        except NotFound as error:
            why = str(error)
        with suppress(OSError), os.scandir(dir) as found:
            self.unindexed[dir] = why
            types = {each.name: "file" if each.is_file() else "folder" if each.is_dir() else None for each in found}
            return [Entry(name, types[name], None, None, None, False, None, None, None) for name in sorted(types)]
        self._absent.add(os.path.normpath(dir))
        return []

    def entry(self, path: str, kind: str | None = None) -> Entry | None:
        dir, name = os.path.split(path)
        entries = self.folder(dir, kind)
        if name not in entries and os.name == "nt" and os.path.lexists(path):  # spelled in another case
            name = os.path.basename(os.path.realpath(path))
        return entries.get(name)

    def is_folder(self, dir: str) -> bool:
        if not dir or ((entry := self._known_entry(dir)) and entry.type == "file"):
            return False
        return bool(self.folder(dir)) or os.path.normpath(dir) not in self._absent

    def _known_entry(self, path: str) -> Entry | None:
        """Without asking for a folder that the trainer doesn't look at."""
        return self.entry(path) if os.path.dirname(path) in self._folders else None

    def is_file(self, path: str) -> bool:
        entry = self.entry(path)
        return entry is not None and (entry.type == "file" if entry.type or self.offline else os.path.isfile(path))

    @staticmethod
    def can_be_globbed(dir: str) -> bool:
        """Whether a pattern that starts with this path, unescaped, finds what is in it."""
        return not glob.has_magic(dir) or fnmatchcase(dir, dir)

    def listed(self, dir: str, extensions: Iterable[str]) -> list[str]:
        """As a `*` finds them. The trainers take `.jpg` and `.JPG`, but `.Jpg` only on Windows."""
        endings = tuple(case(extension) for extension in extensions for case in (str.lower, str.upper))
        names = (name for name in self.folder(dir) if name[0] != "." and os.path.normcase(name).endswith(endings))
        return [os.path.join(dir, name) for name in names]

    def sub_folders(self, dir: str) -> list[str]:
        named = ((os.path.join(dir, name), entry.type) for name, entry in self.folder(dir).items() if name[0] != ".")
        return [
            path for path, type in named if type == "folder" or (not (type or self.offline) and os.path.isdir(path))
        ]

    def holds(self, dir: str, extensions: Iterable[str], depth: int = 3) -> bool:
        """Whether such a file lies in it, or not far below. Only names are asked for."""
        with suppress(NotFound, Offline):
            entries = [entry for entry in self._client.entries(dir, sync="folders", kinds=()) if entry.name[0] != "."]
            below = (os.path.join(dir, entry.name) for entry in entries if entry.type == "folder" and depth)
            has_one = any(entry.name.lower().endswith(tuple(extensions)) for entry in entries)
            return has_one or any(self.holds(path, extensions, depth - 1) for path in below)
        return False

    def note_empty(self, dir: str, nouns: str) -> None:
        where = "" if os.path.isabs(dir) else f" (looked for from {os.getcwd()})"
        self.notes.append(f"{dir}{where} is missing, or holds no {nouns} that the trainer takes.")

    def video(self, path: str) -> Video | str:
        """Or else what it is instead, such as `unreadable: it is cut short`."""
        dir, name = os.path.split(path)
        if name not in self.folder(dir):
            return "not there"
        if dir not in self._videos:
            videos = self._client.videos(dir or ".", recursive=False, sync=self._sync)
            self._videos[dir] = {os.path.basename(video.path): video for video in videos}
        if video := self._videos[dir].get(name):
            return video._replace(path=path)
        why: str = self._client.size_report([path], sync="none")["misses"].get(path, "")
        return why if why.startswith("unreadable") else "no video of a kind that dsindex reads"

    def has_header(self, path: str) -> bool:
        return isinstance(self._header(path), Header)

    def header(self, path: str) -> Header | None:
        """The trainer stops where there is none."""
        if isinstance(found := self._header(path), Header):
            return found
        remedy = "Replace it with a good copy, or take it out of the dataset."
        self.stop(path, "unreadable_image", f"The image can't be used: {found}.", remedy)
        return None

    def _header(self, path: str) -> Header | str:
        entry = self.entry(path, "image")
        if entry and entry.size:
            return Header(*entry.size, entry.orientation or 1, entry.format or "", entry.extended)
        return self._from_drive(path, read_header)

    def lacks_alpha(self, path: str) -> bool:
        header = self._from_drive(path, read_header)
        return isinstance(header, Header) and not header.traits & Trait.ALPHA

    def caption(self, path: str, *, must: bool = True) -> bytes | None:
        """If the trainer `must` read it, it stops where there is none."""
        entry = self.entry(path, "caption")
        found = (
            self._from_drive(path, lambda file: read_all(file, limits.CAPTION_BYTES))
            if not entry or entry.caption is None
            else entry.caption
        )
        if isinstance(found, bytes):
            return found
        if must:
            self.stop(
                path, "unreadable_caption", f"The caption can't be used: {found}.", "Replace it with a text file."
            )
        return None

    def cache(self, path: str) -> Contents | str:
        """Or else why it can't be read. One that is past our limits has no keys."""

        def read(file: BinaryIO) -> Contents:
            with suppress(TooLarge):
                facts = caches.read(path, file, 0)
                return Contents(json.loads(facts.keys or "[]"), json.loads(facts.content or "{}"))
            return Contents([], {})

        entry = self.entry(path, "cache")
        if not entry or entry.keys is None:
            return self._from_drive(path, read)
        contents = Contents(entry.keys, entry.values or {})
        lacks_shape = npz.PLAIN_LATENT in contents.keys and npz.SHAPE not in contents.values  # an earlier release's row
        return self._from_drive(path, read) if lacks_shape and not self.offline else contents

    def _from_drive(self, path: str, read: Callable[[BinaryIO], _T]) -> _T | str:
        def attempt() -> _T | str:
            if self.offline:
                return "the index has no good copy of what it says, and its drive is away"
            if not os.path.isfile(path):
                return "it is no file, or a dead link" if os.path.lexists(path) else self._why_absent(path)
            try:
                with open(path, "rb") as file:
                    return read(file)
            except (OSError, BadFile) as error:
                return getattr(error, "strerror", None) or str(error)

        if (key := (path, read.__name__)) not in self._read:
            self._read[key] = attempt()
        return cast("_T | str", self._read[key])

    def _why_absent(self, path: str) -> str:
        dir, name = os.path.split(path)
        if not name.isascii() and any(normalize(form, name) in self.folder(dir) for form in ("NFC", "NFD")):
            return "the file's name is in another Unicode form, with its accents joined or apart"
        return "there is no such file"

    def records(self, path: str, *, by_line: bool) -> list[Record]:
        if (path, by_line) not in self._lists:
            self._lists[path, by_line] = read_list(path, self.stops, by_line=by_line)
        return self._lists[path, by_line]
