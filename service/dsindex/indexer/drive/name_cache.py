"""Ask the kernel whether it still holds a name, without making it look the name up.

On FUSE, a look-up brings the file's attributes from the server. A forced stat would then ask a second time.
"""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Sequence

from .file_systems import FileSystem
from .forced_stat import AT_FDCWD

_OPENAT2, _RESOLVE_CACHED = ctypes.c_long(437), 0x20  # Linux 5.12
_FLAGS = os.O_PATH | os.O_NOFOLLOW | os.O_CLOEXEC if sys.platform == "linux" else 0
_HOW = struct.pack("QQQ", _FLAGS, 0, _RESOLVE_CACHED)
_HOW_BYTES = ctypes.c_size_t(len(_HOW))
# These calls never wait, so they keep the interpreter lock. To give it up costs a switch of threads.
_libc = ctypes.PyDLL(None, use_errno=True) if sys.platform == "linux" else None


def must_force(file_system: FileSystem, folder_path: str, names: Sequence[str]) -> set[str]:
    """Those for which it takes a forced stat to get fresh attributes."""
    return set(names).difference(needing_lookup(folder_path, names) if file_system.lookups_are_fresh else ())


def needing_lookup(folder_path: str, names: Sequence[str]) -> list[str]:
    """Only those for which that is certain.

    The kernel also refuses when the folder's permissions have expired, or a rename elsewhere gets in its way. Hence the
    second try, after one that shows the folder itself to be in order.
    """
    if sys.platform != "linux" or not _libc:
        return []
    folder = _open_from_memory(AT_FDCWD, os.path.join(folder_path, os.curdir))
    if folder < 0:
        folder = os.open(folder_path, os.O_PATH | os.O_DIRECTORY)
    try:
        refused = [name for name in names if _error_of_opening(folder, name) == errno.EAGAIN]
        if not refused or _error_of_opening(folder, os.curdir):
            return []
        return [name for name in refused if _error_of_opening(folder, name) == errno.EAGAIN]
    finally:
        _libc.close(folder)


def _error_of_opening(folder: int, name: str) -> int:
    """The error number, or 0."""
    assert _libc
    descriptor = _open_from_memory(folder, name)
    if descriptor < 0:
        return ctypes.get_errno()
    _libc.close(descriptor)
    return 0


def _open_from_memory(folder: int, name: str) -> int:
    """A descriptor, or -1."""
    assert _libc
    return int(_libc.syscall(_OPENAT2, folder, os.fsencode(name), _HOW, _HOW_BYTES))
