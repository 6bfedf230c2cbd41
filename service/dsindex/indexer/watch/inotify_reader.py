"""watchdog's inotify reader, with a lighter record of what each watch is for.

This is the only file that uses watchdog's private names, and the reason for the cap on its version. Its own record
takes 600 bytes a folder, and is locked for as long as a hung drive holds up a new watch.
"""

import ctypes
import errno
import os
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from watchdog.observers.inotify_c import InotifyEvent, InotifyFD, WatchDescriptor, inotify_add_watch, inotify_rm_watch

_Key = TypeVar("_Key", bound=Hashable)


class InotifyReader(InotifyFD, Generic[_Key]):
    """Several keys share a watch if their paths lead to one folder. `hear` is called on watchdog's thread."""

    def __init__(self, mask: int, hear: Callable[["InotifyReader[_Key]", InotifyEvent], None]) -> None:
        super().__init__()
        self._mask, self._hear = mask, hear
        self._keys: dict[WatchDescriptor, tuple[_Key, ...]] = {}
        self._descriptors: dict[_Key, WatchDescriptor] = {}
        self._unused: set[WatchDescriptor] = set()
        self.adding = 0

    def handle_event(self, event: InotifyEvent) -> None:
        self._hear(self, event)

    def keys_of(self, event: InotifyEvent) -> tuple[_Key, ...]:
        return self._keys.get(event.wd, ())

    def watch(self, key: _Key, path: str) -> None:
        """In the place of the key's earlier watch. It reaches the drive, and raises OSError."""
        with self._lock:
            if self._closed:
                raise OSError(errno.ECANCELED, "the observer has stopped")
            self.adding += 1
        descriptor = inotify_add_watch(self._inotify_fd, os.fsencode(path), self._mask)
        code = ctypes.get_errno()
        with self._lock:
            self.adding -= 1
            if descriptor < 0:
                self._forget(key)
                raise OSError(code, os.strerror(code), path)
            if self._descriptors.get(key) != descriptor:
                self._forget(key)
                self._descriptors[key] = descriptor
                self._keys[descriptor] = (*self._keys.get(descriptor, ()), key)
                self._unused.discard(descriptor)

    def forget(self, key: _Key) -> None:
        with self._lock:
            self._forget(key)

    def remove_unused(self) -> None:
        """Not while a watch is being added: that of a folder which has moved gets the same descriptor."""
        with self._lock:
            while self._unused and not (self.adding or self._closed):
                inotify_rm_watch(self._inotify_fd, self._unused.pop())

    def _forget(self, key: _Key) -> None:
        if (descriptor := self._descriptors.pop(key, None)) is None:
            return
        if others := tuple(other for other in self._keys[descriptor] if other != key):
            self._keys[descriptor] = others
        else:
            del self._keys[descriptor]
            self._unused.add(descriptor)
