"""Learn of the changes that this host makes in a folder. No thread is needed: each answer first catches up."""

import errno
import sys

from .watch import Events, Invalidations, Watch

if sys.platform == "win32":
    from .windows import SystemEvents
else:
    from .inotify import SystemEvents

__all__ = ["Watch", "Watches"]


class Watches:
    """One process's. A fork needs its own, since each event can be read only once."""

    def __init__(self) -> None:
        self.invalidations = Invalidations()
        self._latest: dict[str, Events] = {}

    def watch(self, dir: str, root: str = "") -> Watch:
        """Raises OSError where the system has no such events, or no watch is left. Windows watches `root` as one."""
        if sys.platform not in ("linux", "win32"):
            raise OSError(errno.ENOSYS, "this system has no inotify")
        events = self._latest.get(root)
        if events is None or not events.has_room():
            events = self._latest[root] = SystemEvents(self.invalidations, root)
        return events.watch(dir)

    def blind(self) -> Watch:
        """It sees no event, and still ends when all watches are invalidated."""
        return Watch(Events(self.invalidations))
