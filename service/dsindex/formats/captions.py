"""Captions, and the other small text files among them. They are kept as bytes, whatever their encoding."""

from typing import BinaryIO

from dsindex.model import Facts, TooLarge

from . import labels

EXTENSIONS = ("txt", "caption")  # the preferred one first


def read(name: str, file: BinaryIO, size_bytes: int) -> Facts:
    limit_bytes = 4 << 20 if name == labels.NAME else 64 << 10
    if size_bytes > limit_bytes:
        raise TooLarge(f"it is longer than {limit_bytes >> 10:,} KiB")
    return Facts(content=file.read(size_bytes))
