"""Folders that can't be read in full, or that hold faulty shards."""

import os
from collections.abc import Iterator
from typing import get_args

from dsindex.catalogue import NOT_CHECKED, Problem, ProblemKind
from dsindex.formats import video
from dsindex.formats.shards import FORMATS
from dsindex.formats.shards.base import ShardSet, in_words
from dsindex.model import Folder, Lack, ShardState
from dsindex.queries import shards
from dsindex.store.database import Database
from dsindex.wording import counted

from ..rules.files import partly_read

UNREADABLE_FOLDER = ProblemKind("unreadable_folder", "error", "Give read permission, or mend the link.")
_OF_SHARDS = {
    state: ProblemKind(f"shard_{state}", "error", "Let the daemon's user read the file.")
    for state in get_args(ShardState)
    if state != "ok"
}


async def problems_of(db: Database, folder: Folder) -> list[Problem]:
    of_shards = [problem for found in await shards.sets_of(db, folder) for problem in _faulty_shards(found)]
    return [*_unread(folder), *of_shards, *partly_read(folder.path, folder.lacking(Lack.TRAITS | Lack.END))]


def _unread(folder: Folder) -> Iterator[Problem]:
    if folder.is_cut:
        message = "It is one of too many ways, through links within links, to one folder, so it was not checked."
        yield UNREADABLE_FOLDER.at(folder.path, message, "Remove some of the links.", stops=False)
    elif folder.error:
        message = f"The folder can't be read ({folder.error}), so what it holds now was not checked."
        yield UNREADABLE_FOLDER.at(folder.path, message)
    if not video.HAS_READER and (count := folder.unread_videos):
        message = f"{counted(count, 'video')} in this folder could not be read, for want of PyAV."
        yield NOT_CHECKED.at(folder.path, message, video.NO_READER)


def _faulty_shards(found: ShardSet) -> Iterator[Problem]:
    yield from found.faults
    for shard in (shard for shard in found.shards if shard.state != "ok"):
        message = f"The shard is {in_words(shard.state)}{f': {shard.reason}' if shard.reason else ''}."
        remedy = FORMATS[found.format].remedy if shard.needs_redoing else ""
        yield _OF_SHARDS[shard.state].at(os.path.join(found.dir, shard.name), message, remedy)
