"""The files that were added, changed or removed since a cursor."""

import os
from collections.abc import AsyncIterator

from dsindex.model import Scope
from dsindex.store.changes import Cursor, Feed

from .answers import line

_PAGE = 4000


async def everything(feed: Feed, scope: Scope, now: Cursor) -> AsyncIterator[bytes]:
    """`scope` must be no older than `now`. What changes meanwhile comes again in the next answer."""
    caveats = scope.caveats
    for folder in scope.folders:
        after = ""
        while names := await feed.names(folder.id, after, _PAGE):
            yield b"".join(line({"path": os.path.join(folder.path, name), "exists": True}) for name in names)
            after = names[-1]
    yield line({"end": True, "cursor": str(now), "fresh": True, **caveats})


async def between(feed: Feed, scope: Scope, recursive: bool, since: Cursor, now: Cursor) -> AsyncIterator[bytes]:
    dir = scope.folders[0].path
    for after in range(since.number, now.number, _PAGE):
        found = await feed.between(
            after, min(after + _PAGE, now.number), dir, os.path.join(dir, "") if recursive else None
        )
        yield b"".join(line({"path": os.path.join(each.dir, each.name), "exists": each.is_there}) for each in found)
    if await feed.is_good(since):
        yield line({"end": True, "cursor": str(now), "fresh": False, **scope.caveats})
    else:  # It has expired meanwhile, so some changes may have been left out. The next answer is a fresh one.
        yield line({"end": True, "cursor": str(since), "fresh": False, "changed": True, **scope.caveats})
