"""Sources of events. They only mark names dirty, or ask for a rescan."""

import sys
from pathlib import Path

from ..root import EventSource, Root

HAS_INOTIFY = sys.platform == "linux"


def open_watch(root: Root, cookies: Path) -> EventSource:
    if HAS_INOTIFY:
        from .inotify import InotifyWatch

        return InotifyWatch(root, cookies)
    from .observer import ObserverWatch

    return ObserverWatch(root)
