"""Events on Linux: one inotify watch for each folder that we list, and what its events mean.

watchdog's recursive observer can't back an exact answer: a folder made just before its parent is renamed is
never watched, and nothing says so. It also walks the tree serially at start, ignored folders and other
drives included, and holds all events for half a second after a move out.
"""

import asyncio
import errno
import itertools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from watchdog.observers.inotify_c import InotifyConstants as In
from watchdog.observers.inotify_c import InotifyEvent

from dsindex.model import Kind

from ..node import Node
from ..root import Root
from .inotify_reader import InotifyReader

log = logging.getLogger(__name__)
_NAME_CHANGED = In.IN_CREATE | In.IN_DELETE | In.IN_MOVED_FROM | In.IN_MOVED_TO
_MASK = _NAME_CHANGED | In.IN_MODIFY | In.IN_CLOSE_WRITE | In.IN_ATTRIB | In.IN_MOVE_SELF | In.IN_ONLYDIR
_STILL_OPEN = In.IN_CREATE | In.IN_MODIFY
_BARRIER_S, _REMAKE_S = 30.0, 1.0
_EVENTS_AT_ONCE = 2000
_LIMITS = {errno.ENOSPC: "inotify watch limit reached", errno.EMFILE: "inotify instance limit reached"}
_ids = itertools.count()
# None stands for the folder of cookies.
_Reader = InotifyReader[Node | None]


class InotifyWatch:
    """`cookies` is a folder beside the index. A barrier makes a file there, never in the dataset."""

    def __init__(self, root: Root, cookies: Path) -> None:
        self.problem: str | None = None
        self._root, self._cookies = root, cookies
        self._loop = asyncio.get_running_loop()
        self._reader: _Reader | None = None
        self._starting = threading.Lock()
        self._unwatched: set[Node] = set()
        self._barriers: dict[str, asyncio.Event] = {}
        self._inbox: deque[Callable[[], None]] = deque()
        self._drain_is_due = self._closed = False

    def add(self, node: Node) -> bool:
        try:
            reader = self._start()
            reader.watch(node, node.path)
        except OSError as error:
            if error.errno in (*_LIMITS, errno.ENOMEM):
                self._post(partial(self._on_limit, node, _LIMITS.get(error.errno, error.strerror)))
            return False
        self._unwatched.discard(node)
        return reader is self._reader

    def drop(self, node: Node) -> None:
        self._unwatched.discard(node)
        if self._reader:
            self._reader.forget(node)

    async def barrier(self) -> None:
        """Return once every change finished before the call is marked dirty, or is in a folder to rescan."""
        if not (reader := self._reader):
            return
        name, deadline = f"{os.getpid()}-{next(_ids)}", time.monotonic() + _BARRIER_S
        arrived = self._barriers[name] = asyncio.Event()
        try:
            (self._cookies / name).touch()
            (self._cookies / name).unlink()
            while not arrived.is_set() and not self._root.top.outage:
                if not reader.is_alive() or time.monotonic() > deadline:
                    raise TimeoutError(errno.ETIMEDOUT, "the observer has stopped")
                with suppress(TimeoutError):
                    await asyncio.wait_for(arrived.wait(), 0.25)
        except OSError as error:
            self._restart(reader, str(error.strerror))
        finally:
            del self._barriers[name]

    def start_afresh(self, cause: str) -> None:
        """No watch is removed for as long as a hung drive holds up a new one."""
        if self._reader and self._reader.adding:
            self._restart(self._reader, cause)

    def tend(self) -> None:
        if self._reader and not self._reader.is_alive():
            self._restart(self._reader, "the observer has stopped")
        if self._reader:
            self._reader.remove_unused()
        if not self._unwatched:
            self.problem = None

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _start(self) -> _Reader:
        with self._starting:
            if self._closed:
                raise OSError(errno.ECANCELED, "the root has stopped")
            if not self._reader:
                self._cookies.mkdir(exist_ok=True)
                reader = _Reader(_MASK, self._hear)
                reader.start()
                try:
                    reader.watch(None, str(self._cookies))
                except OSError:
                    reader.stop()
                    raise
                self._reader = reader
            return self._reader

    def _stop(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            reader.stop()

    def _restart(self, reader: _Reader, cause: str) -> None:
        if reader is self._reader:
            self._stop()
            self._lose_events(cause)

    def _lose_events(self, cause: str) -> None:
        root = self._root
        root.events_lost += 1
        root.last_error = f"Events for {root.path} were lost ({cause}), so it is being rescanned."
        log.warning(root.last_error)
        root.top.request_rescan()
        for barrier in self._barriers.values():
            barrier.set()

    def _hear(self, reader: _Reader, event: InotifyEvent) -> None:
        """Runs on watchdog's thread."""
        self._post(partial(self._hand_out, reader, event))

    def _post(self, action: Callable[[], None]) -> None:
        self._inbox.append(action)
        if not self._drain_is_due:
            self._drain_is_due = True
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._drain)

    def _drain(self) -> None:
        self._drain_is_due = False
        for _ in range(0 if self._closed else min(len(self._inbox), _EVENTS_AT_ONCE)):
            self._inbox.popleft()()
        if self._inbox and not self._closed:
            self._loop.call_soon(self._drain)

    def _hand_out(self, reader: _Reader, event: InotifyEvent) -> None:
        if reader is not self._reader:
            return  # All was to be rescanned when that one stopped.
        if event.mask & In.IN_Q_OVERFLOW:
            self._lose_events("the kernel's queue overflowed")
        name = os.fsdecode(event.name)
        for node in reader.keys_of(event):
            if node:
                self._on_event(node, event.mask, name)
            elif event.mask & In.IN_IGNORED:
                # To make the folder again at once would fail an `rm -r` of the one around it.
                self._loop.call_later(_REMAKE_S, self._restart, reader, "the observer has stopped")
            elif name in self._barriers:
                self._barriers[name].set()

    def _on_limit(self, node: Node, cause: str | None) -> None:
        self._unwatched.add(node)
        if not self.problem:
            self.problem = self._root.last_error = (
                f"Some folders of {self._root.path} are polled, not watched: {cause}. "
                "Raise fs.inotify.max_user_watches or max_user_instances; they are watched again at the next poll."
            )
            log.warning(self.problem)

    def _on_event(self, node: Node, mask: int, name: str) -> None:
        if not node.served:
            return
        if not name:
            if mask & In.IN_ATTRIB:
                node.request_rescan(below=False)  # its permissions may have changed
            elif node.is_mount_boundary:
                # Moved, deleted or unmounted. Any other folder's fate comes as an event in its parent.
                node.health.identity = None
                node.request_rescan()
        elif mask & _NAME_CHANGED:
            if (child := node.children.get(name)) and mask & (In.IN_CREATE | In.IN_MOVED_TO):
                child.health.identity = None
                child.request_rescan()  # another folder under a known name
            node.mark_dirty(name, settled=bool(mask & In.IN_ISDIR) or not mask & _STILL_OPEN)
        elif not mask & In.IN_ISDIR and node.root.classifier.kind(node.path, name) not in (Kind.OTHER, Kind.IGNORED):
            node.mark_dirty(name, settled=not mask & _STILL_OPEN)
