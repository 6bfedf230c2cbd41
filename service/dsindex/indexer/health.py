"""Tell a drive that is away from files that are gone.

An unmounted drive looks just like an empty folder, and believing it would discard hours of slow reads.
So health is kept for each anchor, where a drive may begin, and rows are removed only while their
anchor is still the very folder that was accepted.
"""

import errno
import logging
import os
from contextlib import suppress
from functools import partial

from dsindex.model import Stamp
from dsindex.store.database import Database

from . import identity
from .drive import links
from .drive.failures import Shortage, is_shortage
from .node import Node

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """The drive went away during a step. What the step saw must not be stored."""


async def probe(db: Database, anchor: Node, *, fresh: bool) -> None:
    """Accept what lies at the anchor's path, or mark it offline."""
    started, disk, health = anchor.root.now(), anchor.root.host.disk, anchor.health
    try:
        seen = await _stamp(anchor, fresh=fresh or bool(health.outage))
        if health.outage:
            # The kernel may still remember the attributes of a folder that it can't read.
            await anchor.on_drive("list", partial(disk.peek, anchor.path))
        if seen.identity != health.identity:
            await _accept(db, anchor, seen)
        elif health.mount_changes != anchor.root.host.mounts.changes:
            await _recognise(db, anchor, seen)
    except OSError as error:
        go_offline(anchor, error.strerror or str(error))
    health.probed_at = started


async def confirm(db: Database, node: Node) -> None:
    """Call after seeing that something is missing or failing, and before believing it."""
    anchor, mounts = node.anchor, node.root.host.mounts
    try:
        seen = await _stamp(anchor, fresh=True)
        mounts.refresh()
        changes = mounts.changes
        if seen.identity != anchor.health.identity:
            cause: str | None = "Another folder has taken its place"
        else:
            # Events tell why a file is gone, and would have told of an unmount.
            cause = None if anchor.freshness.watched else await identity.why_stand_in(db, anchor, seen)
    except OSError as error:
        cause = error.strerror or str(error)
    if cause:
        go_offline(anchor, cause)
        raise Interrupted
    anchor.health.mount_changes = changes


async def _stamp(anchor: Node, *, fresh: bool) -> Stamp:
    disk, mounts, mount = anchor.root.host.disk, anchor.root.host.mounts.table, anchor.mounted_on

    def stamp() -> Stamp:
        if fresh and not mount.file_system.is_local:
            with suppress(OSError):  # The stamp meets it again, if it matters.
                links.refresh_way(disk, mounts, os.sep, anchor.path, set())
        return disk.stamp(anchor.path, fresh=fresh)

    return await anchor.on_drive("stat", stamp, urgent=True)


async def blame(db: Database, node: Node, error: OSError) -> None:
    """Decide whether an error met in a folder is the folder's or the whole drive's."""
    if is_shortage(error):
        raise Shortage(error) from error
    if not node.served:
        return
    if error.errno == errno.ETIMEDOUT or node.parent is None or (node.is_anchor and error.errno != errno.EACCES):
        go_offline(node.anchor, error.strerror or str(error))
        return
    with suppress(Interrupted):
        await confirm(db, node)
        report_unreadable(node, error)
        if node.parent and isinstance(error, FileNotFoundError | NotADirectoryError):
            node.parent.mark_dirty(os.path.basename(node.path))  # only its parent can prove that it is gone


def report_unreadable(node: Node, error: OSError) -> None:
    """The folder keeps its rows, and is tried again at each poll."""
    if node.served:
        if not (node.error or isinstance(error, FileNotFoundError | NotADirectoryError)):
            node.root.last_error = f"{node.path} can't be read: {error.strerror}. What is known of it is kept."
            log.warning(node.root.last_error)
        node.set_error(error.strerror or str(error))


def go_offline(anchor: Node, cause: str) -> None:
    if not anchor.served:
        return
    images = sum(node.images for node in anchor.subtree())
    message = (
        f"{anchor.path} is offline: {cause}. Its {images:,} indexed images are kept, and indexing resumes when the "
        "drive is back. If they are gone for good, run `dsindex forget` on it."
    )
    if not anchor.health.outage:
        log.warning(message)
    anchor.health.identity = None
    anchor.health.outage = anchor.root.last_error = message
    anchor.root.outages.add(anchor)


async def _recognise(db: Database, anchor: Node, seen: Stamp) -> None:
    """Something has been mounted. If that was another disk in the same slot, it has the same numbers."""
    changes = anchor.root.host.mounts.changes
    if cause := await identity.why_stand_in(db, anchor, seen):
        go_offline(anchor, cause)
    else:
        anchor.health.volume, anchor.health.mount_changes = await identity.volume_of(anchor), changes


async def _accept(db: Database, anchor: Node, seen: Stamp) -> None:
    real, mounts = anchor.real, anchor.root.host.mounts
    mounts.refresh()  # its copy may be a second old
    changes = mounts.changes
    if anchor.is_link or anchor.parent is None:
        real = await anchor.on_drive("stat", partial(anchor.root.host.disk.realpath, anchor.path))
    if real != anchor.real:
        anchor.root.relocate(anchor, real)  # a link that was pointed elsewhere, on purpose
    elif cause := await identity.why_stand_in(db, anchor, seen):
        go_offline(anchor, cause)
        return
    anchor.health.volume = await identity.volume_of(anchor)
    anchor.health.mount_changes = changes
    if anchor.health.outage:
        log.info("%s is back.", anchor.path)
    if anchor.health.outage or anchor.health.identity:
        anchor.doubt()
    anchor.health.identity, anchor.health.outage = seen.identity, None
    anchor.root.outages.discard(anchor)
