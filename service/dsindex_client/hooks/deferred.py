"""A file that the program believes to be open, and that is opened only once it is needed."""

import errno
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .snapshot import Facts, Stat

_MAX_SEARCHED = 64
_TIME_UNITS_NS = (1, 100, 1000, 10**9)  # Another mount than the daemon's may cut times short.
_waiting: set["weakref.ref[Deferred]"] = set()


class Deferred:
    """`facts` are those by which the program was answered."""

    def __init__(self, path: str, facts: Facts, open_real: Callable[[], Any]) -> None:
        assert facts.watch
        self.path, self._facts, self._watch, self._open_real = path, facts, facts.watch, open_real
        self.opened: Any = None
        self.lock = threading.RLock()
        self._close: Callable[[Any], object] | None = None
        self._is_lost = False
        self._reference = weakref.ref(self, _waiting.discard)
        _waiting.add(self._reference)

    def open(self) -> Any:
        """The library's own object. Raises OSError if the path no longer leads to the file that was opened."""
        with self.lock:
            if self.opened is None and not self._is_lost:
                self.release()
                try:
                    real = self._open_real()
                except Exception:
                    if self._is_the_same():
                        raise
                    self._is_lost = True
                else:
                    self._is_lost = not self._is_the_same()
                    self.opened = None if self._is_lost else real
                if self._close and not self._is_lost:
                    self._close(self.opened)
            if self._is_lost:
                raise OSError(errno.ESTALE, "dsindex: The file was changed or removed after it was opened", self.path)
            return self.opened

    def close(self, close: Callable[[Any], object]) -> None:
        """Now if it is open, or else should it ever be."""
        with self.lock:
            self._close = close
            if self.opened is not None:
                close(self.opened)

    @property
    def is_untouched(self) -> bool:
        return self.opened is None and self._close is None

    def was_rewritten(self) -> bool:
        """By another program, and in place, so that a real open file would show it."""
        if self.opened is None and not self._is_lost:  # In a fork neither holds, and the events are the parent's.
            self._watch.is_valid()
        return self._watch.was_rewritten(os.path.basename(self.path))

    def release(self) -> None:
        _waiting.discard(self._reference)

    def _is_the_same(self) -> bool:
        try:
            real = os.stat(os.fsencode(self.path))  # The layer leaves a path in bytes to the drive.
        except OSError:
            return False
        is_rewritten = self.was_rewritten()
        if self._watch.was_replaced(name := os.path.basename(self.path)):
            return False
        if not self._facts.stat or (
            is_rewritten and self._facts.caption is not None
        ):  # Nothing of that was read ahead.
            return self._facts.caption is not None or not is_rewritten
        known = Stat._make(self._facts.stat)
        has_the_time = any(known.mtime_ns // unit * unit == real.st_mtime_ns for unit in _TIME_UNITS_NS)
        if is_rewritten:  # Windows reports a change of attributes as it does a write.
            return os.name == "nt" and has_the_time and known.size_bytes == real.st_size
        return known.size_bytes == real.st_size and (has_the_time or self._watch.has_changed(name))


def open_all(name: str = "") -> None:
    """Call before something called `name` is removed or replaced, since an open file outlives that."""
    for reference in list(_waiting):
        file = reference()
        if file and (name in file.path or len(_waiting) > _MAX_SEARCHED):
            with suppress(Exception):  # The program gets the error if it comes to use the file.
                file.open()
