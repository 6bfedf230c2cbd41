"""Everything that a trainer would learn by listing one folder and opening its files.

A fact that is left out means "ask the drive". So does a missing `type`.
"""

import json
from collections.abc import AsyncIterator, Collection
from typing import Any

from dsindex import kinds as file_kinds
from dsindex.errors import Unknown
from dsindex.model import ACCESS, File, Kind, Lack, Link, Scope, State
from dsindex.store import files
from dsindex.store.database import Database

from .answers import last_line, line

KINDS = {kind.name: number for number, kind in file_kinds.KINDS.items() if kind.has_plain_facts}


def stream(db: Database, scope: Scope, kinds: Collection[int], asked_as: str, details: bool) -> AsyncIterator[bytes]:
    """`details` lists only the files of `kinds`."""
    _require_listing(scope, asked_as)
    return _lines(db, scope, kinds, details)


def _require_listing(scope: Scope, asked_as: str) -> None:
    """Refuse at once where the listing may not be the drive's."""
    (folder,) = scope.folders
    if folder.error:
        raise Unknown(f"{asked_as} can't be read by the daemon: {folder.error}.")
    if folder.is_loop:
        raise Unknown(f"{asked_as} is a link in a loop, or past the limit of links within links, and is not entered.")


async def _lines(db: Database, scope: Scope, kinds: Collection[int], details: bool) -> AsyncIterator[bytes]:
    (folder,) = scope.folders
    key_sets: dict[str, int] = {}
    is_inside, names = scope.is_inside(folder.real), 0
    async for page in files.pages(db, folder.id, 1000, kinds=kinds if details else None, content=bool(kinds)):
        entries = []
        for file in page:
            entry: dict[str, Any] = {"name": file.name}
            if kind := _type(file, kinds):
                entry["type"] = kind
            if file.link:
                entry["link"] = "symbolic" if file.link == Link.SYMBOLIC else "hard"
            if details and file.state == State.READ and file.access:
                stat = file.inode, file.size_bytes, file.mtime_ns, file.ctime_ns, *ACCESS.unpack(file.access)
                entry["stat"], entry["opens"] = stat, bool(file.opens)
            if file.state == State.READ and file.kind in kinds:
                entry |= _facts(file, scope.is_inside(file.target) if file.target else is_inside, key_sets)
            entries.append(entry)
        names += len(page)
        used = {str(key_sets[keys]): json.loads(keys) for keys in {file.keys for file in page} if keys in key_sets}
        yield line({"dir": folder.path, "entries": entries, "key_sets": used})
    counts = {name: folder.count((kind,)) for name, kind in KINDS.items()}
    yield last_line(scope, scope.caveats, names=names, counts=counts)


def _type(file: File, kinds: Collection[int]) -> str | None:
    if file.kind == Kind.FOLDER:
        return None if file.link else "folder"  # a link may dangle
    if file.kind == Kind.IGNORED or State.UNREAD < file.state != State.PUT_OFF:
        return None
    was_followed = file.state == State.READ and (file.kind in kinds or file.kind == Kind.LINK)
    return "file" if file.link != Link.SYMBOLIC or was_followed else None


def _facts(file: File, is_inside: bool, key_sets: dict[str, int]) -> dict[str, Any]:
    if file.width:
        size, orientation = (file.width, file.height), None if file.lacks & Lack.PNG_END else file.orientation
        return {"size": size, "orientation": orientation, "format": file.format, "extended": bool(file.extended)}
    if not is_inside or file.content is None:
        return {}
    if file.keys is None:
        return {"caption": file.content.decode("utf-8", "surrogateescape")}
    return {"key_set": key_sets.setdefault(file.keys, len(key_sets)), "values": json.loads(file.content)}


def rows(db: Database, scope: Scope, kinds: Collection[int], asked_as: str) -> AsyncIterator[bytes]:
    """For dsindex's own commands, which run the rules themselves. A row is a `File`, its content as Latin-1."""
    _require_listing(scope, asked_as)
    return _rows(db, scope, kinds)


async def _rows(db: Database, scope: Scope, kinds: Collection[int]) -> AsyncIterator[bytes]:
    (folder,) = scope.folders

    def as_sent(file: File) -> tuple[object, ...]:
        is_private = file.kind in (Kind.CAPTION, Kind.CACHE) and not scope.is_inside(file.target or folder.real)
        if file.state <= State.NAMED and (is_private or file.kind not in kinds):
            file = file._replace(state=State.UNREAD.value, content=None, keys=None, lacks=0)
        content: Any = None if file.content is None else file.content.decode("latin-1")
        return tuple(file._replace(content=content, access=None, target=None, target_mount=None))

    async for page in files.pages(db, folder.id, 1000, content=True, dated=True):
        yield line({"rows": list(map(as_sent, page))})
    yield last_line(scope, scope.caveats, ignores_case=folder.ignores_case)
