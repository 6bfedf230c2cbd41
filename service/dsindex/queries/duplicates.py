"""The images and videos that may be copies, as far as the index can tell. Only their bytes can prove it."""

from array import array
from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import compress

import numpy as np

from dsindex.buckets import Ints
from dsindex.model import File, Folder, Kind, Scope, State
from dsindex.store import files
from dsindex.store.database import Database

from .answers import last_line, line
from .heavy import PLACING


async def stream(db: Database, scope: Scope) -> AsyncIterator[bytes]:
    """It goes through the rows twice, so that it holds only eight bytes of each."""
    caveats, keys = scope.caveats, array("q")
    async for _, page in _pages(db, scope):
        keys.extend(map(_key, page))
    repeated = await PLACING.run(lambda: _repeated(np.frombuffer(keys, np.int64)))
    async for folder, page in _pages(db, scope if len(repeated) else replace(scope, folders=[])):
        wanted = np.fromiter(map(_key, page), np.int64)
        places = np.minimum(np.searchsorted(repeated, wanted), len(repeated) - 1)
        if found := list(compress(page, repeated[places] == wanted)):
            yield line({"dir": folder.path, "files": list(map(_described, found))})
    yield last_line(scope, caveats)


async def _pages(db: Database, scope: Scope) -> AsyncIterator[tuple[Folder, list[File]]]:
    for folder in (folder for folder in scope.folders if folder.images or folder.videos):
        async for page in files.pages(
            db, folder.id, kinds=(Kind.IMAGE, Kind.VIDEO), states=(State.READ,), content=True
        ):
            yield folder, page


def _key(file: File) -> int:
    return hash((file.size_bytes, file.width, file.height))


def _repeated(keys: Ints) -> Ints:
    keys.sort()
    return np.unique(keys[1:][keys[1:] == keys[:-1]])


def _described(file: File) -> dict[str, object]:
    start = file.content.hex() if file.content and file.kind == Kind.IMAGE else None
    return {"name": file.name, "bytes": file.size_bytes, "size": (file.width, file.height), "checksum": start}
