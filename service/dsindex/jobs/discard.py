"""Move images and videos to the trash with their companions. One that another file still needs stays."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dsindex.check.rules.files import SOURCE_KINDS
from dsindex.model import Kind, are_a_models
from dsindex.names import extension_of, stem_of
from dsindex.trainers.base import DryRun
from dsindex.wording import counted

from . import JobError
from .companions import Companions
from .trash import TrashBatch, holds, size_of

_MANGLED = (
    " If PowerShell has changed the letters of its name, give `dsindex find` the option --json, which survives that."
)


@dataclass
class Discarding:
    """`going` has the sources first. `owners` has, for each companion among them, the files that go before it.

    `kept` gives the reason why each of the others stays.
    """

    going: list[str]
    owners: Mapping[str, Collection[str]]
    kept: dict[str, str]
    size_bytes: dict[str, int]
    notes: list[str] = field(default_factory=list)


def plan(paths: Sequence[str], companions: Companions, runs: Sequence[DryRun] = ()) -> Discarding:
    """`paths` are absolute. Raises JobError unless each is an image or a video, or is in the trash already."""
    there = [path for path in paths if os.path.lexists(path)]
    _refuse_missing(set(paths).difference(there), companions)
    going = dict.fromkeys(map(companions.key, there))
    for path in there:
        is_a_source = extension_of(path) in SOURCE_KINDS and not os.path.isdir(path)
        if not (is_a_source or companions.key(path) in companions.sources):
            advice = "`dsindex find FOLDER` lists those of a folder." if os.path.isdir(path) else "Name its image."
            raise JobError(f"{path} is no image or video, so nothing was moved. {advice}")
    owners, kept = _follow(going, companions, {os.path.dirname(path) for path in there})
    for path in [path for path in owners if _may_be_a_model(path, companions)]:
        del going[path], owners[path]
        kept[path] = "it may be a model"
    found = Discarding(list(going), owners, kept | _strangers(going, kept, companions), {})
    found.size_bytes = {path: size_of(Path(path)) for path in going}
    found.notes += _about_lists(going, companions, runs)
    if gone := len(set(paths)) - len(set(there)):
        found.notes.append(f"{counted(gone, 'file is', 'files are')} in the trash already.")
    return found


def move(found: Discarding, batch: TrashBatch) -> list[str]:
    """Gives those that were moved, and adds the others to `kept`."""
    moved = dict[str, None]()
    for path in found.going:
        try:
            if stays := next((owner for owner in found.owners.get(path, ()) if owner not in moved), None):
                found.kept[path] = f"{os.path.basename(stays)} still needs it"
            else:
                batch.take(path)
                moved[path] = None
        except OSError as error:
            found.kept[path] = f"it can't be moved ({error.strerror})"
    return list(moved)


def _refuse_missing(missing: Collection[str], companions: Companions) -> None:
    trashed = {dir: holds(dir, companions.folders.names(dir)) for dir in set(map(os.path.dirname, missing))}
    if unknown := sorted(path for path in missing if os.path.basename(path) not in trashed[os.path.dirname(path)]):
        others = f", and so {counted(len(unknown) - 1, 'is another', 'are others')}" if unknown[1:] else ""
        hint = (
            _MANGLED if "?" in unknown[0] or not unknown[0].isascii() else " Correct the path, or make the list anew."
        )
        raise JobError(f"{unknown[0]} is not there{others}, so nothing was moved.{hint}")


def _follow(
    going: dict[str, None], companions: Companions, dirs: set[str]
) -> tuple[dict[str, Collection[str]], dict[str, str]]:
    """Add what belongs to these alone, and then what belongs to that, such as the caption of a control."""
    owners = dict[str, Collection[str]]()
    while True:
        companions.add(dirs)
        more = {path: its for path, its in companions.owners.items() if path not in going and its <= going.keys()}
        if not more:
            break
        owners |= sorted(more.items())
        going |= dict.fromkeys(sorted(more))
        dirs = {os.path.dirname(path) for path in more if extension_of(path) in SOURCE_KINDS}
    shared = ((path, its) for path, its in companions.owners.items() if path not in going and its & going.keys())
    return owners, {path: f"{os.path.basename(min(its - going.keys()))} still needs it" for path, its in shared}


def _may_be_a_model(path: str, companions: Companions) -> bool:
    file = companions.folders.file(path)
    is_a_cache = file and file.kind == Kind.CACHE
    return bool(is_a_cache and are_a_models(companions.folders.read(path, Kind.CACHE).key_names))


def _strangers(going: Collection[str], kept: Collection[str], companions: Companions) -> dict[str, str]:
    """So that the user hears of what is left behind."""
    stems = defaultdict[str, set[str]](set)
    for path in (path for path in going if extension_of(path) in SOURCE_KINDS):
        stems[os.path.dirname(path)].add(stem_of(path))
    alike = (
        os.path.join(dir, name)
        for dir in stems
        for name in companions.folders.names(dir)
        if stem_of(name) in stems[dir]
    )
    left = (path for path in alike if path not in going and path not in kept and extension_of(path) not in SOURCE_KINDS)
    return dict.fromkeys(left, "it is no companion that dsindex knows")


def _about_lists(going: Collection[str], companions: Companions, runs: Sequence[DryRun]) -> Iterator[str]:
    for run in runs:
        lists = sorted({subset.list_file for subset in run.dataset.subsets if subset.list_file})
        listed = (path for path, use in run.uses.items() if use.is_source and os.path.dirname(path) not in run.listed)
        if lists and (count := sum(companions.key(path) in going for path in listed)):
            yield f"{' or '.join(lists)} names {count:,} of them. Take those out, or the trainer will look for them."
