"""What would stop torchvision's ImageFolder, or shift its labels."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from dsindex.model import Folder, Kind, Problem, Scope, Severity, Trait
from dsindex.queries import classes
from dsindex.store import files

from ..rule import ON_IMAGES, ON_SCOPES, Case, Part, ScopeCase, Section

# These are about other trainers, and say nothing of class folders.
MOOT = ("missing_caption", "orphan_caption", "shared_stem", "skipped_by_trainer")
_IS_A_CLASS = "ImageFolder takes this folder for a class. It stops if that has no image, and else its labels shift."


class ClassRoot(NamedTuple):
    """A folder of classes, with the folders of each. Unless it is named like a split, that is a guess."""

    folder: Folder
    members: dict[str, list[Folder]]

    @property
    def severity(self) -> Severity:
        return "error" if os.path.basename(self.folder.path) in classes.SPLITS else "warning"

    @property
    def below(self) -> list[Folder]:
        return [folder for folders in self.members.values() for folder in folders]


def class_roots(scope: Scope, captioned: Collection[Folder]) -> list[ClassRoot]:
    """Splits whose sub-folders have no captions or caches, or else the scope's own folder if it looks like one."""
    by_path = {folder.path: folder for folder in scope.folders}
    splits = [folder for folder in scope.folders if os.path.basename(folder.path) in classes.SPLITS]
    candidates = {folder.path: ClassRoot(folder, defaultdict(list)) for folder in splits or scope.folders[:1]}
    for path, folder in by_path.items():
        while (above := os.path.dirname(path)) in by_path and above != path:
            if above in candidates:
                candidates[above].members[os.path.basename(path)].append(folder)
                break
            path = above

    def is_of_classes(root: ClassRoot) -> bool:
        if any(folder in captioned or folder.count((Kind.CACHE, Kind.VIDEO, Kind.SHARD)) for folder in root.below):
            return False
        filled = sum(any(folder.count((Kind.IMAGE,)) for folder in folders) for folders in root.members.values())
        own, below = root.folder.count((Kind.IMAGE,)), sum(folder.count((Kind.IMAGE,)) for folder in root.below)
        return own < below and (filled > 1 or bool(splits and not own))

    return list(filter(is_of_classes, candidates.values()))


@ON_IMAGES.add("skipped_by_loader", "warning", "Convert it to PNG or JPEG.")
def skipped(case: Case) -> str | None:
    """Counted everywhere, and reported in class folders."""
    name = case.located.file.name
    is_taken = name.lower().endswith(classes.EXTENSIONS)
    return None if is_taken else f"ImageFolder passes over .{name.rpartition('.')[2]} files without a word."


def empty_classes(root: ClassRoot, skipped_in: dict[str, int]) -> Iterator[Problem]:
    """`skipped_in` counts the images that ImageFolder passes over, by folder."""
    message, remedy = "This class has no image, which ImageFolder refuses.", "Add one, or remove it from every split."
    for folders in root.members.values():
        if not any(folder.count((Kind.IMAGE,)) > skipped_in.get(folder.path, 0) or folder.error for folder in folders):
            yield Problem(folders[0].path, "empty_class", root.severity, message, remedy)


async def hidden_names(case: ScopeCase, root: ClassRoot) -> list[Problem]:
    """dsindex ignores these, but ImageFolder doesn't."""
    found = []
    for folder in (folder for folder in (root.folder, *root.below) if folder.count((Kind.IGNORED,))):
        for file in [file async for page in files.pages(case.db, folder.id, kinds=(Kind.IGNORED,)) for file in page]:
            is_folder, is_image = file.traits == Trait.FOLDER, file.name.lower().endswith(classes.EXTENSIONS)
            severity = root.severity
            if folder is root.folder:
                message = _IS_A_CLASS if is_folder else None
            elif file.name.startswith("._") and is_image:
                message = "ImageFolder takes this side file of macOS for an image, and stops when it comes to it."
            else:
                severity, what = "warning", "the images in it" if is_folder else "it"
                message = (
                    f"It is hidden or ignored, yet ImageFolder trains on {what}." if is_folder or is_image else None
                )
            if message:
                found.append(
                    Problem(os.path.join(folder.path, file.name), "hidden_name", severity, message, "Remove it.")
                )
    return found


@ON_SCOPES.append
async def missing_classes(case: ScopeCase) -> list[Part]:
    datasets: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for folder in case.scope.folders[1:]:
        above, class_id = os.path.split(folder.path)
        dataset, split = os.path.split(above)
        if split in classes.SPLITS:
            datasets[dataset][split].add(class_id)
    problems, remedy = [], "Add the class to this split with an image at least, or remove it from the other."
    for dataset, splits in datasets.items():
        for split, other, class_ids in classes.gaps(splits):
            message = f"{other} has this class and {split} lacks it, so the labels after it differ."
            paths = (os.path.join(dataset, split, class_id) for class_id in class_ids)
            problems += [Problem.warning(path, "class_missing", message, remedy) for path in paths]
    return [Part.of("", problems, Section.SPLITS)]
