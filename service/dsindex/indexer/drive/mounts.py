"""The kernel's mount table. Reading it touches no drive."""

import os
import re
import select
import sys
from dataclasses import dataclass, field
from functools import cached_property

from .file_systems import FileSystem, of_type

if sys.platform == "win32":
    from . import windows

_TABLE = "/proc/self/mountinfo"


@dataclass(frozen=True)
class Mount:
    """`device` tells a mount from an earlier one at the same point that still has calls waiting on it.

    Its `options` may change while it stays the same mount, whose calls must go on.
    """

    point: str
    fstype: str
    device: str = ""
    options: frozenset[str] = field(default=frozenset(), compare=False)
    source: str = field(default="", compare=False)

    @cached_property
    def file_system(self) -> FileSystem:
        return of_type(self.fstype).mounted_with(self.options)


class MountTable(dict[str, Mount]):
    """By mount point."""

    def of(self, real_path: str) -> Mount:
        if sys.platform == "win32" and real_path[1:2] == ":":
            real_path = real_path[0].upper() + real_path[1:]
        while real_path not in self:
            if (parent := os.path.dirname(real_path)) == real_path:
                return Mount(real_path, "unknown")
            real_path = parent
        return self[real_path]

    @cached_property
    def may_change_unsignalled(self) -> bool:
        """The kernel signals nothing when a client drops its `inode_option`."""
        return any(mount.file_system.inode_option in mount.options for mount in self.values())

    @property
    def file_systems(self) -> dict[Mount, FileSystem]:
        return {mount: mount.file_system for mount in self.values()}


class Mounts:
    """`changes` rises when anything has been mounted or unmounted, even if the table looks the same afterwards."""

    def __init__(self) -> None:
        self.changes, self.table = 0, MountTable()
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
        mount = self.table.of(real_path)
        if sys.platform == "win32" and mount.fstype == windows.UNASKED:  # Only a drive that we use is asked, once.
            mount = self.table[mount.point] = Mount(mount.point, windows.volume_type(mount.point))
        return mount

    def refresh(self) -> None:
        is_signalled = sys.platform == "linux" and bool(self._poll.poll(0))
        if is_signalled or sys.platform != "linux" or self.table.may_change_unsignalled:
            before, self.table = self.table, self._read()
            self.changes += is_signalled or self.table.file_systems != before.file_systems

    def _read(self) -> MountTable:
        if sys.platform == "linux":
            self._file.seek(0)
            mounts = map(_parse, self._file.read().split(b"\n")[:-1])
        elif sys.platform == "win32":
            letters = windows.drive_letters()
            mounts = (self.table.get(letter) or Mount(letter, windows.drive_type(letter)) for letter in letters)
        else:
            import psutil

            mounts = (Mount(row.mountpoint, row.fstype.lower()) for row in psutil.disk_partitions(all=True))
        return MountTable({mount.point: mount for mount in mounts})


def _parse(line: bytes) -> Mount:
    _, _, device, _, escaped, *rest = line.split(b" ")
    point = re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), escaped)
    fstype, source, *_, options = map(os.fsdecode, rest[rest.index(b"-") + 1 :])
    return Mount(os.fsdecode(point), fstype, device.decode(), frozenset(options.split(",")), source)
