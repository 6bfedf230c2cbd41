"""Learn of every change that this host makes in a folder, from inotify.

The kernel queues an event before the call that caused it returns. So whoever empties the queue before each answer
has seen every write that came before the question, by any process and through any library. No thread is needed.
"""

import errno
import functools
import io
import os
import select
import struct
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

_MODIFY, _ATTRIB, _CLOSE_WRITE, _DELETE_SELF, _MOVE_SELF = 0x2, 0x4, 0x8, 0x400, 0x800
_NAMES = 0x40 | 0x80 | 0x100 | 0x200  # moved from, moved to, created, deleted
_ONLY_FOLDER, _DONT_FOLLOW, _MASK_ADD = 0x1000000, 0x2000000, 0x20000000
_ITSELF = _ATTRIB | _DELETE_SELF | _MOVE_SELF
_INSIDE = _NAMES | _MODIFY | _CLOSE_WRITE
_EVENT = struct.Struct("iIII")
# A user's watches are limited, and the daemon needs them too. A full queue is closed once its watches are unused.
_WATCHES_PER_QUEUE = 2048
_MAX_CHANGED_NAMES = 100_000


class Watch:
    """What has happened in a folder since this was made."""

    def __init__(self, queue: "_Queue") -> None:
        self._queue, self._upsets = queue, queue.upsets
        self._changed: set[str] = set()
        self._has_other_names = self._is_lost = False

    def is_sound(self) -> bool:
        """Catch up. False if the folder's path may lead elsewhere now, or if events were lost."""
        self._queue.drain()
        return self._upsets == self._queue.upsets and not self._is_lost

    def has_changed(self, name: str) -> bool:
        return name.casefold() in self._changed  # The drive may ignore case.

    @property
    def has_other_names(self) -> bool:
        return self._has_other_names

    def notice(self, name: str, mask: int) -> None:
        self._has_other_names |= bool(mask & _NAMES)
        self._is_lost |= len(self._changed) >= _MAX_CHANGED_NAMES
        if not self._is_lost:
            self._changed.add(name.casefold())


class Watches:
    """One process's. A fork needs its own, since each event can be read only once."""

    def __init__(self) -> None:
        self._queue: _Queue | None = None

    def watch(self, dir: str) -> Watch:
        """Raises OSError where there is no inotify, or no watch is left."""
        queue = self._queue
        if queue is None or len(queue.watches) >= _WATCHES_PER_QUEUE:
            queue = self._queue = _Queue()
        return queue.watch(dir)


class _Queue:
    """`upsets` counts the events that may bear on any folder, such as the renaming of one above it."""

    _file: io.FileIO | None = None

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise OSError(errno.ENOSYS, "this system has no inotify")
        self._file = io.FileIO(_call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC))
        poller = select.poll()  # Much quicker than a read that finds nothing.
        poller.register(self._file, select.POLLIN)
        self._poll = poller.poll
        self._buffer, self._lock = bytearray(1 << 16), threading.RLock()
        self.watches: dict[int, weakref.WeakSet[Watch]] = {}
        self.upsets = 0
        self._steps: dict[str, int] = {}  # a path that is watched with all above it -> `upsets` at that time

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def watch(self, dir: str) -> Watch:
        self.drain()
        watch, upsets = Watch(self), self.upsets
        try:
            number, way = self._add(dir, _ITSELF | _INSIDE | _ONLY_FOLDER | _DONT_FOLLOW), os.path.dirname(dir)
        except NotADirectoryError:  # A link, which is then part of the way.
            number, way = self._add(dir, _ITSELF | _INSIDE | _ONLY_FOLDER), dir
        for step in list(self._way_to(way)):
            try:
                self._add(step, _ITSELF | _DONT_FOLLOW)
            except PermissionError:  # Another user's folder, which we may only pass through.
                continue
            self._steps[step] = upsets
        with self._lock:
            self.watches.setdefault(number, weakref.WeakSet()).add(watch)
        return watch

    def drain(self) -> None:
        assert self._file
        with self._lock:
            try:
                while self._poll(0) and (length := self._file.readinto(self._buffer)):
                    self._hand_out(bytes(self._buffer[:length]))
            except OSError:  # The program has closed our descriptor.
                self.upsets += 1
            except BaseException:  # Ctrl-C, say: the events in hand are lost.
                self.upsets += 1
                raise

    def _hand_out(self, events: bytes) -> None:
        end = 0
        while end < len(events):
            number, mask, _, length = _EVENT.unpack_from(events, end)
            end += _EVENT.size + length
            if not length:  # About a watched folder or link itself, or an overflow.
                self.upsets += 1
                continue
            for watch in self.watches.get(number, ()):
                watch.notice(os.fsdecode(events[end - length : end].rstrip(b"\0")), mask)

    def _way_to(self, path: str) -> Iterator[str]:
        """Each folder and link that `path` passes through, and that is not yet watched."""
        while (parent := os.path.dirname(path)) != path and self._steps.get(path) != self.upsets:
            yield path
            try:
                target = os.readlink(path)
            except OSError:
                target = None
            if target:
                yield from self._way_to(os.path.join(parent, target))
            path = parent

    def _add(self, path: str, mask: int) -> int:
        assert self._file
        return _call("inotify_add_watch", self._file.fileno(), os.fsencode(path), mask | _MASK_ADD)


def _call(function: str, *arguments: object) -> int:
    ctypes, libc = _libc()
    result: int = getattr(libc, function)(*arguments)
    if result < 0:
        number = ctypes.get_errno()
        is_limit = number in (errno.ENOSPC, errno.EMFILE)
        raise OSError(number, "a limit in fs.inotify has been reached" if is_limit else os.strerror(number))
    return result


@functools.cache
def _libc() -> tuple[Any, Any]:
    try:
        import ctypes
    except ImportError:
        raise OSError(errno.ENOSYS, "this Python has no ctypes, and so no inotify") from None
    return ctypes, ctypes.CDLL(None, use_errno=True)
