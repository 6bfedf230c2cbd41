"""DINOv2's "extra" files, from the index instead of a scan.

The entries hold no paths: DINOv2 rebuilds each from a class and a number. Its own dump accepts files that it
then can't find, so every name is checked here before anything is written. A link tree supplies the names
that a dataset lacks.
"""

import os
import re
import shutil
import tempfile
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dsindex_client import Client, DataChanged, Sync
from dsindex_client.paths import absolute

from .. import JobError
from ..atomic import atomic_file, refuse_to_overwrite
from ..omissions import CutShort
from .request import Request

_NO_CLASS = 2**32 - 1
_NUMBER = re.compile(r"_([0-9]{1,10})\.JPEG\Z")
_LINK_TREE = "pass --link-tree DIR, which makes links with the right names"


@dataclass
class _Split:
    name: str
    folder: Path
    ids: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    numbers: "array[int]" = field(default_factory=lambda: array("I"))
    class_indices: "array[int]" = field(default_factory=lambda: array("I"))
    unreadable: int = 0
    passing: set[str] | None = None  # under filters
    warnings: list[str] = field(default_factory=list)

    def relative_path(self, class_index: int, number: int) -> str:
        """Where DINOv2 looks, under the split's folder."""
        if self.name == "test":
            return f"ILSVRC2012_test_{number:08d}.JPEG"
        class_id = self.ids[class_index]
        stem = f"{class_id}_{number}" if self.name == "train" else f"ILSVRC2012_val_{number:08d}"
        return os.path.join(class_id, stem + ".JPEG")

    @property
    def files(self) -> list[str]:
        kinds = ("entries",) if self.name == "test" else ("entries", "class-ids", "class-names")
        return [f"{kind}-{self.name.upper()}.npy" for kind in kinds]


def export(request: Request) -> str:
    client, root, out, link_tree = request.client, Path(absolute(request.dir)), request.out, request.link_tree
    force, sync = request.force, request.sync
    folders = {entry.name for entry in client.entries(root, sync=sync, kinds=()) if entry.type == "folder"}
    splits = [_Split(name, root / name) for name in ("train", "val", "test") if name in folders]
    if not splits and not link_tree:
        raise JobError(f"{root} has no train, val or test folder. To train on its class folders, {_LINK_TREE}.")
    splits = splits or [_Split("train", root)]
    for split in splits if request.filters else ():
        split.passing = {image.path for image in client.images(split.folder, sync=sync, filters=request.filters)}
    for name in chain.from_iterable(split.files for split in splits):
        refuse_to_overwrite(out / name, force=force)
    _check_classes(client, [split for split in splits if split.name != "test"], sync)
    if link_tree:
        _link_all(client, splits, Path(absolute(link_tree)), force, sync)
    else:
        for split in splits:
            _check_names(client, split, sync)
    for split in splits:
        for name, values in zip(split.files, _arrays(split), strict=False):
            with atomic_file(out / name, force=force) as file:
                np.save(file, values)
    counts = ", ".join(f"{len(split.numbers):,} {split.name}" for split in splits)
    notes = [f"Wrote entries to {out}. Images: {counts}."]
    if link_tree:
        notes.append(f"Give DINOv2 root={link_tree}.")
    if unreadable := sum(split.unreadable for split in splits):
        notes.append(f"Unreadable files left out: {unreadable:,}. See `dsindex check`.")
    return " ".join(dict.fromkeys(chain(notes, *(split.warnings for split in splits))))


def _check_classes(client: Client, splits: list[_Split], sync: Sync) -> None:
    """Each split numbers its own folders."""
    found = [[each["id"] for each in client.classes(split.folder, sync=sync)["classes"]] for split in splits]
    if len(found) == 2 and all(found):
        for split, own, other in zip(splits, found, reversed(found), strict=True):
            if lacking := sorted(set(other) - set(own)):
                raise JobError(
                    f"{split.folder} lacks the class {lacking[0]}, so the labels of train and val would differ. "
                    "Nothing was written. Give the class an image there, or remove it from the other split."
                )


