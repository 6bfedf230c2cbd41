"""The images that a trainer doesn't train on, to go by their names: masks, say, or those of another format."""

import os
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from dsindex.model import Folder, Kind
from dsindex.store import lookups, selecting
from dsindex.store.database import Database
from dsindex.trainers.base import Trainer

from . import pages

# For each index: (trainer, folder's id) -> the folder's version, and its count then.
_COUNTED: WeakKeyDictionary[Database, dict[tuple[Trainer, int], tuple[int, int]]] = WeakKeyDictionary()


def taken(trainer: Trainer, folder: Folder, names: Sequence[str]) -> list[bool]:
    is_its_own = os.path.basename(folder.path) in trainer.own_folders
    return [not is_its_own and trainer.lists(name, Kind.IMAGE) for name in names]


async def by_folder(db: Database, folders: Sequence[Folder], trainer: Trainer) -> dict[int, int]:
    """How many, by the id of each folder that has any. Only a folder that has changed is looked at again."""
    counted, folders = _COUNTED.setdefault(db, {}), [folder for folder in folders if folder.images]
    due = {each.id: each.version for each in folders if counted.get((trainer, each.id), (-1,))[0] != each.version}
    endings, marks = trainer.extensions[Kind.IMAGE], trainer.companion_marks
    doubtful = set(await lookups.with_other_images(db, due, endings, marks)) if due else set()
    for folder in (folder for folder in folders if folder.id in due):
        is_doubtful = folder.id in doubtful or os.path.basename(folder.path) in trainer.own_folders
        counted[trainer, folder.id] = due[folder.id], await _count(db, folder, trainer) if is_doubtful else 0
    return {folder.id: count for folder in folders if (count := counted[trainer, folder.id][1])}


async def _count(db: Database, folder: Folder, trainer: Trainer) -> int:
    count = 0
    after: str | None = ""
    while after is not None:
        rows = await selecting.images(db, folder.id, after, pages.IMAGES)
        count, after = count + taken(trainer, folder, rows.names).count(False), rows.last(pages.IMAGES)
    return count
