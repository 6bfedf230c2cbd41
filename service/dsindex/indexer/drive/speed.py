"""The kind of drive that a mount is on, as the system tells it. It wakes no drive."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from dsindex_client.drives import Drive

from .mounts import Mount

if sys.platform == "win32":
    from . import windows

# The disks of virtual machines claim to spin, whatever lies behind them.
_VIRTUAL = ("vd", "xvd")


@cache
def kind_of(mount: Mount) -> Drive:
    """A disk is fast only if it is known not to seek."""
    if not (mount.file_system.is_local or mount.file_system.is_on_a_device):
        return "share"
    return "fast disk" if mount.file_system.is_fast or _is_solid(mount) else "disk"


def _is_solid(mount: Mount) -> bool:
    if sys.platform == "win32":
        return windows.is_solid(mount.point)
    by_name = f"/sys/class/block/{os.path.basename(os.path.realpath(mount.source))}"  # btrfs has made-up numbers
    for device in (Path(link).resolve() for link in (f"/sys/dev/block/{mount.device}", by_name)):
        for disk in device, device.parent:  # It may be a partition.
            with suppress(OSError):
                return (disk / "queue/rotational").read_text().strip() == "0" or disk.name.startswith(_VIRTUAL)
    return False
