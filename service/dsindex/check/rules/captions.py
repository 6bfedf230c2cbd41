"""What is wrong with an image's captions. A text file that has no image is none."""

import codecs

from dsindex.model import Kind, Problem

from ..rule import ON_CAPTIONS, ON_FOLDERS, ON_IMAGES, Case, Finding, FolderCase, Options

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


@ON_CAPTIONS.add("caption_encoding", "error", "Save it as UTF-8.")
def not_utf_8(case: Case) -> str | None:
    content = case.located.file.content or b""
    try:
        content.decode()
    except UnicodeDecodeError as error:
        looks = " It looks like UTF-16." if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else ""
        return f"It is not UTF-8: there is a bad byte at offset {error.start}.{looks}"
    return None


@ON_CAPTIONS.add("caption_bom", "warning", "Save it as UTF-8 without BOM.")
def marked(case: Case) -> str | None:
    has_mark = (case.located.file.content or b"").startswith(codecs.BOM_UTF8) and not not_utf_8.judge(case)
    return "It starts with a byte order mark, which the trainers take as part of the first word." if has_mark else None


@ON_CAPTIONS.add("empty_caption", "error", "Write the caption.")
def empty(case: Case) -> str | Finding | None:
    content = case.located.file.content
    if content is None or content.decode("utf-8-sig", "replace").strip():
        return None
    return (
        Finding("It holds only white space.", severity="warning")
        if content
        else "It has 0 bytes, which stops sd-scripts."
    )
