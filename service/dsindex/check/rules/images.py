"""What is wrong with an image."""

import os
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from functools import partial

from dsindex.buckets import Bucketing
from dsindex.model import Folder, Kind, Problem, Scope, Size, State
from dsindex.queries.buckets import histogram
from dsindex.queries.heavy import PLACING
from dsindex.store import files, lookups
from dsindex.store.database import Database
from dsindex.trainers import TRAINERS

from ..rule import ON_IMAGES, ON_OTHERS, ON_SCOPES, Case, Finding, Part, Place, Section

_JPEG = ("JPEG", "MPO")
_FORMATS = {"jpg": _JPEG, "jpeg": _JPEG, "mpo": _JPEG, "tif": ("TIFF",), "pgm": ("PPM",), "heic": ("HEIF",)}
_LISTED = {ending.removeprefix(".") for trainer in TRAINERS.values() for ending in trainer.image_extensions}
_TAKEN = _LISTED | set(map(str.upper, _LISTED))
_THE_TRAINERS = " and ".join(trainer.title for trainer in reversed(TRAINERS.values()) if trainer.image_extensions)
_ORIENTATIONS = {2: "mirrored", 3: "upside down", 4: "mirrored and upside down"}

ON_IMAGES.add_unreadable("unreadable_image", "image", "Replace it with a good copy, or move it away.")


@ON_IMAGES.add("skipped_by_trainer", "warning", "Convert it to PNG or JPEG.")
def skipped(case: Case) -> Finding | None:
    if os.path.normcase(extension := case.located.file.name.rpartition(".")[2]) in _TAKEN:
        return None
    remedy = "Write the extension in lower case." if extension.lower() in _TAKEN else None
    return Finding(f"{_THE_TRAINERS} pass over .{extension} files without a word.", remedy)


@ON_IMAGES.add("format_mismatch", "warning", "Give it the extension of its format: some loaders go by the name.")
def misnamed(case: Case) -> str | None:
    file = case.located.file
    extension = file.name.rpartition(".")[2]
    if file.state != State.READ or file.format in _FORMATS.get(extension.lower(), (extension.upper(),)):
        return None
    return f"It is named .{extension}, but its format is {file.format}."


@ON_IMAGES.add("exif_rotated", "warning", "Turn the pixels themselves, with `mogrify -auto-orient` or the like.")
def rotated(case: Case) -> str | None:
    file = case.located.file
    if file.orientation in (None, 1) or file.state != State.READ:
        return None
    how = _ORIENTATIONS.get(file.orientation or 0, "sideways")
    return f"Its EXIF orientation is {file.orientation}, which {_THE_TRAINERS} ignore, so they see it {how}."


@ON_IMAGES.add("shared_stem", "warning", "Rename one of them, or remove the duplicate.")
def namesake(case: Case) -> str | None:
    twins = [image.file.name for image in case.group.images if image is not case.located]
    return f"It has the same stem as {twins[0]}, so they share a caption and caches." if twins else None


@ON_OTHERS.add("unreadable_image", "error", "Rename the folder.")
def folder_named_like_an_image(case: Case) -> str | None:
    file = case.located.file
    is_so = file.kind == Kind.FOLDER and os.path.normcase(file.name.removeprefix(f"{case.group.stem}.")) in _TAKEN
    return "This folder is named like an image, so the trainers try to open it as one." if is_so else None


@ON_SCOPES.append
async def without_a_bucket(db: Database, scope: Scope, bucketing: Bucketing) -> list[Part]:
    if not bucketing.params.no_upscale:
        return []  # any image can be enlarged to cover a bucket
    turn, by_id = bucketing.params.turn, {folder.id: folder for folder in scope.folders}
    found = await histogram(db, scope, turn)
    lost = ~(await PLACING.run(lambda: bucketing.place(found.width, found.height))).assigned
    sizes = list(map(Size, found.width[lost].tolist(), found.height[lost].tolist()))

    async def read(folder: Folder) -> AsyncGenerator[Sequence[Problem], None]:
        after, message = "", "At {} it gets no bucket under this policy."
        remedy = "Move it away, enlarge it, or allow upscaling."
        while page := await lookups.images_of_sizes(db, folder.id, sizes, after, files.PAGE_ROWS, turn=turn):
            paths = {os.path.join(folder.path, name): size for name, size in page.items()}
            yield [Problem(path, "no_bucket", "error", message.format(size), remedy) for path, size in paths.items()]
            after = max(page)

    counts = await lookups.count_of_sizes(db, by_id, sizes, turn=turn) if sizes else {}
    return [
        Part(
            Place(Section.BUCKETS, by_id[id].path), Counter({("no_bucket", "error"): images}), partial(read, by_id[id])
        )
        for id, images in counts.items()
    ]
