"""Decide whether the folder at a mount boundary's path is the one whose files are stored.

Numbers are no proof: every ext4 disk has inode 2 at its top, and gets the device number of its slot. So unless
we have been looking at the same local disk all along, some of the known files must be found.
"""

import os
from collections import deque
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from itertools import islice
from pathlib import PurePath

from dsindex.kinds import KINDS
from dsindex.model import Kind, Stamp
from dsindex.store import files
from dsindex.store.database import Database

from .node import Node

_SAMPLED_FOLDERS, _SAMPLED_NAMES, _SEARCHED_FOLDERS = 8, 200, 200


class _Evidence(Enum):
    KNOWN_FILES = auto()
    OTHER_FILES = auto()
    NO_FILES = auto()


async def volume_of(boundary: Node) -> int | None:
    if not boundary.file_system.is_local:
        return None
    return await boundary.on_drive("stat", partial(boundary.root.host.disk.volume, boundary.path), urgent=True)


async def why_stand_in(db: Database, boundary: Node, seen: Stamp) -> str | None:
    """Why this folder can't be taken for the stored one, if it can't. Raises the drive's OSError."""
    known, health, mounts = boundary.stamp, boundary.health, boundary.root.host.mounts
    if not (known and boundary.tally):
        return None
    is_alike = (seen.inode, seen.mtime_ns) == (known.inode, known.mtime_ns)
    is_below_mount = boundary.mount and PurePath(mounts.of(boundary.real).point) in PurePath(boundary.mount).parents
    if is_below_mount and not (is_alike or seen.identity == known.identity):
        # Whatever is here now lies under the mount point, even if a program has made the same sub-folders.
        return f"Nothing is mounted at {boundary.mount}"
    if is_alike and boundary.file_system.is_local and boundary.file_system.has_folder_times and known.mtime_ns % 10**9:
        return None
    is_undisturbed = health.identity is not None and health.mount_changes == mounts.changes
    is_in_same_slot = seen.device == known.device
    is_in_same_slot = is_in_same_slot and (is_undisturbed or boundary.volume in (None, await volume_of(boundary)))
    # The top of another disk looks just the same. A folder on it would have to have been made on purpose.
    is_top = boundary.real == boundary.mounted_on.point
    is_same_folder = is_in_same_slot and seen.inode == known.inode and (is_undisturbed or not is_top)
    if is_same_folder and boundary.file_system.is_local and not health.outage:
        return None
    found = await _search(db, boundary)
    if found is _Evidence.NO_FILES:
        has_stayed = seen.identity == health.identity
        return "All its files have vanished at once" if has_stayed else "An empty folder has taken its place"
    if found is _Evidence.OTHER_FILES and not (is_in_same_slot and (health.identity or not is_top)):
        return "A drive with none of its files has taken its place"
    return None


async def _search(db: Database, boundary: Node) -> _Evidence:
    holders = (node for node in boundary.subtree() if node.count(KINDS) and node.boundary is boundary)
    samples = {
        node: [file.name for file in await files.page(db, node.id, limit=_SAMPLED_NAMES, kinds=KINDS)]
        for node in list(islice(holders, _SAMPLED_FOLDERS))
    }
    paths = [os.path.join(node.path, name) for node, names in samples.items() for name in (*names[:1], *names[-1:])]

    def is_any_there() -> bool:
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                return bool(boundary.root.host.disk.stat(path, follow=False, fresh=True))
        return False

    if not paths or await boundary.on_drive("stat", is_any_there, urgent=True):
        return _Evidence.KNOWN_FILES
    return await _walk(db, boundary, {name for names in samples.values() for name in names})


async def _walk(db: Database, boundary: Node, sampled_names: set[str]) -> _Evidence:
    """The files may have stayed while their folders were renamed."""
    root, found = boundary.root, _Evidence.NO_FILES
    waiting: deque[tuple[str, Node | None]] = deque([("", boundary)])
    for _ in range(_SEARCHED_FOLDERS):
        if not waiting:
            return found
        below, node = waiting.popleft()
        path = os.path.join(boundary.path, below)
        list_folder = partial(root.host.disk.list_folder, path, root.classifier, boundary.drive.threads.beat)
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            listing = await boundary.on_drive("list", partial(list_folder, boundary.file_system, False), urgent=True)
            names = [name for kind in KINDS for name in listing.names(kind)]
            if sampled_names.intersection(names) or (node and await files.named(db, node.id, names)):
                return _Evidence.KNOWN_FILES
            found = _Evidence.OTHER_FILES if names else found
            for name in listing.names(Kind.FOLDER):
                if os.path.join(boundary.real, below, name) not in root.host.mounts.table:
                    waiting.append((os.path.join(below, name), node.children.get(name) if node else None))
    return _Evidence.OTHER_FILES
