"""Linux queues an event before the call that caused it returns. So whoever empties the queue before each answer has
seen every write that came before the question, by any process and through any library.
"""

import errno
import fcntl
import functools
import os
import select
import struct
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from .watch import Events, Invalidations, Watch

_MODIFY, _ATTRIB, _CLOSE_WRITE, _DELETE_SELF, _MOVE_SELF = 0x2, 0x4, 0x8, 0x400, 0x800
_NAMES = 0x40 | 0x80 | 0x100 | 0x200  # moved from, moved to, created, deleted
_ONLY_FOLDER, _DONT_FOLLOW, _MASK_ADD = 0x1000000, 0x2000000, 0x20000000
_ITSELF = _ATTRIB | _DELETE_SELF | _MOVE_SELF
_INSIDE = _NAMES | _MODIFY | _CLOSE_WRITE
_EVENT = struct.Struct("iIII")
# A user's watches are limited, and the daemon needs them too. A full queue is closed once its watches are unused.
_WATCHES_PER_QUEUE = 2048
_MARK = 63  # as the descriptor's signal, which is never sent


class SystemEvents(Events):
    """The program may close our descriptor, and get the same number for a file of its own. So ours is marked."""

    _descriptor: int | None = None

    def __init__(self, invalidations: Invalidations, _root: str) -> None:
        super().__init__(invalidations)
        self._descriptor = descriptor = _call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, _MARK)
        self._mark = functools.partial(fcntl.fcntl, descriptor, fcntl.F_GETSIG)
        poller = select.poll()  # Much quicker than a read that finds nothing.
        poller.register(descriptor, select.POLLIN)
        self._poll, self._lock = poller.poll, threading.RLock()
        self._watches: dict[int, weakref.WeakSet[Watch]] = {}
        self._ancestors: dict[str, int] = {}  # a path that is watched with all above it -> the invalidations then

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if (descriptor := self._ours()) is not None:
            close(descriptor)

    def has_room(self) -> bool:
        return len(self._watches) < _WATCHES_PER_QUEUE and self._ours() is not None

    def watch(self, dir: str) -> Watch:
        self.catch_up()
        watch, invalidations = Watch(self), self.invalidations.count
        try:
            number, above = self._add(dir, _ITSELF | _INSIDE | _ONLY_FOLDER | _DONT_FOLLOW), os.path.dirname(dir)
        except NotADirectoryError:  # A link, which is then an ancestor too.
            number, above = self._add(dir, _ITSELF | _INSIDE | _ONLY_FOLDER), dir
        for ancestor in list(self._unwatched_ancestors(above)):
            try:
                self._add(ancestor, _ITSELF | _DONT_FOLLOW)
            except PermissionError:  # Another user's folder, which we may only pass through.
                continue
            self._ancestors[ancestor] = invalidations
        with self._lock:
            self._watches.setdefault(number, weakref.WeakSet()).add(watch)
        return watch

    def catch_up(self) -> None:
        with self._lock:
            if (descriptor := self._ours()) is None:
                return
            try:
                while self._poll(0):
                    self._hand_out(os.read(descriptor, 1 << 16))
            except BaseException:  # Ctrl-C, say: the events in hand are lost.
                self.invalidations.count += 1
                raise

    def _ours(self) -> int | None:
        try:
            is_lost = self._descriptor is not None and self._mark() != _MARK
        except OSError:
            is_lost = True
        if is_lost:
            self._descriptor = None
            self.invalidations.count += 1
        return self._descriptor

    def _hand_out(self, events: bytes) -> None:
        end = 0
        while end < len(events):
            number, mask, _, length = _EVENT.unpack_from(events, end)
            end += _EVENT.size + length
            if not length:  # About a watched folder or link itself, or an overflow.
                self.invalidations.count += 1
                continue
            name = os.fsdecode(events[end - length : end].rstrip(b"\0"))
            for watch in self._watches.get(number, ()):
                watch.notice(name, is_replaced=bool(mask & _NAMES), is_written=bool(mask & _MODIFY))

    def _unwatched_ancestors(self, path: str) -> Iterator[str]:
        """Each folder and link that `path` passes through."""
        while (parent := os.path.dirname(path)) != path and self._ancestors.get(path) != self.invalidations.count:
            yield path
            try:
                target = os.readlink(path)
            except OSError:
                target = None
            if target:
                yield from self._unwatched_ancestors(os.path.join(parent, target))
            path = parent

    def _add(self, path: str, mask: int) -> int:
        return _call(
            "inotify_add_watch",
            -1 if self._descriptor is None else self._descriptor,
            os.fsencode(path),
            mask | _MASK_ADD,
        )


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
