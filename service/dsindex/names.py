"""What file names and paths say, with no look at a drive."""

import os
import unicodedata
from functools import cache


def stem_of(path: str) -> str:
    """A file's name without its extension. Captions and caches find their image by it."""
    name = os.path.basename(path) if os.sep in path or "/" in path else path
    return name.rpartition(".")[0] or name


def extension_of(name: str) -> str:
    """In lower case, and without the dot."""
    return name.rpartition(".")[2].lower()


@cache
def in_both_cases(endings: tuple[str, ...]) -> tuple[str, ...]:
    """Each in lower case, and then in upper case."""
    return tuple(case(ending) for ending in endings for case in (str.lower, str.upper))


def as_prefix(folder: str) -> str:
    """What the paths in a folder start with."""
    return folder if folder.endswith(os.sep) else folder + os.sep


def is_within(path: str, folder: str) -> bool:
    """Whether it is the folder, or lies below it. Both are normal paths, and only Windows ignores their case."""
    return as_prefix(os.path.normcase(path)).startswith(as_prefix(os.path.normcase(folder)))


def composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """Drives that ignore case map letter to letter, so to them `ß` is not `ss`, as it is to `casefold`."""
    return composed(name).lower()
