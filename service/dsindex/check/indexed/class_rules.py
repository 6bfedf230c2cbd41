"""What would stop torchvision's ImageFolder, or shift its labels."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from dsindex.catalogue import Problem, ProblemKind, ProblemScope
from dsindex.model import Folder, Kind, Scope
from dsindex.queries import classes
from dsindex.store import files
from dsindex.store.database import Database
from dsindex.trainers.registry import with_repeat_folders

from ..rule import Case, rule

SKIPPED_BY_LOADER = ProblemKind("skipped_by_loader", "warning", "Convert it to PNG or JPEG.", ProblemScope.CLASS_FOLDER)
EMPTY_CLASS = ProblemKind("empty_class", "error", "Add one, or remove it from every split.", ProblemScope.CLASS_FOLDER)
HIDDEN_NAME = ProblemKind("hidden_name", "error", "Remove it.", ProblemScope.CLASS_FOLDER)
CLASS_MISSING = ProblemKind(
    "class_missing", "warning", "Add the class to this split with an image at least, or remove it from the other."
)
_IS_A_CLASS = "ImageFolder takes this folder for a class. It stops if that has no image, and else its labels shift."


class ClassRoot(NamedTuple):
    """A folder of classes, with the folders of each. Unless it is named like a split, that is a guess."""

    folder: Folder
    members: dict[str, list[Folder]]

    @property
    def is_sure(self) -> bool:
        return os.path.basename(self.folder.path) in classes.SPLITS

    @property
    def below(self) -> list[Folder]:
        return [folder for folders in self.members.values() for folder in folders]


def class_roots(scope: Scope, captioned: Collection[Folder]) -> list[ClassRoot]:
    """Splits whose sub-folders have no captions or caches, or else the scope's own folder if it looks like one."""
    by_path = {folder.path: folder for folder in scope.folders}
    splits = [folder for folder in scope.folders if os.path.basename(folder.path) in classes.SPLITS]
    candidates = {folder.path: ClassRoot(folder, defaultdict(list)) for folder in splits or scope.tops}
    for path, folder in by_path.items():
        while (above := os.path.dirname(path)) in by_path and above != path:
            if above in candidates:
                candidates[above].members[os.path.basename(path)].append(folder)
                break
            path = above

    def is_of_classes(root: ClassRoot) -> bool:
        if not splits and all(map(with_repeat_folders()[1].is_named_so, root.members)):
            return False
        if any(folder in captioned or folder.count((Kind.CACHE, Kind.VIDEO, Kind.SHARD)) for folder in root.below):
            return False
        filled = sum(any(folder.count((Kind.IMAGE,)) for folder in folders) for folders in root.members.values())
        own, below = root.folder.count((Kind.IMAGE,)), sum(folder.count((Kind.IMAGE,)) for folder in root.below)
        return own < below and (filled > 1 or bool(splits and not own))

    return list(filter(is_of_classes, candidates.values()))


@rule(SKIPPED_BY_LOADER, Kind.IMAGE, odd_only=True)
def skipped(case: Case) -> str | None:
    """Counted wherever no other trainer is in question, and reported in class folders."""
    name = case.file.name
    is_sound = case.context.run or name.lower().endswith(classes.EXTENSIONS)
    return None if is_sound else f"ImageFolder passes over .{name.rpartition('.')[2]} files without a word."


def empty_classes(root: ClassRoot, skipped_in: dict[str, int]) -> Iterator[Problem]:
    """`skipped_in` counts the images that ImageFolder passes over, by folder."""
    message = "This class has no image, which ImageFolder refuses."
    for folders in root.members.values():
        if not any(folder.count((Kind.IMAGE,)) > skipped_in.get(folder.path, 0) or folder.error for folder in folders):
            yield EMPTY_CLASS.at(folders[0].path, message, stops=root.is_sure)


async def hidden_names(db: Database, root: ClassRoot) -> list[Problem]:
    """dsindex ignores these, but ImageFolder doesn't."""
    found = []
    for folder in (folder for folder in (root.folder, *root.below) if folder.count((Kind.IGNORED,))):
        for file in [file async for page in files.pages(db, folder.id, kinds=(Kind.IGNORED,)) for file in page]:
            is_folder, is_image = file.is_folder, file.name.lower().endswith(classes.EXTENSIONS)
            stops = root.is_sure
            if folder is root.folder:
                message = _IS_A_CLASS if is_folder else None
            elif file.name.startswith("._") and is_image:
                message = "ImageFolder takes this side file of macOS for an image, and stops when it comes to it."
            else:
                stops, what = False, "the images in it" if is_folder else "it"
                message = (
                    f"It is hidden or ignored, yet ImageFolder trains on {what}." if is_folder or is_image else None
                )
            if message:
                found.append(HIDDEN_NAME.at(os.path.join(folder.path, file.name), message, stops=stops))
    return found


def missing_classes(scope: Scope) -> Iterator[Problem]:
    datasets: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for folder in scope.folders[1:]:
        above, class_id = os.path.split(folder.path)
        dataset, split = os.path.split(above)
        if split in classes.SPLITS:
            datasets[dataset][split].add(class_id)
    for dataset, splits in datasets.items():
        for split, other, class_ids in classes.gaps(splits):
            message = f"{other} has this class and {split} lacks it, so the labels after it differ."
            yield from (CLASS_MISSING.at(os.path.join(dataset, split, class_id), message) for class_id in class_ids)
