"""What is wrong with an image."""

from dsindex.catalogue import TRUNCATED_IMAGE, UNREADABLE_IMAGE, Problem, ProblemKind
from dsindex.formats.images import UNREAD_EXTENSIONS, why_refused
from dsindex.model import Kind, State, Trait
from dsindex.names import extension_of

from ..rule import Case, rule, who

_JPEG = ("JPEG", "MPO")
_FORMATS = {"jpg": _JPEG, "jpeg": _JPEG, "mpo": _JPEG, "tif": ("TIFF",), "pgm": ("PPM",), "heic": ("HEIF",)}
_ORIENTATIONS = {2: "mirrored", 3: "upside down", 4: "mirrored and upside down"}

FORMAT_MISMATCH = ProblemKind(
    "format_mismatch", "warning", "Give it the extension of its format: some loaders go by the name."
)
EXIF_ROTATED = ProblemKind(
    "exif_rotated", "warning", "Turn the pixels themselves, with `mogrify -auto-orient` or the like."
)
TOO_MANY_PIXELS = ProblemKind("too_many_pixels", "error", "Scale it down.")
DEEP_GREY = ProblemKind("deep_grey", "warning", "Convert it to 8 bits.")
TRANSPARENCY = ProblemKind("transparency", "warning", "Put it on a background. --deep tells which are opaque anyway.")
UNREAD_FORMAT = ProblemKind(
    "unread_format", "warning", "Convert it to PNG or JPEG. With its `codecs` extra, dsindex reads JXL and HEIC."
)


def _has(case: Case, trait: Trait) -> bool:
    return bool(case.file.traits and case.file.traits & trait)


@rule(TRUNCATED_IMAGE, Kind.IMAGE, odd_only=True)
def cut_short(case: Case) -> str | None:
    return (
        "It is cut short, as a download or a copy that stopped leaves a file." if _has(case, Trait.CUT_SHORT) else None
    )


@rule(FORMAT_MISMATCH, Kind.IMAGE, odd_only=True)
def misnamed(case: Case) -> str | None:
    file, extension = case.file, case.file.name.rpartition(".")[2]
    if file.state != State.READ or file.format in _FORMATS.get(extension.lower(), (extension.upper(),)):
        return None
    return f"It is named .{extension}, but its format is {file.format}."


@rule(EXIF_ROTATED, Kind.IMAGE, odd_only=True)
def rotated(case: Case) -> str | None:
    orientation = case.file.orientation or 1
    if orientation == 1 or case.file.state != State.READ:
        return None
    if not (
        ignore := who((each for each in case.context.trainers if each.policy.exif == "ignore"), "ignore", "ignores")
    ):
        return None
    how = _ORIENTATIONS.get(orientation, "sideways")
    return f"Its EXIF orientation is {orientation}, which {ignore}, so it trains {how}."


@rule(TOO_MANY_PIXELS, Kind.IMAGE, odd_only=True)
def huge(case: Case) -> str | None:
    return why_refused(size) if (size := case.file.pixel_size) else None


@rule(DEEP_GREY, Kind.IMAGE, odd_only=True)
def deep(case: Case) -> str | None:
    is_deep = _has(case, Trait.DEEP_GREY)
    return "It has more than 8 bits of grey, so the trainers see it nearly all white." if is_deep else None


@rule(TRANSPARENCY, Kind.IMAGE, odd_only=True)
def transparent(case: Case) -> str | None:
    is_lost = _has(case, Trait.ALPHA) and not (case.use and case.use.keeps_alpha)
    return "It has an alpha channel. Any transparent part is trained in its hidden colour." if is_lost else None


@rule(UNREADABLE_IMAGE, Kind.OTHER, odd_only=True)
def folder_named_like_an_image(case: Case) -> Problem | None:
    """A dry run finds that by opening it."""
    if case.context.run or case.file.kind != Kind.FOLDER:
        return None
    if not any(trainer.lists(case.file.name, Kind.IMAGE) for trainer in case.context.trainers):
        return None
    message = "This folder is named like an image, so the trainers try to open it as one."
    return UNREADABLE_IMAGE.at(case.path, message, "Rename the folder.")


@rule(UNREAD_FORMAT, Kind.OTHER, odd_only=True)
def of_an_unread_format(case: Case) -> str | None:
    """In a dry run, the trainer passes over it too."""
    extension = extension_of(case.file.name)
    is_so = case.file.kind in (Kind.OTHER, Kind.LINK) and extension in UNREAD_EXTENSIONS and not case.context.run
    return f"dsindex doesn't read .{extension} files, so it is in no answer." if is_so else None
