"""What is wrong with an image's captions, and which captions have no image."""

import re

from dsindex.formats import captions
from dsindex.model import Kind, Problem
from dsindex.sidecars import is_indexed_caption

from ..rule import ON_CAPTIONS, ON_FOLDERS, ON_IMAGES, ON_OTHERS, Case, FolderCase, Judge, Options

_NO_CAPTION = re.compile(r"readme|licen[cs]e|labels|classes|notes?$|requirements|.*prompts?$", re.IGNORECASE)

ON_CAPTIONS.add_unreadable("unreadable_caption", "caption", "Replace it with a text file.")


def _caption(options: Options) -> str:
    return f"{options.caption_ending} caption" if options.caption_ending else "caption"


@ON_IMAGES.add(
    "missing_caption", "warning", "Write one beside it: musubi-tuner drops the image, and sd-scripts trains it without."
)
def missing(case: Case) -> str | None:
    if case.captions:
        return None
    near = "".join(
        f" {other.file.name} doesn't count." for other in case.group.others if other.file.kind == Kind.CAPTION
    )
    return f"It has no {_caption(case.context.options)}.{near}"


@ON_FOLDERS.append
async def all_missing(case: FolderCase) -> list[Problem]:
    """Stands for `missing` in such a folder."""
    if case.has_captions or not case.folder.count((Kind.IMAGE,)):
        return []
    message = f"No image in this folder has a {_caption(case.options)}."
    remedy = "Write captions, or check the trainer's caption_extension. Masks and class folders need none."
    return [Problem(case.folder.path, missing.kind, missing.severity, message, remedy)]


@ON_OTHERS.add("orphan_caption", "warning", "Give it its image's stem, or delete it.")
def orphan(case: Case) -> str | None:
    group, context = case.group, case.context
    if group.images or group.videos or not context.folder.count((Kind.IMAGE, Kind.VIDEO)):
        return None
    if not is_indexed_caption(case.located.file, group.stem, context.options.caption_ending):
        return None
    if _NO_CAPTION.match(group.stem) or any(other.file.kind == Kind.FOLDER for other in group.others):
        return None
    unknown = [other.file.name for other in group.others if other.file.kind == Kind.OTHER]
    return f"There is no image with the stem {group.stem}." + "".join(f" {name} doesn't count." for name in unknown)


def _of_content(fault: captions.Fault) -> Judge:
    return lambda case: None if case.located.file.content is None else fault.find(case.located.file.content)


for fault in captions.FAULTS:
    ON_CAPTIONS.add(fault.kind, fault.severity, fault.remedy)(_of_content(fault))
