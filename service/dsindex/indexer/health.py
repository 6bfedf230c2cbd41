"""Tell a drive that is away from files that are gone.

An unmounted drive looks just like an empty folder, and believing it would discard hours of slow reads.
So health is kept for each mount boundary, where a drive may begin, and rows are removed only while their
boundary is still the very folder that was accepted.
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


async def probe(db: Database, boundary: Node, *, fresh: bool) -> None:
    """Accept what lies at the boundary's path, or mark it offline."""
    started, disk, health = boundary.root.now(), boundary.root.host.disk, boundary.health
    try:
        seen = await _stamp(boundary, fresh=fresh or bool(health.outage))
        if health.outage:
            # The kernel may still remember the attributes of a folder that it can't read.
            await boundary.on_drive("list", partial(disk.peek, boundary.path))
        if seen.identity != health.identity:
            await _accept(db, boundary, seen)
        elif health.mount_changes != boundary.root.host.mounts.changes:
            await _recognise(db, boundary, seen)
    except OSError as error:
        go_offline(boundary, error.strerror or str(error))
    health.probed_at = started


async def confirm(db: Database, node: Node) -> None:
    """Call after seeing that something is missing or failing, and before believing it."""
    boundary, mounts = node.boundary, node.root.host.mounts
    try:
        seen = await _stamp(boundary, fresh=True)
        mounts.refresh()
        changes = mounts.changes
        if seen.identity != boundary.health.identity:
            cause: str | None = "Another folder has taken its place"
        else:
            # Events tell why a file is gone, and would have told of an unmount.
            cause = None if boundary.freshness.watched else await identity.why_stand_in(db, boundary, seen)
    except OSError as error:
        cause = error.strerror or str(error)
    if cause:
        go_offline(boundary, cause)
        raise Interrupted
    boundary.health.mount_changes = changes


async def _stamp(boundary: Node, *, fresh: bool) -> Stamp:
    disk, mounts, mount = boundary.root.host.disk, boundary.root.host.mounts.table, boundary.mounted_on

    def stamp() -> Stamp:
        if fresh and not mount.file_system.is_local:
            with suppress(OSError):  # The stamp meets it again, if it matters.
                links.refresh_path(disk, mounts, os.sep, boundary.path, set())
        return disk.stamp(boundary.path, fresh=fresh)

    return await boundary.on_drive("stat", stamp, urgent=True)


async def blame(db: Database, node: Node, error: OSError) -> None:
    """Decide whether an error met in a folder is the folder's or the whole drive's."""
    if is_shortage(error):
        raise Shortage(error) from error
    if not node.served:
        return
    if (
        error.errno == errno.ETIMEDOUT
        or node.parent is None
        or (node.is_mount_boundary and error.errno != errno.EACCES)
    ):
        go_offline(node.boundary, error.strerror or str(error))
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


def go_offline(boundary: Node, cause: str) -> None:
    if not boundary.served:
        return
    images = sum(node.images for node in boundary.subtree())
    message = (
        f"{boundary.path} is offline: {cause}. Its {images:,} indexed images are kept, and indexing resumes when the "
        "drive is back. If they are gone for good, run `dsindex forget` on it."
    )
    if not boundary.health.outage:
        log.warning(message)
    boundary.health.identity = None
    boundary.health.outage = boundary.root.last_error = message
    boundary.root.outages.add(boundary)


async def _recognise(db: Database, boundary: Node, seen: Stamp) -> None:
    """Something has been mounted. If that was another disk in the same slot, it has the same numbers."""
    changes = boundary.root.host.mounts.changes
    if cause := await identity.why_stand_in(db, boundary, seen):
        go_offline(boundary, cause)
    else:
        boundary.health.volume, boundary.health.mount_changes = await identity.volume_of(boundary), changes


async def _accept(db: Database, boundary: Node, seen: Stamp) -> None:
    real, mounts = boundary.real, boundary.root.host.mounts
    mounts.refresh()  # its copy may be a second old
    changes = mounts.changes
    if boundary.is_link or boundary.parent is None:
        real = await boundary.on_drive("stat", partial(boundary.root.host.disk.realpath, boundary.path))
    if real != boundary.real:
        boundary.root.relocate(boundary, real)  # a link that was pointed elsewhere, on purpose
    elif cause := await identity.why_stand_in(db, boundary, seen):
        go_offline(boundary, cause)
        return
    boundary.health.volume = await identity.volume_of(boundary)
    boundary.health.mount_changes = changes
    if boundary.health.outage:
        log.info("%s is back.", boundary.path)
    if boundary.health.outage or boundary.health.identity:
        boundary.request_rescan()
    boundary.health.identity, boundary.health.outage = seen.identity, None
    boundary.root.outages.discard(boundary)
