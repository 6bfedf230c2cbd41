"""Look at the files that `torch.save` writes. They are never unpickled, since that runs whatever code they hold.

The index keeps no facts of them, so this goes to the drive.
"""

import os
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from dsindex.model import File, Kind, State

_THREADS = 16
_OTHER_STARTS = (b"\x80", b"\x1f\x8b")  # of a bare pickle and of gzip, whose ends tell nothing


def names_in(dir: str) -> list[str]:
    """Without those in the trash. Empty if it can't be listed."""
    with suppress(OSError, ValueError):
        return sorted(name for name in os.listdir(dir) if name[0] != ".")
    return []


def look_at(path: str) -> File:
    """Its length and time, and an `error` if it is damaged."""
    name = os.path.basename(path)
    if not os.path.isfile(path):
        return File(name, Kind.CACHE, State.BAD, error="it is missing, or is no file")
    try:
        with open(path, "rb") as file:
            info, is_whole = os.fstat(file.fileno()), file.read(2).startswith(_OTHER_STARTS) or zipfile.is_zipfile(file)
    except OSError as error:
        return File(name, Kind.CACHE, State.DENIED, error=f"it can't be read ({error.strerror})")
    found = File(name, Kind.CACHE, State.READ, size_bytes=info.st_size, mtime_ns=info.st_mtime_ns)
    return found if is_whole else found._replace(state=State.BAD, error="it is cut short, or not a file of PyTorch's")


def look_at_all(paths: Iterable[str]) -> list[File]:
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(look_at, paths))
