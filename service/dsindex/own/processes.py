"""Find the processes of the user's own daemon, even if its files are lost. It is known by its working folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from dsindex_client import own

MODULE = "dsindex.cli.background"


def daemons() -> Iterator[psutil.Process]:
    """Under whichever name the host had when they started."""
    info, states = own.running(), {folder.resolve() for folder in own.state_folders()}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            # In a container that shares our folder, the number may be another's.
            if process.cmdline()[-2:] != ["-m", MODULE]:
                continue
            if (info and process.pid == info.pid) or (Path(process.cwd()).parent in states and _is_beside_us(process)):
                yield process


def has_ended(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def _is_beside_us(process: psutil.Process) -> bool:
    """In a container, the same path can be another folder."""
    kinds = ("mnt", "net") if psutil.LINUX else ()
    return all(os.readlink(f"/proc/{process.pid}/ns/{kind}") == os.readlink(f"/proc/self/ns/{kind}") for kind in kinds)
