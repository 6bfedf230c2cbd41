"""What is wrong with an image."""

import os

from dsindex.formats.images import SCALE_DOWN, UNREAD_EXTENSIONS, why_refused
from dsindex.model import Kind, State, Trait
from dsindex.trainers import TRAINERS

from ..rule import ON_IMAGES, ON_OTHERS, Case, Finding

_JPEG = ("JPEG", "MPO")
_FORMATS = {"jpg": _JPEG, "jpeg": _JPEG, "mpo": _JPEG, "tif": ("TIFF",), "pgm": ("PPM",), "heic": ("HEIF",)}
_LISTED = {ending.removeprefix(".") for trainer in TRAINERS.values() for ending in trainer.image_extensions}
_TAKEN = _LISTED | set(map(str.upper, _LISTED))
_THE_TRAINERS = " and ".join(trainer.title for trainer in reversed(TRAINERS.values()) if trainer.image_extensions)
_ORIENTATIONS = {2: "mirrored", 3: "upside down", 4: "mirrored and upside down"}

ON_IMAGES.add_unreadable("unreadable_image", "image", "Replace it with a good copy, or move it away.")


@ON_IMAGES.add("truncated_image", "error", "Replace it with a good copy, or move it away.")
def cut_short(case: Case) -> str | None:
    is_cut = (case.located.file.traits or 0) & Trait.CUT_SHORT
    return "It is cut short, as a download or a copy that stopped leaves a file." if is_cut else None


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


@ON_IMAGES.add("too_many_pixels", "error", SCALE_DOWN)
def huge(case: Case) -> str | None:
    size = case.located.file.pixel_size
    return why_refused(size) if size else None


@ON_IMAGES.add("deep_grey", "warning", "Convert it to 8 bits.")
def deep(case: Case) -> str | None:
    is_deep = (case.located.file.traits or 0) & Trait.DEEP_GREY
    return "It has more than 8 bits of grey, so the trainers see it nearly all white." if is_deep else None


@ON_IMAGES.add(
    "transparency", "warning", "Put it on a background, or set alpha_mask. --deep tells which are opaque anyway."
)
def transparent(case: Case) -> str | None:
    has_alpha = (case.located.file.traits or 0) & Trait.ALPHA
    return "It has an alpha channel. Any transparent part is trained in its hidden colour." if has_alpha else None


@ON_IMAGES.add("shared_stem", "warning", "Rename one of them, or remove the duplicate.")
def namesake(case: Case) -> str | None:
    twins = [image.file.name for image in case.group.images if image is not case.located]
    return f"It has the same stem as {twins[0]}, so they share a caption and caches." if twins else None


@ON_OTHERS.add("unreadable_image", "error", "Rename the folder.")
def folder_named_like_an_image(case: Case) -> str | None:
    file = case.located.file
    is_so = file.kind == Kind.FOLDER and os.path.normcase(file.name.removeprefix(f"{case.group.stem}.")) in _TAKEN
    return "This folder is named like an image, so the trainers try to open it as one." if is_so else None


@ON_OTHERS.add(
    "unread_format", "warning", "Convert it to PNG or JPEG. With its `codecs` extra, dsindex reads JXL and HEIC."
)
def of_an_unread_format(case: Case) -> str | None:
    file = case.located.file
    extension = file.name.rpartition(".")[2].lower()
    is_so = file.kind in (Kind.OTHER, Kind.LINK) and extension in UNREAD_EXTENSIONS
    return f"dsindex doesn't read .{extension} files, so it is in no answer." if is_so else None
