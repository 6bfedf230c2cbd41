"""Captions, and the other small text files among them. They are kept as bytes, whatever their encoding."""

from typing import BinaryIO

from dsindex.errors import TooLarge
from dsindex.model import Facts

from . import labels

EXTENSIONS = ("txt", "caption")  # the preferred one first


def read(name: str, file: BinaryIO, size_bytes: int) -> Facts:
    limit_bytes = 4 << 20 if name == labels.NAME else 64 << 10
    if size_bytes > limit_bytes:
        raise TooLarge(f"it is longer than {limit_bytes >> 10:,} KiB")
    return Facts(content=file.read(size_bytes))


def text_of(content: bytes, *, keep_mark: bool = False) -> str:
    """As from a file that was opened as text, without its outer white space. The trainers keep a byte order mark."""
    text = content.decode("utf-8" if keep_mark else "utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def first_bad_byte(content: bytes) -> int | None:
    """Its offset, if the caption is not UTF-8."""
    try:
        content.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None
