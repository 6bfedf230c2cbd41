"""Folders that can't be read, that hold faulty shards, or whose splits have different classes."""

import os
from collections import defaultdict

from dsindex.buckets import Bucketing
from dsindex.formats.shards import FORMATS
from dsindex.formats.shards.base import in_words
from dsindex.model import Problem, Scope
from dsindex.queries import classes, shards
from dsindex.store.database import Database

from ..rule import ON_FOLDERS, ON_SCOPES, FolderCase, Part


@ON_FOLDERS.append
async def unreadable(case: FolderCase) -> list[Problem]:
    if case.folder.is_cut:
        message = "It is one of too many ways, through links within links, to one folder, so it was not checked."
        return [Problem(case.folder.path, "unreadable_folder", "warning", message, "Remove some of the links.")]
    if not case.folder.error:
        return []
    message = f"The folder can't be read ({case.folder.error}), so what it holds now was not checked."
    return [Problem(case.folder.path, "unreadable_folder", "error", message, "Give read permission, or mend the link.")]


@ON_FOLDERS.append
async def faulty_shards(case: FolderCase) -> list[Problem]:
    problems = []
    for found in await shards.sets_of(case.db, case.folder):
        problems += found.faults
        for shard in (shard for shard in found.shards if shard.state != "ok"):
            message = f"The shard is {in_words(shard.state)}{f': {shard.reason}' if shard.reason else ''}."
            remedy = FORMATS[found.format].remedy if shard.needs_redoing else "Let the daemon's user read the file."
            problems.append(
                Problem(os.path.join(found.dir, shard.name), f"shard_{shard.state}", "error", message, remedy)
            )
    return problems


@ON_SCOPES.append
async def missing_classes(db: Database, scope: Scope, bucketing: Bucketing) -> list[Part]:
    datasets: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for folder in scope.folders[1:]:
        above, class_id = os.path.split(folder.path)
        dataset, split = os.path.split(above)
        if split in classes.SPLITS:
            datasets[dataset][split].add(class_id)
    problems, remedy = [], "Add the class to this split, or remove it from the other."
    for dataset, splits in datasets.items():
        for split, other, class_ids in classes.gaps(splits):
            message = f"{other} has this class and {split} lacks it, so the labels after it differ."
            paths = (os.path.join(dataset, split, class_id) for class_id in class_ids)
            problems += [Problem(path, "class_missing", "warning", message, remedy) for path in paths]
    return [Part.of("", problems)]
