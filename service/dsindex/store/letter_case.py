"""Where letter case is ignored, `a.txt` is the caption of `A.png`. Such names lie apart in the index."""

import os
from collections.abc import Mapping

from async_lru import alru_cache

from dsindex.model import NOTHING, File, Folder, Kind
from dsindex.names import folded, stem_of

from . import files
from .database import Database

IS_IGNORED = os.name == "nt"


async def captions_in_another_case(db: Database, folder: Folder) -> Mapping[str, File]:
    """By the name that each would have with its source's stem, and its extension in lower case."""
    may_have_some = (IS_IGNORED or folder.ignores_case) and folder.count((Kind.CAPTION,))
    return await _find(db, folder.id, folder.version) if may_have_some else NOTHING


@alru_cache(maxsize=4)
async def _find(db: Database, folder_id: int, _version: int) -> Mapping[str, File]:
    stems, found = dict[str, str](), {}
    async for page in files.pages(db, folder_id, kinds=(Kind.IMAGE, Kind.VIDEO)):
        stems |= {folded(stem): stem for stem in (stem_of(file.name) for file in page)}
    async for page in files.pages(db, folder_id, kinds=(Kind.CAPTION,), content=True, dated=True):
        for file in page:
            own = stem_of(file.name)
            if (name := stems.get(folded(own), own) + file.name.removeprefix(own).lower()) != file.name:
                found[name] = file
    return found


async def captions_for(db: Database, folder: Folder, stem: str) -> list[File]:
    """Those of one source that are in another letter case than its stem."""
    return [file for name, file in (await captions_in_another_case(db, folder)).items() if stem_of(name) == stem]
