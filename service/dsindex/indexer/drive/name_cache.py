"""Ask the kernel whether it still holds a name, without making it look the name up.

On FUSE, a look-up brings the file's attributes from the server. A forced stat would then ask a second time.
"""

import ctypes
import errno
import os
import struct
import sys

from .file_systems import FileSystem
from .forced_stat import AT_FDCWD

_OPENAT2, _RESOLVE_CACHED = 437, 0x20  # Linux 5.12
# These calls never wait, so they keep the interpreter lock. To give it up costs a switch of threads.
_libc = ctypes.PyDLL(None, use_errno=True) if sys.platform == "linux" else None


def must_force(file_system: FileSystem, folder_path: str, name: str) -> bool:
    """Whether it takes a forced stat to get fresh attributes."""
    return not (file_system.lookups_are_fresh and needs_lookup(folder_path, name))


def needs_lookup(folder_path: str, name: str) -> bool:
    """False where that is not certain.

    The kernel also refuses when the folder's permissions have expired, or a rename elsewhere gets in its way. Hence the
    second try, after one that shows the folder itself to be in order.
    """
    if sys.platform != "linux" or not _libc:
        return False
    folder = _open_from_memory(AT_FDCWD, os.path.join(folder_path, os.curdir))
    if folder < 0:
        folder = os.open(folder_path, os.O_PATH | os.O_DIRECTORY)
    try:
        tries = (name, errno.EAGAIN), (os.curdir, 0), (name, errno.EAGAIN)
        return all(_error_of_opening(folder, each) == expected for each, expected in tries)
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
    how = struct.pack("QQQ", os.O_PATH | os.O_NOFOLLOW | os.O_CLOEXEC, 0, _RESOLVE_CACHED)
    return int(_libc.syscall(ctypes.c_long(_OPENAT2), folder, os.fsencode(name), how, ctypes.c_size_t(len(how))))
