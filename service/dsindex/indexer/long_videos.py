"""Read a video from end to end in the drive's slow lane, resting while there is shorter work to do."""

import os
import time
from contextlib import suppress

from dsindex.errors import BadFile, PutOff
from dsindex.formats import video
from dsindex.model import Facts, File, Link, State

from .drive.known_file import KnownFile
from .node import Node

_TURN_S, _MAX_REST_S = 0.05, 2.0


async def read(node: Node, file: File) -> Facts | Exception:
    """An error comes back as a value, for the inspector to judge."""
    root = node.root
    mount = root.host.mounts.of(file.target) if file.target_mount and file.target else node.mounted_on
    drive, path, size_bytes = root.drive(mount), os.path.join(node.path, file.name), file.size_bytes or 0
    rested_at = -_TURN_S

    def give_way() -> None:
        nonlocal rested_at
        if (now := time.monotonic()) > rested_at + _TURN_S:
            while root.has_short_work and not node.is_urgent() and time.monotonic() < now + _MAX_REST_S:
                time.sleep(_TURN_S)
            rested_at = time.monotonic()
        if not node.served:
            raise InterruptedError
        drive.slow_lane.beat()

    def work() -> Facts:
        follow = file.link == Link.SYMBOLIC
        with KnownFile(
            root.host.disk, path, size_bytes, mount.file_system, follow=follow, before_read=give_way
        ) as opened:
            if file.state != State.PUT_OFF:  # An earlier release has read it, and its index may do.
                with suppress(PutOff):
                    return video.read(file.name, opened, size_bytes)
            return video.read_whole(opened, size_bytes)

    try:
        return await drive.slow_lane.run(work, node.is_urgent)
    except (OSError, BadFile, MemoryError, ImportError) as error:
        return error
    finally:
        drive.handles.note_closed()
