"""What is wrong with a caption, which sources have none, and which captions have no source."""

import codecs
import re

from dsindex.catalogue import CAPTION_LINES, EMPTY_CAPTION, MISSING_CAPTION, Problem, ProblemKind, ProblemScope
from dsindex.formats.captions import first_bad_byte, text_of
from dsindex.model import Kind
from dsindex.sidecars import is_indexed_caption
from dsindex.wording import counted

from ..rule import Case, Context, rule, who
from .files import unreadable

_NO_CAPTION = re.compile(r"readme|licen[cs]e|labels|classes|notes?$|requirements|.*prompts?$", re.IGNORECASE)

UNREADABLE_CAPTION = ProblemKind("unreadable_caption", "error", "Replace it with a text file.")
CAPTION_ENCODING = ProblemKind("caption_encoding", "error", "Save it as UTF-8.")
CAPTION_BOM = ProblemKind("caption_bom", "warning", "Save it as UTF-8 without BOM.")
UNCAPTIONED_VIDEO = ProblemKind("uncaptioned_video", "warning", "Write one beside it.")
LONG_CAPTION = ProblemKind("long_caption", "warning", "Shorten it, or put what matters first.")
ORPHAN_CAPTION = ProblemKind(
    "orphan_caption", "warning", "Give it its image's stem, or delete it.", ProblemScope.TRAINER_FOLDER
)


def _a_caption(context: Context) -> str:
    return f"{context.caption_ending} caption" if context.caption_ending else "caption"


def _is_uncaptioned(case: Case) -> bool:
    if run := case.context.run:
        return case.path in run.uncaptioned
    return case.file.kind in (Kind.IMAGE, Kind.VIDEO) and not case.group.captions(case.context.caption_ending)


@rule(MISSING_CAPTION, Kind.IMAGE, Kind.OTHER, odd_only=True)
def missing(case: Case) -> Problem | None:
    """In a folder of nothing but images, `all_missing` stands for it."""
    if not _is_uncaptioned(case):
        return None
    near = "".join(f" {each.file.name} doesn't count." for each in case.group.others if each.file.kind == Kind.CAPTION)
    return MISSING_CAPTION.at(case.path, f"It has no {_a_caption(case.context)}.{near}", case.context.without_caption)


def all_missing(context: Context) -> Problem:
    remedy = "Write captions, or check which extension the trainer looks for. Masks and class folders need none."
    remedy = context.without_caption.replace("one beside it", "one beside each") if context.run else remedy
    return MISSING_CAPTION.at(context.dir, f"No image in this folder has a {_a_caption(context)}.", remedy)


@rule(UNCAPTIONED_VIDEO, Kind.VIDEO)
def missing_for_a_video(case: Case) -> Problem | None:
    if not _is_uncaptioned(case):
        return None
    context = case.context
    stop = who((each for each in context.trainers if each.stops_at_uncaptioned_video), "stop", "stops")
    remedy = f"Write one beside it: {stop} at a video without." if stop else context.without_caption
    stops = bool(context.trainer and context.trainer.stops_at_uncaptioned_video)
    return UNCAPTIONED_VIDEO.at(case.path, f"It has no {_a_caption(context)}.", remedy, stops=stops)


@rule(ORPHAN_CAPTION, Kind.OTHER, odd_only=True)
def orphan(case: Case) -> str | None:
    group, context = case.group, case.context
    if group.images or group.videos or not (context.has_images or context.has_videos):
        return None
    if not is_indexed_caption(case.file, group.stem, context.caption_ending):
        return None
    if _NO_CAPTION.match(group.stem) or any(other.file.kind == Kind.FOLDER for other in group.others):
        return None
    unknown = [other.file.name for other in group.others if other.file.kind == Kind.OTHER]
    return f"There is no image with the stem {group.stem}." + "".join(f" {name} doesn't count." for name in unknown)


@rule(UNREADABLE_CAPTION, Kind.CAPTION)
def unreadable_caption(case: Case) -> Problem | None:
    return unreadable(UNREADABLE_CAPTION, case.path, case.file) if case.file.error else None


@rule(CAPTION_ENCODING, Kind.CAPTION)
def not_utf_8(case: Case) -> str | None:
    content = case.file.content or b""
    if (offset := first_bad_byte(content)) is None:
        return None
    looks = " It looks like UTF-16." if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else ""
    return f"It is not UTF-8: there is a bad byte at offset {offset}.{looks}"


@rule(CAPTION_BOM, Kind.CAPTION)
def marked(case: Case) -> str | None:
    content = case.file.content or b""
    has_mark = content.startswith(codecs.BOM_UTF8) and first_bad_byte(content) is None
    return "It starts with a byte order mark, which the trainers take as part of the first word." if has_mark else None


@rule(EMPTY_CAPTION, Kind.CAPTION)
def empty(case: Case) -> str | Problem | None:
    content, trainer = case.file.content, case.context.trainer
    if content == b"":
        stopped = who(each for each in case.context.trainers if each.stops_at_empty_caption)
        message = f"It has 0 bytes, which stops {stopped}." if stopped else "It has 0 bytes."
        return EMPTY_CAPTION.at(case.path, message, stops=not trainer or trainer.stops_at_empty_caption)
    return "It holds only white space." if content and not text_of(content) else None


@rule(CAPTION_LINES, Kind.CAPTION)
def more_lines(case: Case) -> str | None:
    content = case.file.content or b""
    first, *others = content.removeprefix(codecs.BOM_UTF8).splitlines() or [b""]
    lost = sum(bool(line.strip()) for line in others)
    if not lost or first_bad_byte(content) is not None or (case.use and case.use.keeps_lines):
        return None
    readers = (each for each in case.context.trainers if each.reads_one_caption_line)
    trains, which = who(readers, "train", "trains"), "first line" if first.strip() else "first line, which is blank,"
    return f"{trains} on its {which} and leaves out {counted(lost, 'more line')}." if trains else None


@rule(LONG_CAPTION, Kind.CAPTION)
def too_long(case: Case) -> str | None:
    """A word takes at least one token. Lines are counted apart, since a trainer may use only one."""
    run = case.context.run
    if case.use and case.use.keeps_lines:  # It may hold wildcards, of which only one choice counts.
        return None
    if not (run and (most := run.most_tokens) and case.file.content and len(case.file.content) > 2 * most):
        return None
    lines = text_of(case.file.content).splitlines()[: 1 if run.trainer.reads_one_caption_line else None]
    words = max((len(line.split()) for line in lines), default=0)
    return f"It has {words:,} words, and the model cuts it off at {most:,} tokens." if words > most else None
