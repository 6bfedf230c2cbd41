"""Captions, and the other small text files among them. They are kept as bytes, whatever their encoding."""

import codecs
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from dsindex.errors import TooLarge
from dsindex.model import Facts, Severity
from dsindex.wording import counted

from . import labels

EXTENSIONS = ("txt", "caption")  # the preferred one first
HAS_MORE_LINES = "caption_lines"


def read(name: str, file: BinaryIO, size_bytes: int) -> Facts:
    limit_bytes = 4 << 20 if name == labels.NAME else 64 << 10
    if size_bytes > limit_bytes:
        raise TooLarge(f"it is longer than {limit_bytes >> 10:,} KiB")
    return Facts(content=file.read(size_bytes))


def as_read_whole(content: bytes) -> str:
    """As from a file that was opened as text, without its outer white space."""
    return content.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n").strip()


class Fault(NamedTuple):
    """Something that a caption may have wrong. `find` gives the message, if it has."""

    kind: str
    severity: Severity
    find: Callable[[bytes], str | None]
    remedy: str


def _not_utf_8(content: bytes) -> str | None:
    try:
        content.decode()
    except UnicodeDecodeError as error:
        looks = " It looks like UTF-16." if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else ""
        return f"It is not UTF-8: there is a bad byte at offset {error.start}.{looks}"
    return None


def _marked(content: bytes) -> str | None:
    has_mark = content.startswith(codecs.BOM_UTF8) and not _not_utf_8(content)
    return "It starts with a byte order mark, which the trainers take as part of the first word." if has_mark else None


def _empty(content: bytes) -> str | None:
    return None if content else "It has 0 bytes, which stops sd-scripts."


def _blank(content: bytes) -> str | None:
    return "It holds only white space." if content and not content.decode("utf-8-sig", "replace").strip() else None


def _more_lines(content: bytes) -> str | None:
    first, *others = content.removeprefix(codecs.BOM_UTF8).splitlines() or [b""]
    if not (lost := sum(bool(line.strip()) for line in others)) or _not_utf_8(content):
        return None
    which = "first line" if first.strip() else "first line, which is blank,"
    return f"sd-scripts trains on its {which} and leaves out {counted(lost, 'more line')}."


FAULTS = (
    Fault("caption_encoding", "error", _not_utf_8, "Save it as UTF-8."),
    Fault("caption_bom", "warning", _marked, "Save it as UTF-8 without BOM."),
    Fault("empty_caption", "error", _empty, "Write the caption."),
    Fault("empty_caption", "warning", _blank, "Write the caption."),
    Fault(HAS_MORE_LINES, "warning", _more_lines, "Make it one line, or set enable_wildcard to draw one at random."),
)
