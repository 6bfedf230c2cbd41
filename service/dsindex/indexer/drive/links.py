"""Follow a symbolic link a name at a time."""

import os
from pathlib import PurePath

from .disk import Disk
from .file_systems import Fresh
from .mounts import MountTable

_MAX_HOPS = 40


def destination(disk: Disk, mounts: MountTable, real_folder: str, name: str) -> str:
    """The link's target, resolved as far as its own drive, and those that this is mounted on, can tell.

    It touches no other drive, which may be hung.
    """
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


def refresh_path(disk: Disk, mounts: MountTable, real_folder: str, wanted: str, refreshed: set[str]) -> None:
    """Make a share's client look up anew each name on the `wanted` path from a folder, through any links.

    It keeps a name's file until it sees that name's folder change, though the server has given the name to another.
    The folders that are `refreshed` already are left out, and the others join them.
    """
    resolved, ahead, hops = real_folder, list(reversed(PurePath(wanted).parts)), 0
    while ahead and hops < _MAX_HOPS:
        keeps_names = mounts.of(resolved).file_system.fresh in (Fresh.FORCED_STAT, Fresh.FORCED_STAT_OR_LISTING)
        if keeps_names and resolved not in refreshed:
            disk.stat(resolved, follow=True, fresh=True)
            refreshed.add(resolved)
        path = os.path.normpath(os.path.join(resolved, ahead.pop()))
        if path not in refreshed and (target := disk.read_link(path)):
            ahead += reversed(PurePath(target).parts)
            hops += 1
        else:
            resolved = path
