"""Give a host that has a new name the folder that it had under an earlier one, with its index and its roots.

Hosts may share a home folder, and their paths mean different things. So a folder is taken over only if it lies on a
local disk and no host has used it over the network, or if it is known to be this very machine's.
"""

import os
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from dsindex_client import host, own

from . import state


def take_over(home: Path) -> None:
    """Rename the one that was last started to `home`, which does not exist. One that is in use is left."""
    for earlier in sorted(filter(Path.is_dir, home.parent.glob("own-*")), key=_changed_at, reverse=True):
        with suppress(OSError):  # as when a command is just starting its daemon
            if _is_this_hosts(earlier):
                with FileLock(lock := state.start_lock(earlier), blocking=False, mode=0o600):
                    if own.is_alive(earlier):
                        continue
                    earlier.rename(home)
                lock.unlink(missing_ok=True)
                return


def _is_this_hosts(home: Path) -> bool:
    if own.place_of(home).rpartition(" ")[0] == host.machine():
        return True
    return not (home / state.ON_SHARE).exists() and state.is_local(home)


def _changed_at(home: Path) -> float:
    with suppress(OSError):
        return os.path.getmtime(home)
    return 0.0
