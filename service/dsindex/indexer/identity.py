"""Decide whether the folder at an anchor's path is the one whose files are stored.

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


class _Found(Enum):
    KNOWN_FILES = auto()
    OTHER_FILES = auto()
    NO_FILES = auto()


async def volume_of(anchor: Node) -> int | None:
    if not anchor.file_system.is_local:
        return None
    return await anchor.on_drive("stat", partial(anchor.root.host.disk.volume, anchor.path), urgent=True)


async def why_stand_in(db: Database, anchor: Node, seen: Stamp) -> str | None:
    """Why this folder can't be taken for the stored one, if it can't. Raises the drive's OSError."""
    known, health, mounts = anchor.stamp, anchor.health, anchor.root.host.mounts
    if not (known and anchor.tally):
        return None
    is_alike = (seen.inode, seen.mtime_ns) == (known.inode, known.mtime_ns)
    is_below_mount = anchor.mount and PurePath(mounts.of(anchor.real).point) in PurePath(anchor.mount).parents
    if is_below_mount and not (is_alike or seen.identity == known.identity):
        # Whatever is here now lies under the mount point, even if a program has made the same sub-folders.
        return f"Nothing is mounted at {anchor.mount}"
    if is_alike and anchor.file_system.is_local and anchor.file_system.has_folder_times and known.mtime_ns % 10**9:
        return None
    is_undisturbed = health.identity is not None and health.mount_changes == mounts.changes
    is_in_same_slot = seen.device == known.device
    is_in_same_slot = is_in_same_slot and (is_undisturbed or anchor.volume in (None, await volume_of(anchor)))
    # The top of another disk looks just the same. A folder on it would have to have been made on purpose.
    is_top = anchor.real == anchor.mounted_on.point
    is_same_folder = is_in_same_slot and seen.inode == known.inode and (is_undisturbed or not is_top)
    if is_same_folder and anchor.file_system.is_local and not health.outage:
        return None
    found = await _search(db, anchor)
    if found is _Found.NO_FILES:
        has_stayed = seen.identity == health.identity
        return "All its files have vanished at once" if has_stayed else "An empty folder has taken its place"
    if found is _Found.OTHER_FILES and not (is_in_same_slot and (health.identity or not is_top)):
        return "A drive with none of its files has taken its place"
    return None


async def _search(db: Database, anchor: Node) -> _Found:
    holders = (node for node in anchor.subtree() if node.count(KINDS) and node.anchor is anchor)
    samples = {
        node: [file.name for file in await files.page(db, node.id, limit=_SAMPLED_NAMES, kinds=KINDS)]
        for node in list(islice(holders, _SAMPLED_FOLDERS))
    }
    paths = [os.path.join(node.path, name) for node, names in samples.items() for name in (*names[:1], *names[-1:])]

    def is_any_there() -> bool:
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                return bool(anchor.root.host.disk.stat(path, follow=False, fresh=True))
        return False

    if not paths or await anchor.on_drive("stat", is_any_there, urgent=True):
        return _Found.KNOWN_FILES
    return await _walk(db, anchor, {name for names in samples.values() for name in names})


async def _walk(db: Database, anchor: Node, sampled_names: set[str]) -> _Found:
    """The files may have stayed while their folders were renamed."""
    root, found = anchor.root, _Found.NO_FILES
    waiting: deque[tuple[str, Node | None]] = deque([("", anchor)])
    for _ in range(_SEARCHED_FOLDERS):
        if not waiting:
            return found
        below, node = waiting.popleft()
        path = os.path.join(anchor.path, below)
        list_folder = partial(root.host.disk.list_folder, path, root.classifier, anchor.drive.threads.beat)
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            listing = await anchor.on_drive("list", partial(list_folder, anchor.file_system, False), urgent=True)
            names = [name for kind in KINDS for name in listing.names(kind)]
            if sampled_names.intersection(names) or (node and await files.named(db, node.id, names)):
                return _Found.KNOWN_FILES
            found = _Found.OTHER_FILES if names else found
            for name in listing.names(Kind.FOLDER):
                if os.path.join(anchor.real, below, name) not in root.host.mounts.table:
                    waiting.append((os.path.join(below, name), node.children.get(name) if node else None))
    return _Found.OTHER_FILES
