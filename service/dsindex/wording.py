"""Small helps for messages."""

import os


def counted(number: int, noun: str, nouns: str = "") -> str:
    """`1 image`, `2,000 images`. Both forms may hold a verb."""
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def no_such_folder(dir: str) -> str:
    return "There is no such folder." + ("" if os.path.isabs(dir) else f" It was looked for from {os.getcwd()}.")
