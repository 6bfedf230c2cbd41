"""Bring one folder's names into line with the disk. Watch first, stat second, list last.

In that order no change can slip through: it either shows in the listing, or raises an event, or leaves
the folder with other times than the stored ones.
"""

from pathlib import PurePath

from dsindex.model import File, Kind, Link, Stamp
from dsindex.sidecars import sizes_from_names
from dsindex.store import files

from . import health
from .drive.disk import Listing
from .folder_tree import FolderTree
from .goal import GROUPS, INSPECTED, Goal
from .node import Node

_ROWS_PER_WRITE = 4096


async def check(tree: FolderTree, node: Node, goal: Goal) -> None:
    """Raises the OSError of a folder that can't be read."""
    root, freshness, started = node.root, node.freshness, node.root.now()
    fresh = started - node.attribute_cache_s < goal.folder_need(node)
    above = node.parent.lineage() if node.parent else ()
    node.is_loop = node.is_link and any(PurePath(folder.real).is_relative_to(node.real) for folder in above)
    wants_events, was_watched = root.wants_events(node.mounted_on) and not node.is_loop, freshness.watched
    renew = wants_events and (not was_watched or freshness.checked_at < freshness.doubted_at)

    def look() -> tuple[bool, Stamp]:
        watched = root.watch.add(node) if renew else was_watched and wants_events
        return watched, root.host.disk.stamp(node.path, fresh=fresh, settle=True)

    freshness.watched, seen = await node.on_drive("stat", look)
    if freshness.watched and not was_watched:
        freshness.doubted_at = max(freshness.doubted_at, started)
        root.fell_behind(node)
    as_of = started if fresh else started - node.attribute_cache_s
    known = node.stamp
    has_changed = known is not None and not seen.is_unchanged_from(known)
    if not (known and node.is_listed) or has_changed or node.error:
        await _merge(tree, node, Listing() if node.is_loop else await _list(node), seen)
        if not node.count([group.kind for group in GROUPS], INSPECTED):
            freshness.swept_at = dict.fromkeys(GROUPS, as_of)  # every file has yet to be read
        elif has_changed:
            freshness.changed_at = as_of
        if was_watched and known and seen.inode != known.inode:
            for child in node.children.values():
                child.doubt()  # their watches are on the folders that used to be here
    elif node.is_anchor and (seen != known or node.mount != node.mounted_on.point):
        await tree.write(node, [], listed=seen)
    if node.error and node.served:
        node.set_error(None)
        freshness.doubted_at = max(freshness.doubted_at, as_of)
        root.fell_behind(node)
    freshness.checked_at = as_of


async def _list(node: Node) -> Listing:
    root, beat, is_first = node.root, node.drive.threads.beat, node.stamp is None

    def read() -> Listing:
        listing = root.host.disk.list_folder(node.path, root.classifier, beat)
        if is_first and (caches := listing.names(Kind.CACHE)):
            listing.sizes = sizes_from_names(listing.names(Kind.IMAGE), caches)
        return listing

    return await node.on_drive("list", read)


async def _merge(tree: FolderTree, node: Node, listing: Listing, seen: Stamp) -> None:
    if not node.tally and (twin := tree.twin(node, seen)):
        sample = await files.page(tree.db, twin, limit=100)
        if any(file.name in listing.entries for file in sample):
            await tree.seed(node, twin)
    if node.tally or node.children:
        await _remove_and_retype(tree, node, listing)
    new_names = sorted(listing.entries)
    for start in range(0, len(new_names) or 1, _ROWS_PER_WRITE):
        is_last = start + _ROWS_PER_WRITE >= len(new_names)
        rows = [listing.row(name) for name in new_names[start : start + _ROWS_PER_WRITE]]
        await tree.write(node, rows, listed=seen if is_last else None)


async def _remove_and_retype(tree: FolderTree, node: Node, listing: Listing) -> None:
    """Delete the rows whose names are gone, and take the names whose rows still hold out of `listing`."""
    gone = {name for name in node.children if name not in listing.entries}
    async for page in files.pages(tree.db, node.id):
        for stored in page:
            if stored.name not in listing.entries:
                gone.add(stored.name)
            elif _still_holds(node, stored, listing.row(stored.name)):
                del listing.entries[stored.name]
    names = sorted(name for name in gone if not is_lost_drive(node, name))
    if names:
        await health.confirm(node)
    for start in range(0, len(names), _ROWS_PER_WRITE):
        await tree.write(node, [], names[start : start + _ROWS_PER_WRITE])


def _still_holds(node: Node, stored: File, listed: File) -> bool:
    if (stored.link == Link.SYMBOLIC) != bool(listed.link):
        return False
    if stored.kind == Kind.FOLDER:
        # A listing doesn't say where a link leads.
        kind = node.root.classifier.kind(node.path, stored.name, is_dir=True) if listed.link else listed.kind
        return kind == Kind.FOLDER and stored.name in node.children
    return stored.kind == listed.kind


def is_lost_drive(parent: Node, name: str) -> bool:
    """A desktop removes the mount point along with the drive. That is no proof that the files are gone."""
    child = parent.children.get(name)
    if child and not child.is_link and child.mount == child.real and child.tally:
        health.go_offline(child, "Its mount point is gone")
        return True
    return False
