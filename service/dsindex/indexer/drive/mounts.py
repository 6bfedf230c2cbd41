"""The kernel's mount table. Reading it touches no drive."""

import os
import re
import select
import sys
from typing import NamedTuple

from .file_systems import FileSystem, of_type

_TABLE = "/proc/self/mountinfo"


class Mount(NamedTuple):
    """`device` tells a mount from an earlier one at the same point that still has calls waiting on it."""

    point: str
    fstype: str
    device: str = ""

    @property
    def file_system(self) -> FileSystem:
        return of_type(self.fstype)


class MountTable(dict[str, Mount]):
    """By mount point."""

    def of(self, real_path: str) -> Mount:
        while real_path not in self:
            if (parent := os.path.dirname(real_path)) == real_path:
                return Mount(real_path, "unknown")
            real_path = parent
        return self[real_path]


class Mounts:
    """`changes` rises when anything has been mounted or unmounted, even if the table looks the same afterwards."""

    def __init__(self) -> None:
        self.changes = 0
        if sys.platform == "linux":
            # Kept open, since the kernel signals changes on it, and since descriptors may run out.
            self._file = open(_TABLE, "rb", buffering=0)  # noqa: SIM115
            self._poll = select.poll()
            self._poll.register(self._file, select.POLLPRI)
        self.table = self._read()

    def __del__(self) -> None:
        if sys.platform == "linux":
            self._file.close()

    def of(self, real_path: str) -> Mount:
        return self.table.of(real_path)

    def refresh(self) -> None:
        if sys.platform == "linux" and not self._poll.poll(0):
            return
        before, self.table = self.table, self._read()
        self.changes += sys.platform == "linux" or self.table != before

    def _read(self) -> MountTable:
        if sys.platform == "linux":
            self._file.seek(0)
            mounts = map(_parse, self._file.read().split(b"\n")[:-1])
        else:
            import psutil

            mounts = (
                Mount(row.mountpoint, "remote" if "remote" in row.opts.split(",") else row.fstype.lower())
                for row in psutil.disk_partitions(all=True)
            )
        return MountTable({mount.point: mount for mount in mounts})


def _parse(line: bytes) -> Mount:
    _, _, device, _, escaped, *rest = line.split(b" ")
    point = re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), escaped)
    return Mount(os.fsdecode(point), os.fsdecode(rest[rest.index(b"-") + 1]), device.decode())
