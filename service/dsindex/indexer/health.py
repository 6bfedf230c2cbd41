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
from pathlib import PurePath

from dsindex.model import Stamp
from dsindex.store import files
from dsindex.store.database import Database

from .drive.mounts import Mounts
from .node import Node

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """The drive went away during a step. What the step saw must not be stored."""


async def probe(db: Database, anchor: Node, *, fresh: bool) -> None:
    """Accept what lies at the anchor's path, or mark it offline."""
    started, disk, health = anchor.root.now(), anchor.root.host.disk, anchor.health
    try:
        seen = await anchor.on_drive("stat", partial(disk.stamp, anchor.path, fresh=fresh or bool(health.outage)))
        if health.outage:
            # The kernel may still remember the attributes of a folder that it can't read.
            await anchor.on_drive("list", partial(disk.peek, anchor.path))
        if seen.identity != health.identity:
            await _accept(db, anchor, seen)
    except OSError as error:
        go_offline(anchor, error.strerror or str(error))
    finally:
        health.probed_at = started


async def confirm(node: Node) -> None:
    """Call after seeing that something is missing or failing, and before believing it."""
    anchor = node.anchor
    try:
        seen = await anchor.on_drive("stat", partial(anchor.root.host.disk.stamp, anchor.path, fresh=True))
    except OSError as error:
        go_offline(anchor, error.strerror or str(error))
        raise Interrupted from error
    if seen.identity != anchor.health.identity:
        go_offline(anchor, "Another folder has taken its place")
        raise Interrupted


async def blame(node: Node, error: OSError) -> None:
    """Decide whether an error met in a folder is the folder's or the whole drive's."""
    if not node.served:
        return
    if error.errno == errno.ETIMEDOUT or node.parent is None or (node.is_anchor and error.errno != errno.EACCES):
        go_offline(node.anchor, error.strerror or str(error))
        return
    with suppress(Interrupted):
        await confirm(node)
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


async def _accept(db: Database, anchor: Node, seen: Stamp) -> None:
    real = anchor.real
    if anchor.is_link or anchor.parent is None:
        real = await anchor.on_drive("stat", partial(anchor.root.host.disk.realpath, anchor.path))
    if real != anchor.real:
        anchor.root.relocate(anchor, real)  # a link that was pointed elsewhere, on purpose
    elif cause := await _why_stand_in(db, anchor, seen):
        go_offline(anchor, cause)
        return
    if anchor.health.outage:
        log.info("%s is back.", anchor.path)
    if anchor.health.outage or anchor.health.identity:
        anchor.doubt()
    anchor.health.identity, anchor.health.outage = seen.identity, None
    anchor.root.outages.discard(anchor)


async def _why_stand_in(db: Database, anchor: Node, seen: Stamp) -> str | None:
    """Why this folder can't be taken for the one whose names are stored, if it can't."""
    known = anchor.stamp
    if not (known and anchor.tally) or seen.identity == known.identity:
        return None
    if seen.inode == known.inode and seen.mtime_ns == known.mtime_ns:
        return None  # remounted under another device number
    root = anchor.root
    # The mount table is read afresh: the daemon's own may be a second old.
    if anchor.mount and PurePath(Mounts().of(anchor.real).point) in PurePath(anchor.mount).parents:
        # Whatever is here now lies under the mount point, even if a program has made the same sub-folders.
        return f"Nothing is mounted at {anchor.mount}"
    list_folder = partial(root.host.disk.list_folder, anchor.path, root.classifier, anchor.drive.threads.beat)
    names = (await anchor.on_drive("list", list_folder)).entries
    if not names:
        return "An empty folder has taken its place"
    if seen.device == known.device:
        return None
    async for page in files.pages(db, anchor.id):
        if any(file.name in names and file.name != "lost+found" for file in page):
            return None
    return "A drive with none of its files has taken its place"
