"""Bring one folder's names into line with the disk. Watch first, stat second, list last.

In that order no change can slip through: it either shows in the listing, or raises an event, or leaves
the folder with other times than the stored ones. Times are only ever a reason to list, though: they spare a
listing only where the goal and the file system both allow it.
"""

import os
from functools import partial

from dsindex.kinds import KINDS
from dsindex.model import File, Kind, Link, Stamp, State
from dsindex.sidecars import sizes_from_names
from dsindex.store import files

from . import health, lookalikes
from .drive.disk import Listing, Signature
from .drive.file_systems import Fresh, Inodes
from .drive.inspector import SETTLED
from .drive.name_cache import must_force
from .folder_tree import FolderTree
from .goal import INSPECTED, Goal
from .node import GROUPS, Node

_ROWS_PER_WRITE = 4096


async def check(tree: FolderTree, node: Node, goal: Goal) -> None:
    """Raises the OSError of a folder that can't be read."""
    root, freshness, started = node.root, node.freshness, node.root.now()
    must_list = freshness.listed_at < goal.listing_need(node)
    fresh = started - node.attribute_cache_s < max(goal.folder_need(node), goal.listing_need(node))
    if node.is_link:
        was_entered = not node.is_loop
        root.link_limit.judge(node)
        must_list |= was_entered == node.is_loop
    wants_events, was_watched = root.wants_events(node.mounted_on) and not node.is_loop, freshness.watched
    renew = wants_events and (not was_watched or freshness.checked_at < freshness.rescan_since)

    def look() -> tuple[bool, Stamp]:
        watched = root.watch.add(node) if renew else was_watched and wants_events
        above, name = os.path.split(node.path)
        force = fresh and (node.is_mount_boundary or bool(must_force(node.file_system, above, [name])))
        return watched, root.host.disk.stamp(node.path, fresh=force, settle=node.file_system)

    freshness.watched, seen = await node.on_drive("stat", look)
    if freshness.watched and not was_watched:
        freshness.rescan_since = max(freshness.rescan_since, started)
        root.fell_behind(node)
    as_of = started if fresh else started - node.attribute_cache_s
    known = node.stamp
    has_changed = known is not None and not seen.is_unchanged_from(known)
    if not (known and node.is_listed) or has_changed or must_list or node.error:
        if (with_stats := _lists_with_stats(node, goal)) and not goal.background:
            await node.drive.handles.outwait()
        listing = Listing() if node.is_loop else await _list(node, with_stats)
        has_changed |= await _merge(tree, node, listing, seen)
        freshness.listed_at = as_of
        if not node.count([group.kind for group in GROUPS], INSPECTED):
            freshness.note_swept(GROUPS, as_of)  # every file has yet to be read
        elif has_changed:
            freshness.changed_at = as_of
        if listing.signatures is not None:
            freshness.note_swept([group for group in GROUPS if not group.is_linked], as_of)
        if was_watched and known and seen.inode != known.inode:
            for child in node.children.values():
                child.request_rescan()  # their watches are on the folders that used to be here
    elif _has_moved(node, seen):
        await tree.write(node, [], listed=seen)
    if node.error and node.served:
        node.set_error(None)
        freshness.rescan_since = max(freshness.rescan_since, as_of)
        root.fell_behind(node)
    freshness.checked_at = as_of


def _lists_with_stats(node: Node, goal: Goal) -> bool:
    """Whether this listing can stand for a sweep."""
    fresh = node.file_system.fresh
    is_fresh_enough = fresh is Fresh.LISTING or (fresh is Fresh.FORCED_STAT_OR_LISTING and goal.background)
    return is_fresh_enough and node.stamp is not None


def _has_moved(node: Node, seen: Stamp) -> bool:
    return node.is_mount_boundary and (seen, node.mounted_on.point, node.health.volume) != (
        node.stamp,
        node.mount,
        node.volume,
    )


async def _list(node: Node, with_stats: bool) -> Listing:
    root, drive, is_first = node.root, node.drive, node.stamp is None
    list_folder = partial(root.host.disk.list_folder, node.path, root.classifier, drive.threads.beat)

    def read() -> Listing:
        listing = list_folder(node.file_system, with_stats)
        if drive.ignores_case is None:
            drive.ignores_case = root.host.disk.ignores_case(node.path, listing, node.file_system)
        if is_first and (caches := listing.names(Kind.CACHE)):
            listing.sizes = sizes_from_names(listing.names(Kind.IMAGE), caches)
        return listing

    return await node.on_drive("list", read)


