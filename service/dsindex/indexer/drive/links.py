"""Find the drive that a symbolic link leads to, without touching that drive: it may be hung."""

import os
from pathlib import PurePath

from .disk import Disk
from .mounts import MountTable

_MAX_HOPS = 40


def destination(disk: Disk, mounts: MountTable, real_folder: str, name: str) -> str:
    """The link's target, resolved as far as its own drive, and those that this is mounted on, can tell."""
    home = PurePath(mounts.of(real_folder).point)
    resolved, ahead, hops = real_folder, [name], 0
    while ahead and hops < _MAX_HOPS:
        path = os.path.normpath(os.path.join(resolved, ahead.pop()))
        if path in mounts and not home.is_relative_to(path):
            return os.path.normpath(os.path.join(path, *reversed(ahead)))
        if target := disk.read_link(path):
            ahead += reversed(PurePath(target).parts)
            hops += 1
        else:
            resolved = path
    return resolved
