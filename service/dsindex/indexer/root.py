"""What the folders of one root share: its settings, drives, watch and counts."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from typing import Protocol

from dsindex.kinds import Classifier
from dsindex.settings import RootSettings

from .drive import Drive, Host
from .drive.mounts import Mount
from .idleness import Idleness
from .link_limit import LinkLimit
from .node import Marks, Node


class EventSource(Protocol):
    """A source of events for one root. `problem` says why some folders are polled instead."""

    problem: str | None

    def add(self, node: Node) -> bool:
        """Runs on a drive thread. True if every later change in the folder will arrive before a barrier ends."""

    def drop(self, node: Node) -> None: ...
    async def barrier(self) -> None: ...
    def start_afresh(self, cause: str) -> None: ...
    def tend(self) -> None: ...
    def close(self) -> None: ...


class Root:
    """`top`, `watch` and `fell_behind` are filled in by its RootRunner.

    `all_drives` holds those of all roots, by mount and number of threads.
    """

    top: Node
    watch: EventSource
    fell_behind: Callable[[Node], None]

    def __init__(
        self, settings: RootSettings, host: Host, now: Callable[[], float], all_drives: dict[tuple[Mount, int], Drive]
    ) -> None:
        self._all_drives = all_drives
        self.settings, self.path, self.host, self.now = settings, settings.path, host, now
        self.classifier = Classifier(self.path, settings.ignore, settings.caption_extensions)
        self.drives: dict[Mount, Drive] = {}
        self.totals: Counter[str] = Counter()
        self.operations: Counter[str] = Counter()
        self.outages: set[Node] = set()
        self.offline_links: set[Node] = set()
        self.failing_since: dict[Node, float] = {}  # when a query first met a folder's failed files
        self.link_limit = LinkLimit(self.path)
        self.idleness = Idleness(settings.idle_after, now)
        self.dirty: dict[Node, Marks] = {}
        self.has_events, self.settled = asyncio.Event(), asyncio.Event()
        self.queries = self.files_read = self.events_lost = 0
        self.was_ready = self.is_stopped = False
        self.last_error: str | None = None

    @property
    def workers(self) -> int:
        """How many folders to work on at once: enough to keep the threads busy when folders are small."""
        return min(32, 2 * max((drive.threads.count for drive in self.drives.values()), default=2))

    @property
    def has_short_work(self) -> bool:
        return bool(self.queries or self.totals["pending"] or self.totals["unlisted"])

    def drive(self, mount: Mount) -> Drive:
        if mount not in self.drives:
            key = mount, self.settings.io_threads or mount.file_system.threads
            drive = self._all_drives.get(key) or self._all_drives.setdefault(key, Drive(self.host, *key))
            drive.roots += 1
            drive.queries += self.queries
            self.drives[mount] = drive
        return self.drives[mount]

    def count_queries(self, more: int) -> None:
        self.queries += more
        for drive in self.drives.values():
            drive.queries += more

    def leave_drive(self, mount: Mount) -> None:
        drive = self.drives[mount]
        drive.roots -= 1
        if not drive.roots:
            del self._all_drives[mount, drive.threads.count]
            drive.close()

    def let_go_of_unmounted(self) -> None:
        """A call that hangs on a mount that is gone must not hold up its successor."""
        for mount in [mount for mount in self.drives if self.host.mounts.of(mount.point) != mount]:
            if self.drives[mount].threads.is_busy:
                self.watch.start_afresh(f"{mount.point} was unmounted")
            self.leave_drive(mount)
            self.drives.pop(mount).queries -= self.queries

    def wants_events(self, mount: Mount) -> bool:
        """`--watch events` speaks for the root's own drive, not for others mounted or linked inside."""
        watch = self.settings.watch
        return watch != "poll" and (mount.file_system.is_local or (watch == "events" and mount == self.top.mounted_on))

    def serve(self, top: Node) -> None:
        """Take a folder, and any stored below it, into this root."""
        self.relocate(top, top.real)
        for node in top.subtree():
            node.root, node.served = self, True
            self.totals.update(node.totals())

    def relocate(self, top: Node, real: str) -> None:
        top.real = real
        for node in top.subtree():
            node.mounted_on = self.host.mounts.of(node.real)
            for name, child in node.children.items():
                if not child.is_link:
                    child.real = child.path if node.real == node.path else os.path.join(node.real, name)
