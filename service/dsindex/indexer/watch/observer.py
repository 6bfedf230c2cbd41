"""Events on macOS and Windows: watchdog's own observer, as hints that make changes show sooner.

There is no barrier here that would prove all events delivered, so these folders are polled as well.
"""

import asyncio
import os
import queue
import threading
from contextlib import suppress

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from ..node import Node
from ..root import Root

_CHANGES = {"created", "deleted", "moved", "modified", "closed"}


class ObserverWatch(FileSystemEventHandler):
    def __init__(self, root: Root) -> None:
        self.problem: str | None = None
        self._root, self._loop = root, asyncio.get_running_loop()
        self._observer: BaseObserver | None = None

    def add(self, node: Node) -> bool:
        if node is self._root.top and not self._observer:
            observer = Observer()
            try:
                observer.schedule(self, node.real, recursive=True)
                observer.start()
                self._observer, self.problem = observer, None
            except (OSError, queue.Empty) as error:  # The second is watchdog's word for a folder that won't open.
                self.problem = f"{node.path} is polled, not watched: {str(error) or 'it could not be opened'}."
        return False

    def drop(self, node: Node) -> None:
        """The observer follows the tree by itself."""

    async def barrier(self) -> None:
        """Nothing relies on these events, so there is nothing to wait for."""

    def start_afresh(self, cause: str) -> None:
        self.close()

    def tend(self) -> None:
        observer = self._observer
        if observer and not all(thread.is_alive() for thread in [observer, *observer.emitters]):
            self.close()  # the next poll starts another

    def close(self) -> None:
        observer, self._observer = self._observer, None
        if observer:
            threading.Thread(target=observer.stop, daemon=True).start()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type in _CHANGES and not (event.is_directory and event.event_type == "modified"):
            for path in filter(None, (event.src_path, event.dest_path)):
                with suppress(RuntimeError):  # the loop has closed
                    self._loop.call_soon_threadsafe(self._mark_dirty, os.fsdecode(path))

    def _mark_dirty(self, path: str) -> None:
        node = self._root.top
        *folders, name = os.path.relpath(path, node.real).split(os.sep)
        for folder in folders:
            if folder not in node.children:
                return
            node = node.children[folder]
        if name not in (os.curdir, os.pardir):
            node.mark_dirty(name, settled=False)
