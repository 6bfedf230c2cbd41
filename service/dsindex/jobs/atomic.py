"""Write a file whole or not at all, and never over another unless told to.

A trainer that reads half a list trains on half a dataset without a word.
"""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dsindex.drafts import drafted

from . import JobError

STDOUT = Path("-")


def refuse_to_overwrite(path: Path, *, force: bool) -> None:
    """For jobs with several outputs, to check them all before the first is written."""
    if path.is_dir():
        raise JobError(f"{path} is a folder, so nothing was written. Give the name of a file.")
    if os.path.lexists(path):
        if not force:
            raise JobError(f"{path} already exists, so it was left as it is. Pass --force to replace it.")
        if path.is_symlink() or not path.is_file():
            # Renaming would replace the link or device itself (/dev/stdout, say), not what it stands for.
            raise JobError(f"{path} is a link or a device, so it was left as it is. Give the name of a file.")


@contextmanager
def atomic_file(path: Path, *, force: bool) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` if the block ends without an error. Missing folders are made."""

    def rename(draft: Path, _: Path) -> None:
        refuse_to_overwrite(path, force=force)
        (os.replace if force else rename_to_free_name)(draft, path)

    try:
        refuse_to_overwrite(path, force=force)
        path.parent.mkdir(parents=True, exist_ok=True)
        with drafted(path, rename=rename) as file:
            yield file
    except OSError as error:
        raise JobError(f"Can't write {path}: {error.strerror or error}. It was left as it was.") from error


@contextmanager
def atomic_output(path: Path, *, force: bool) -> Iterator[BinaryIO]:
    """As `atomic_file`, but `-` stands for the standard output, which also gets all or nothing."""
    if path != STDOUT:
        with atomic_file(path, force=force) as file:
            yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        with atomic_file(spool := Path(folder, "output"), force=False) as file:
            yield file
        with spool.open("rb") as whole:
            shutil.copyfileobj(whole, sys.stdout.buffer)
            sys.stdout.buffer.flush()


def refuse_stdout(path: Path, what: str) -> None:
    if path == STDOUT:
        raise JobError(f"{what} can't go to the standard output. Give --out a path.")


def rename_to_free_name(old: Path, new: Path) -> None:
    """Raises FileExistsError if the name is taken. If this is cut off, the file may be left with both names."""
    try:
        os.link(old, new, follow_symlinks=False)  # Unlike a rename, this fails if someone took the name meanwhile.
    except (OSError, NotImplementedError):  # That, or the drive has no hard links (exFAT, some shares).
        if os.path.lexists(new):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(new)) from None
        old.rename(new)
    else:
        old.unlink()