def _samples(client: Client, split: _Split, sync: Sync, *, strict: bool) -> Iterator[tuple[str, int]]:
    """Each image's path and class, in DINOv2's order. Fills in what else the split needs."""
    answer = client.classes(split.folder, sync=sync if split.name == "test" else "none")
    cut_short = CutShort(client, split.folder)
    unreadable = [str(split.folder / path) for path in answer["unreadable_examples"]]
    split.unreadable = answer["unreadable"]
    samples: Iterator[tuple[str, int]] = (
        (each.path, each.class_index) for each in client.class_samples(split.folder, sync="none")
    )
    if split.name == "test":
        loose = [
            entry for entry in client.entries(split.folder, sync="none", kinds=("image",)) if entry.type != "folder"
        ]
        broken = [entry.name for entry in loose if not entry.size and _NUMBER.search(entry.name)]
        unreadable += (str(split.folder / name) for name in broken)
        split.unreadable += len(broken)
        samples = chain(((str(split.folder / entry.name), 0) for entry in loose if entry.size), samples)
        samples = ((path, _NO_CLASS) for path, _ in samples)
    else:
        split.ids = [found["id"] for found in answer["classes"]]
        split.names = [found["name"] for found in answer["classes"]]
        split.warnings = answer["warnings"]
    if strict and unreadable:
        raise JobError(
            f"DINOv2 could not read {unreadable[0]} (unreadable in {split.name}: {split.unreadable:,}), "
            "so nothing was written. Replace or remove them, or pass --link-tree DIR, which leaves them out."
        )
    prefixes = [os.path.join(split.folder, class_id, "") for class_id in split.ids]
    for path, index in samples:
        if index != _NO_CLASS and not path.startswith(tuple(prefixes[index : index + 1])):
            raise DataChanged(f"The classes in {split.folder} changed meanwhile. Export again.")
        if split.passing is None or path in split.passing:
            cut_short.refuse_any([path])
            yield path, index
    if not split.numbers:
        where = "" if split.name == "test" else " in class folders"
        raise JobError(f"{split.folder} has no images{where}, so nothing was written. Fill or move the folder.")


def _check_names(client: Client, split: _Split, sync: Sync) -> None:
    prefix = os.path.join(split.folder, "")
    for path, class_index in _samples(client, split, sync, strict=True):
        match = _NUMBER.search(path)
        number = int(match[1]) if match and int(match[1]) <= _NO_CLASS else 1
        if path != (expected := prefix + split.relative_path(class_index, number)):
            raise JobError(
                f"DINOv2 could not read back {path}: it looks only for names like {expected}. "
                f"Nothing was written. Rename the files, or {_LINK_TREE}."
            )
        split.numbers.append(number)
        split.class_indices.append(class_index)


def _link_all(client: Client, splits: list[_Split], tree: Path, force: bool, sync: Sync) -> None:
    """Build the tree beside its place and move it in, so that a failure leaves none."""
    try:
        _check_place(tree, splits, force)
        tree.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".dsindex-", dir=tree.parent) as scratch:
            draft = Path(scratch, "tree")
            for split in splits:
                _link(client, split, draft / split.name, sync)
            if tree.exists():
                shutil.rmtree(tree)
            draft.rename(tree)
    except OSError as error:
        raise JobError(f"Can't make the link tree {tree}: {error.strerror or error}.") from error


def _link(client: Client, split: _Split, folder: Path, sync: Sync) -> None:
    last_class = None
    for number, (path, class_index) in enumerate(_samples(client, split, sync, strict=False), 1):
        link = os.path.join(folder, split.relative_path(class_index, number))
        if class_index != last_class:
            os.makedirs(os.path.dirname(link))
            last_class = class_index
        os.symlink(path, link)
        split.numbers.append(number)
        split.class_indices.append(class_index)


def _check_place(tree: Path, splits: list[_Split], force: bool) -> None:
    real = tree.resolve()
    for split in splits:
        if real.is_relative_to(folder := split.folder.resolve()) or folder.is_relative_to(real):
            raise JobError(f"The link tree {tree} would overlap the images in {split.folder}. Put it elsewhere.")
    if not tree.exists() or not any(tree.iterdir()):
        return
    if not force:
        raise JobError(f"{tree} is not empty, so it was left as it is. Pass --force to replace its links.")
    for folder_name, _, names in os.walk(tree):
        for name in names:
            if not os.path.islink(path := os.path.join(folder_name, name)):
                raise JobError(f"{path} is not a link, so {tree} was left as it is. Choose an empty folder.")


def _arrays(split: _Split) -> tuple[NDArray[Any], ...]:
    """The entries, the class ids and the class names."""
    ids, names = np.array(split.ids, str), np.array(split.names, str)
    id_type, name_type = (ids.dtype, names.dtype) if split.ids else ("<U0", "<U0")
    fields = [("actual_index", "<u4"), ("class_index", "<u4"), ("class_id", id_type), ("class_name", name_type)]
    entries = np.zeros(len(split.numbers), fields)
    entries["actual_index"], entries["class_index"] = split.numbers, split.class_indices
    if split.ids:
        entries["class_id"], entries["class_name"] = (ids[entries["class_index"]], names[entries["class_index"]])
    return entries, ids, names
