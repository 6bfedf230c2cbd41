"""A stat that the kernel may not answer from its cache, so that another host's write shows at once."""

import ctypes
import errno
import os
import struct
import sys

AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_STATX_FORCE_SYNC, _STATX_BASIC_STATS = -100, 0x100, 0x2000, 0x7FF
_statx = getattr(ctypes.CDLL(None, use_errno=True), "statx", None) if sys.platform == "linux" else None
_Buffer = ctypes.c_char * 256
# struct statx, without its masks, attributes and time of birth.
_STATX = struct.Struct("4xI8xIIIH2xQQQ8x qI4x 16x qI4x qI4x 8xII")


def forced_stat(path: str, *, follow: bool, dir_fd: int = AT_FDCWD) -> os.stat_result | None:
    """None where there is no statx, or a sandbox forbids it."""
    if not _statx:
        return None
    flags, buffer = _AT_STATX_FORCE_SYNC | (0 if follow else _AT_SYMLINK_NOFOLLOW), _Buffer()
    if _statx(dir_fd, os.fsencode(path), flags, _STATX_BASIC_STATS, buffer):
        code = ctypes.get_errno()
        if code in (errno.EPERM, errno.ENOSYS):
            return None
        raise OSError(code, os.strerror(code), path)
    block_bytes, links, owner, group, mode, inode, size_bytes, blocks, *times, major, minor = _STATX.unpack_from(buffer)
    atime, atime_ns, ctime, ctime_ns, mtime, mtime_ns = times
    first = mode, inode, os.makedev(major, minor), links, owner, group, size_bytes, atime, mtime, ctime
    exact = atime * 10**9 + atime_ns, mtime * 10**9 + mtime_ns, ctime * 10**9 + ctime_ns
    return os.stat_result((*first, atime, mtime, ctime, *exact, block_bytes, blocks, 0))
