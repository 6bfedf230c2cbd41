"""Read a file whose length is known. Python's own file objects add an fstat, which can be one more round trip."""

import os
import sys
from collections.abc import Callable
from typing import BinaryIO, cast

from .disk import Disk
from .file_systems import FileSystem
from .threads import note_progress


class KnownFile:
    """`with` gives a binary file, as far as the readers of formats need one."""

    def __init__(
        self,
        disk: Disk,
        path: str,
        size_bytes: int,
        file_system: FileSystem,
        *,
        follow: bool,
        before_read: Callable[[], None] = note_progress,
    ) -> None:
        self._descriptor, self._size_bytes, self._before_read = disk.open(path, follow=follow), size_bytes, before_read
        self._position = self._kernel_position = 0
        # The kernel may hold the content of an earlier file that had this inode number.
        self._may_be_stale = not file_system.is_local

    def __enter__(self) -> BinaryIO:
        return cast(BinaryIO, self)

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size_bytes)[whence]
        if position < 0:
            raise OSError(22, "Invalid argument")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        left = self._size_bytes - self._position
        wanted = left if size < 0 else min(size, left)
        if wanted <= 0:
            return b""
        if self._position != self._kernel_position:
            os.lseek(self._descriptor, self._position, os.SEEK_SET)
        if self._may_be_stale and sys.platform == "linux":
            os.posix_fadvise(self._descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            self._may_be_stale = False
        self._before_read()
        data = os.read(self._descriptor, wanted)
        while len(data) < wanted and (more := os.read(self._descriptor, wanted - len(data))):
            data += more
        self._position = self._kernel_position = self._position + len(data)
        return data
