"""A folder's sub-folders as classes, numbered and ordered as torchvision's ImageFolder does it."""

import json
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from pydantic import BaseModel, Field

from dsindex.errors import BadFile, WouldMislead
from dsindex.formats import labels
from dsindex.kinds import is_hidden
from dsindex.model import Folder, Kind, Scope, Trait
from dsindex.store import classes, files
from dsindex.store.database import Database

from .answers import Answer, last_line, line
from .selection import Selection

EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_TRAIN = "train"
SPLITS = (_TRAIN, "val", "valid", "validation", "test")
_EXAMPLES = 20


class Class(BaseModel):
    index: int
    id: str = Field(description="The folder's name.", examples=["n01440764"])
    name: str = Field(description="From labels.txt, else the id.", examples=["tench"])
    images: int


class Classes(Answer):
    classes: list[Class]
    unreadable: int = Field(description="Files that ImageFolder would list and then fail to load.")
    unreadable_examples: list[str]
    warnings: list[str]


class Gap(NamedTuple):
    """The classes that `split` lacks and `other` has."""

    split: str
    other: str
    class_ids: list[str]


def neighbours(dir: str) -> list[str]:
    """The folders whose own files `summary` looks at: where labels may lie, and the other splits."""
    parent, name = os.path.split(os.path.normpath(dir))
    return [dir, parent, *(os.path.join(parent, split) for split in SPLITS if name in SPLITS and split != name)]


async def summary(db: Database, scope: Scope, indexed_neighbours: Sequence[Folder], skip_hidden: bool) -> Classes:
    top, found, around = scope.folders[0], _classes(scope), {folder.path: folder for folder in indexed_neighbours}
    counts = await classes.readable(db, scope.folders[1:], EXTENSIONS)
    names, warnings = await _display_names(db, scope, [top, around.get(os.path.dirname(top.path))], list(found))
    if ignored := await ignored_classes(db, scope, skip_hidden):
        warnings.append(f"ImageFolder would also number these folders, which are ignored: {_some(ignored)}.")
    rows = []
    unreadable: list[str] = []
    for index, (class_id, folders) in enumerate(found.items()):
        images = sum(counts.get(folder.id, 0) for folder in folders)
        rows.append(Class(index=index, id=class_id, name=names.get(class_id, class_id), images=images))
        for folder in folders:
            broken = await classes.unreadable(db, folder, EXTENSIONS)
            unreadable += (os.path.relpath(os.path.join(folder.path, name), top.path) for name in broken)
    if empty := [row.id for row in rows if not row.images]:
        warnings.append(f"These classes in {top.path} have no image, which ImageFolder refuses: {_some(empty)}.")
    own = os.path.basename(top.path)
    for split, other, lacking in gaps(await _splits(db, top, around)):
        if own in (split, other):
            warnings.append(f"{split} lacks classes that {other} has, so their labels differ: {_some(lacking)}.")
    examples = unreadable[:_EXAMPLES]
    return Classes(
        classes=rows, unreadable=len(unreadable), unreadable_examples=examples, warnings=warnings, **scope.caveats
    )


async def ignored_classes(db: Database, scope: Scope, skip_hidden: bool) -> list[str]:
    """The folders that are left out on purpose. Raises WouldMislead at any other."""
    top = scope.folders[0]
    pages = files.pages(db, top.id, kinds=(Kind.IGNORED,))
    names = [file.name async for page in pages for file in page if file.traits == Trait.FOLDER]
    if not skip_hidden and (hidden := list(filter(is_hidden, names))):
        raise WouldMislead(
            "hidden_class",
            f"ImageFolder takes {_some(hidden)} in {top.path} for a class, and then stops or shifts its labels. "
            "Move it out of that folder, or skip hidden folders if your own loader does.",
        )
    return names


async def stream(db: Database, scope: Scope) -> AsyncIterator[bytes]:
    images, caveats = 0, scope.caveats
    for index, folders in enumerate(_classes(scope).values()):
        for folder in folders:
            async for page in Selection(db, scope).pages_of(folder):
                columns = {key: json.loads(getattr(page, key)) for key in ("name", "width", "height")}
                kept = [name.lower().endswith(EXTENSIONS) for name in columns["name"]]
                if count := sum(kept):
                    images += count
                    columns = {key: list(compress(values, kept)) for key, values in columns.items()}
                    yield line({"dir": folder.path, "class_index": [index] * count, **columns})
    yield last_line(scope, caveats, images=images)


def _classes(scope: Scope) -> dict[str, list[Folder]]:
    """Each class's folders. The scope's order, by path as a string, is ImageFolder's within a class."""
    start = len(os.path.join(scope.folders[0].path, ""))
    found = defaultdict(list)
    for folder in scope.folders[1:]:
        found[folder.path[start:].partition(os.sep)[0]].append(folder)
    return dict(sorted(found.items()))


async def _display_names(
    db: Database, scope: Scope, places: Sequence[Folder | None], class_ids: list[str]
) -> tuple[dict[str, str], list[str]]:
    """The names from the first labels file in `places`, and what is wrong with it."""
    for folder in filter(None, places):
        file = (await files.named(db, folder.id, [labels.NAME], content=True)).get(labels.NAME)
        if not file or file.kind != Kind.CAPTION:
            continue
        path = os.path.join(folder.path, file.name)
        try:
            if file.content is None:
                raise BadFile(file.error or "it has not been read yet")
            if not scope.is_inside(file.target or os.path.join(folder.real, file.name)):
                raise BadFile("it links to a file outside every root")
            if not (names := labels.parse(file.content, class_ids)) and class_ids:
                raise BadFile(f"it names no class. Write rows like `{class_ids[0]},its name`")
        except BadFile as fault:
            return {}, [f"{path} is not used: {fault}."]
        unnamed = [class_id for class_id in class_ids if class_id not in names]
        return names, [f"{path} has no name for: {_some(unnamed)}."] if unnamed else []
    return {}, []


async def _splits(db: Database, top: Folder, around: Mapping[str, Folder]) -> dict[str, set[str]]:
    found = {}
    for split in SPLITS:
        if folder := around.get(os.path.join(os.path.dirname(top.path), split)):
            pages = files.pages(db, folder.id, kinds=(Kind.FOLDER,))
            found[split] = {file.name async for page in pages for file in page}
    return found


def gaps(splits: Mapping[str, set[str]]) -> Iterator[Gap]:
    """Between train and each split that shares some class with it."""
    train = splits.get(_TRAIN, set())
    for split, class_ids in splits.items():
        if class_ids & train:
            if only_train := sorted(train - class_ids):
                yield Gap(split, _TRAIN, only_train)
            if only_here := sorted(class_ids - train):
                yield Gap(_TRAIN, split, only_here)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")
