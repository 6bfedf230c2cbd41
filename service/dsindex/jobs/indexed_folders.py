"""What a plan or a check looks at: the index, and the drive itself only for what the index can't say."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import BinaryIO

from dsindex import limits
from dsindex.check.known_folders import KnownFolders
from dsindex.errors import BadFile, TooLarge
from dsindex.formats import caches, images, video
from dsindex.formats.capped import read_all
from dsindex.kinds import Classifier
from dsindex.model import NOTHING, Facts, File, Kind, Link, State
from dsindex_client import Client, NotFound, Offline, Sync
from dsindex_client.client import lines_about
from dsindex_client.paths import absolute
from dsindex_client.records import Json

_COUNTED = ("unverified", "unreadable_folders", "skipped_videos")
_DEPTH_SEARCHED = 3


class IndexedFolders(KnownFolders):
    """With no `sync`, each file is checked, and a folder that is away is taken as it was last known.

    A plan needs little, so facts are fetched for one kind of file at a time. `for_check` asks for more at once, and
    for each image's end. `unindexed` holds the folders that were read directly, with the reason. With no
    `client`, all are.
    """

    def __init__(self, client: Client | None, sync: Sync | None, *, for_check: bool = False) -> None:
        super().__init__()
        self._client, self._sync, self._for_check = client, sync, for_check
        self._rows: dict[str, dict[str, File] | None] = {}
        self._fetched: dict[str, set[Kind]] = {}
        self._from_drive: dict[tuple[str, Kind], File] = {}
        self.absolute = cache(lambda dir: absolute(dir or "."))
        self.unindexed: dict[str, str] = {}
        self.offline = False
        self._last_lines: dict[str, Json] = {}

    @property
    def caveats(self) -> Json:
        counts = {name: sum(line[name] for line in self._last_lines.values()) for name in _COUNTED}
        return {"offline": self.offline, **counts}

    def names(self, dir: str) -> Mapping[str, File]:
        if (dir := self.absolute(dir)) not in self._rows:
            self._fetched[dir] = {Kind.IMAGE, Kind.CAPTION, Kind.CACHE} if self._for_check else {Kind.IMAGE}
            self._rows[dir] = self._fetch(dir, self._fetched[dir])
        return self._rows[dir] or NOTHING

    def _fetch(self, dir: str, kinds: Collection[Kind]) -> dict[str, File] | None:
        if not self._client:
            return self._list(dir, "")
        query = {"sync": self._sync, "kinds": ",".join(str(kind.value) for kind in kinds), "whole": self._for_check}
        try:
            *pages, last = lines_about(self._client, dir, "/v1/rows", query)
        except NotFound as error:
            return self._list(dir, str(error))
        self._last_lines[dir] = last
        self.offline |= last["offline"]
        return {row[0]: _as_file(row) for page in pages for row in page["rows"]}

    def ignores_case(self, dir: str) -> bool:
        return super().ignores_case(dir) or bool(self._last_lines.get(self.absolute(dir), NOTHING).get("ignores_case"))

    def _list(self, dir: str, why: str) -> dict[str, File] | None:
        with suppress(OSError), os.scandir(dir) as entries:
            self.unindexed[dir], classifier = why, Classifier(dir, (), ())
            kinds = ((each, classifier.kind(dir, each.name, is_dir=each.is_dir())) for each in entries)
            found = (File(each.name, kind, link=Link.SYMBOLIC * each.is_symlink()) for each, kind in kinds)
            return {file.name: file for file in sorted(found)}
        return None

    def is_file(self, path: str) -> bool:
        file = self.file(path)
        if file and not self.offline and (file.link == Link.SYMBOLIC or file.state != State.READ):
            return os.path.isfile(path)
        return super().is_file(path)

    def is_folder(self, path: str) -> bool:
        # Without asking for a folder above it that the trainer doesn't look at.
        file = self.file(path) if self.absolute(os.path.dirname(path)) in self._rows else None
        if not path or (file and file.kind not in (Kind.FOLDER, Kind.IGNORED, Kind.LINK)):
            return False
        return bool(self.names(path)) or self._rows[self.absolute(path)] is not None

    def holds(self, dir: str, endings: Sequence[str], depth: int = _DEPTH_SEARCHED) -> bool:
        """Only names are asked for."""
        assert self._client
        with suppress(NotFound, Offline):
            entries = [entry for entry in self._client.entries(dir, sync="folders", kinds=()) if entry.name[0] != "."]
            below = (os.path.join(dir, entry.name) for entry in entries if entry.type == "folder" and depth)
            has_one = any(entry.name.lower().endswith(tuple(endings)) for entry in entries)
            return has_one or any(self.holds(path, endings, depth - 1) for path in below)
        return False

    def read(self, path: str, kind: Kind) -> File:
        dir = self.absolute(os.path.dirname(path))
        if self.names(dir) and kind not in self._fetched[dir] and dir not in self.unindexed:
            self._fetched[dir].add(kind)
            fetched = {name: file for name, file in (self._fetch(dir, [kind]) or {}).items() if file.kind == kind}
            self._rows[dir] = {name: fetched.get(name, file) for name, file in self.names(dir).items()}
        file = super().read(path, kind)
        if file.state in (State.READ, State.BAD) or file.is_folder:
            return file
        if kind == Kind.VIDEO:  # Only the daemon reads those.
            return file if video.is_video(path) else _bad(file, "it is no video of a kind that dsindex reads")
        if self.offline:
            return file if file.error else _bad(file, "the index has no copy of what it says, and its drive is away")
        if (path, kind) not in self._from_drive:
            self._from_drive[path, kind] = _read(path, file)
        return self._from_drive[path, kind]


def _as_file(row: list[object]) -> File:
    file = File._make(row)
    return file._replace(content=str(file.content).encode("latin-1")) if file.content is not None else file


def _bad(file: File, why: str) -> File:
    return file._replace(state=State.BAD, error=why)


def _read(path: str, row: File) -> File:
    """The user may have rights that the daemon lacks."""
    if not os.path.isfile(path):
        return row if row.error else _bad(row, "it is no file, or a dead link")
    try:
        with open(path, "rb") as file:
            return row._replace(state=State.READ, error=None, **_facts(row, file)._asdict())
    except OSError as error:
        return row._replace(state=State.DENIED, error=f"it can't be read ({error.strerror})")
    except BadFile as error:
        may_be_valid = isinstance(error, TooLarge) and row.kind != Kind.CAPTION
        return row._replace(state=State.OVERSIZE if may_be_valid else State.BAD, error=str(error))


def _facts(row: File, file: BinaryIO) -> Facts:
    if row.kind == Kind.CAPTION:
        return Facts(content=read_all(file, limits.CAPTION_BYTES))
    read = partial(images.read, to_end=True) if row.kind == Kind.IMAGE else caches.read
    return read(row.name, file, os.fstat(file.fileno()).st_size)