async def _merge(tree: FolderTree, node: Node, listing: Listing, seen: Stamp) -> bool:
    """Returns whether any row had to change."""
    known, has_lost_names = node.stamp, False
    if not node.tally and (twin := tree.twin(node, seen)) and _is_proof_of_twin(node, seen):
        sample = await files.page(tree.db, twin, limit=100)
        if any(file.name in listing.entries for file in sample):
            await tree.seed(node, twin)
    if node.freshness.merged == (listing.digest, node.version):
        listing.entries.clear()
    elif node.tally or node.children:
        has_lost_names = await _remove_and_retype(tree, node, listing)
    new_names = sorted(listing.entries)
    if known and seen.mtime_ns != known.mtime_ns:
        await lookalikes.after_renames(tree, node, has_new_names=bool(new_names))
    if new_names or seen != known or not node.is_listed or _has_moved(node, seen):
        for start in range(0, len(new_names) or 1, _ROWS_PER_WRITE):
            is_last = start + _ROWS_PER_WRITE >= len(new_names)
            rows = [listing.row(name) for name in new_names[start : start + _ROWS_PER_WRITE]]
            await tree.write(node, rows, listed=seen if is_last else None)
    is_plain = listing.signatures is None or not node.count(KINDS, (State.DENIED, State.FAILED))
    node.freshness.merged = (listing.digest, node.version) if is_plain and node.tally else None
    return has_lost_names or bool(new_names)


def _is_proof_of_twin(node: Node, seen: Stamp) -> bool:
    """Whether an equal inode number, with equal lengths and times of the files, shows that a folder is a known one.

    An unknown drive proves that its ctime is real by a folder whose ctime is not its mtime, as after a move.
    """
    if node.file_system.tells_files_apart:
        return True
    stamps = [seen, *(above.stamp for above in node.lineage() if above.stamp and above.mounted_on == node.mounted_on)]
    has_ctime = any(stamp.ctime_ns > stamp.mtime_ns and stamp.ctime_ns % 1_000_000_000 for stamp in stamps)
    return has_ctime and node.file_system.inodes is Inodes.HINTS


async def _remove_and_retype(tree: FolderTree, node: Node, listing: Listing) -> bool:
    """Delete the rows whose names are gone, and say if there were any. Take those that still hold out of `listing`."""
    gone, changed = {name for name in node.children if name not in listing.entries}, []
    async for page in files.pages(tree.db, node.id):
        for stored in page:
            if stored.name not in listing.entries:
                gone.add(stored.name)
            elif _still_holds(node, stored, listing):
                del listing.entries[stored.name]
            else:
                changed.append(stored.name)
    names = sorted(name for name in gone if not is_lost_drive(node, name))
    if names:
        await health.confirm(tree.db, node)
    await lookalikes.before_losing(tree, node, names + changed)
    for start in range(0, len(names), _ROWS_PER_WRITE):
        await tree.write(node, [], names[start : start + _ROWS_PER_WRITE])
    return bool(names)


def _still_holds(node: Node, stored: File, listing: Listing) -> bool:
    listed = listing.row(stored.name)
    if (stored.link == Link.SYMBOLIC) != bool(listed.link):
        return False
    if stored.kind == Kind.FOLDER:
        # A listing doesn't say where a link leads.
        kind = node.root.classifier.kind(node.path, stored.name, is_dir=True) if listed.link else listed.kind
        return kind == Kind.FOLDER and stored.name in node.children
    if listing.signatures is not None and stored.kind in KINDS and stored.state in INSPECTED and not listed.link:
        signature = hash(Signature.stored(stored).as_seen_on(node.file_system))
        if stored.state not in SETTLED or listing.signatures.get(stored.name) != signature:
            return False
    return stored.kind == listed.kind and (stored.kind != Kind.IGNORED or stored.traits == listed.traits)


def is_lost_drive(parent: Node, name: str) -> bool:
    """A desktop removes the mount point along with the drive. That is no proof that the files are gone."""
    child = parent.children.get(name)
    if child and not child.is_link and child.mount == child.real and child.tally:
        health.go_offline(child, "Its mount point is gone")
        return True
    return False
