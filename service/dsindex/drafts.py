"""Write a file whole or not at all: the bytes go to a hidden neighbour, which then takes the real name."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PATTERN = ".dsindex-*.partial"


@contextmanager
def drafted(path: Path, *, mode: int = 0o666, rename: Callable[[Path, Path], None] = os.replace) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` if the block ends without an error."""
    draft = path.parent / PATTERN.replace("*", secrets.token_hex(8))
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if not file.closed:
                file.flush()
                os.fsync(file.fileno())
        rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)
