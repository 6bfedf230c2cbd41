"""Sources of events. They only mark names dirty, or put folders in doubt."""

import sys
from pathlib import Path

from ..root import Root, Watch

HAS_INOTIFY = sys.platform == "linux"


def open_watch(root: Root, cookies: Path) -> Watch:
    if HAS_INOTIFY:
        from .inotify import InotifyWatch

        return InotifyWatch(root, cookies)
    from .observer import ObserverWatch

    return ObserverWatch(root)
