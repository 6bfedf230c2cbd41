"""Folders that can't be read, that hold faulty shards, or that the trainer passes over."""

import os

from dsindex.formats.shards import FORMATS
from dsindex.formats.shards.base import in_words
from dsindex.model import Kind, Lack, Problem
from dsindex.queries import shards
from dsindex.wording import counted

from ..rule import ON_FOLDERS, ON_SCOPES, FolderCase, Part, ScopeCase, Section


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


@ON_FOLDERS.append
async def partly_read(case: FolderCase) -> list[Problem]:
    if not (count := case.folder.lacking(Lack.TRAITS | Lack.END)):
        return []
    message = f"{counted(count, 'file in it has', 'files in it have')} not been read in full, and may be cut short."
    remedy = "Check again when its drive is there, and the daemon has finished."
    return [Problem.warning(case.folder.path, "not_checked", message, remedy)]


@ON_SCOPES.append
async def passed_over(case: ScopeCase) -> list[Part]:
    if not (case.trainer and case.trainer.passes_over):
        return []
    filled = [folder.path for folder in case.scope.folders if folder.count((Kind.IMAGE,))]
    return [Part.of("", list(case.trainer.passes_over(case.scope.folders[0].path, filled)), Section.LAYOUT)]
