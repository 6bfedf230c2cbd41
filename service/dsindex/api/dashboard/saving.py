"""Lists of pictures to save, for `dsindex discard --from`."""

import json
import os
from collections.abc import AsyncIterator, Iterable, Sequence
from urllib.parse import quote, unquote

from dsindex.queries import gallery, images
from dsindex.queries.selection import Selection
from dsindex.store import files

from ..common import Core


def as_key(path: str) -> str:
    """What the page's script knows a ticked picture by. It is ASCII, whatever the name."""
    return quote(path, errors="surrogateescape")


def lines(paths: Iterable[str]) -> bytes:
    """One with a line break in it is written as JSON writes a text."""
    texts = (json.dumps(path) if "\n" in path or "\r" in path else path for path in paths)
    return "".join(f"{text}\n" for text in texts).encode(errors="surrogateescape")


async def of_view(selection: Selection) -> AsyncIterator[bytes]:
    yield lines(each.path for each in await gallery.broken(selection))
    for folder in selection.folders:
        async for page in selection.pages_of(folder):
            yield lines(os.path.join(folder.path, name) for name in json.loads(page.name))
    yield lines(each.path for each in (await gallery.videos(selection))[1])


async def still_there(core: Core, keys: Sequence[str]) -> list[str]:
    """The paths of those ticked pictures that have not gone since."""
    ids, found = {folder.path: folder.id for folder in core.indexer.everything().folders}, list[str]()
    for dir, names in images.by_folder([unquote(key, errors="surrogateescape") for key in keys]).items():
        found += (
            os.path.join(dir, name) for name in (await files.named(core.db, ids[dir], names) if dir in ids else ())
        )
    return sorted(found)
