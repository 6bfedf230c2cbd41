"""Read a video from end to end in the slow lane."""

import os
from collections.abc import Callable
from contextlib import suppress

from dsindex.errors import BadFile, PutOff
from dsindex.formats import video
from dsindex.model import Facts, File, Link, State

from . import slow_lane
from .drive.known_file import KnownFile
from .node import Node


async def read(node: Node, file: File) -> Facts | Exception:
    """An error comes back as a value, for the inspector to judge."""
    root = node.root
    mount = root.host.mounts.of(file.target) if file.target_mount and file.target else node.mounted_on
    drive, path, size_bytes = root.drive(mount), os.path.join(node.path, file.name), file.size_bytes or 0

    def work(give_way: Callable[[], None]) -> Facts:
        follow = file.link == Link.SYMBOLIC
        with KnownFile(
            root.host.disk, path, size_bytes, mount.file_system, follow=follow, before_read=give_way
        ) as opened:
            if file.state != State.PUT_OFF:  # An earlier release has read it, and its index may do.
                with suppress(PutOff):
                    return video.read(file.name, opened, size_bytes)
            return video.read_whole(opened, size_bytes)

    try:
        return await slow_lane.run(node, drive, work)
    except (OSError, BadFile, MemoryError, ImportError) as error:
        return error
