"""A file that the program believes to be open, and that is opened only once it is needed."""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_MAX_SEARCHED = 64
_waiting: set["weakref.ref[Deferred]"] = set()


class Deferred:
    def __init__(self, path: str, open_real: Callable[[], Any]) -> None:
        self.path, self._open_real = path, open_real
        self.opened: Any = None
        self._close: Callable[[Any], object] | None = None
        self._lock = threading.RLock()
        self._reference = weakref.ref(self, _waiting.discard)
        _waiting.add(self._reference)

    def open(self) -> Any:
        """The library's own object."""
        with self._lock:
            if self.opened is None:
                self.release()
                self.opened = self._open_real()
                if self._close:
                    self._close(self.opened)
            return self.opened

    def close(self, close: Callable[[Any], object]) -> None:
        """Now if it is open, or else should it ever be."""
        with self._lock:
            self._close = close
            if self.opened is not None:
                close(self.opened)

    @property
    def is_untouched(self) -> bool:
        return self.opened is None and self._close is None

    def release(self) -> None:
        _waiting.discard(self._reference)


def open_all(name: str = "") -> None:
    """Call before something called `name` is removed or replaced, since an open file outlives that."""
    for reference in list(_waiting):
        file = reference()
        if file and (name in file.path or len(_waiting) > _MAX_SEARCHED):
            with suppress(Exception):  # The program gets the error if it comes to use the file.
                file.open()
