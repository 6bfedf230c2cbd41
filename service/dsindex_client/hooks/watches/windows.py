"""Windows reports the changes in a whole tree. A watch on each folder would keep others from renaming those above it.

A report may lag behind a write, on a share or while the file is open. `writes.py` makes up for that.
"""

import errno
import os
import struct
import sys
import threading
import weakref
from typing import Any

from .watch import Events, Invalidations, Watch

assert sys.platform == "win32"

_LIST_FOLDER, _SHARE_ALL, _OPEN_EXISTING, _OVERLAPPED_FOLDER = 1, 7, 3, 0x42000000
_ALL_BUT_ACCESS_TIMES = 0x15F
_MODIFIED, _NOT_YET = 3, 996
_EVENT = struct.Struct("III")
_BUFFER_BYTES = 1 << 16  # the most that a share takes


class SystemEvents(Events):
    """It is never freed, since Windows holds its buffer. `root` has its links resolved."""

    def __init__(self, invalidations: Invalidations, root: str) -> None:
        try:
            import ctypes
        except ImportError:
            raise OSError(errno.ENOSYS, "this Python has no ctypes") from None
        super().__init__(invalidations)
        self._ctypes: Any = ctypes
        self._kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        self._kernel.CreateFileW.restype = ctypes.c_void_p
        handle = self._kernel.CreateFileW(
            root, _LIST_FOLDER, _SHARE_ALL, None, _OPEN_EXISTING, _OVERLAPPED_FOLDER, None
        )
        self._handle, self._length = ctypes.c_void_p(handle), ctypes.c_uint32()
        self._buffer, self._request = (ctypes.c_uint32 * (_BUFFER_BYTES // 4))(), (ctypes.c_void_p * 5)()
        self._root, self._watches = root, dict[str, weakref.WeakSet[Watch]]()
        self._folder_names: set[str] = set()
        self._lock = threading.RLock()
        if handle == ctypes.c_void_p(-1).value or not self._ask():
            raise ctypes.WinError(ctypes.get_last_error())
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def has_room(self) -> bool:
        return self._is_asking

    def watch(self, dir: str) -> Watch:
        with self._lock:
            self.catch_up()
            real = os.path.realpath(dir).casefold()
            self._folder_names.update(real.split(os.sep), dir.casefold().split(os.sep))
            self._watches.setdefault(real, weakref.WeakSet()).add(watch := Watch(self))
        return watch

    def catch_up(self) -> None:
        with self._lock:
            while self._is_asking:
                length = self._ctypes.byref(self._length)
                has_come = self._kernel.GetOverlappedResult(self._handle, self._request, length, False)
                if not has_come and self._ctypes.get_last_error() == _NOT_YET:
                    return
                events = self._ctypes.string_at(self._buffer, self._length.value) if has_come else b""
                if not (self._ask() and events):  # There were too many, or the thread that had asked has ended.
                    self.invalidations.count += 1
                self._hand_out(events)

    def _ask(self) -> bool:
        arguments = self._buffer, _BUFFER_BYTES, True, _ALL_BUT_ACCESS_TIMES, None, self._request, None
        self._is_asking = bool(self._kernel.ReadDirectoryChangesW(self._handle, *arguments))
        return self._is_asking

    def _hand_out(self, events: bytes) -> None:
        while events:
            step, action, length = _EVENT.unpack_from(events)
            path = events[_EVENT.size : _EVENT.size + length].decode("utf-16-le", "surrogatepass")
            dir, name = os.path.split(os.path.join(self._root, path).casefold())
            is_replaced, may_be_short_form = action != _MODIFIED, "~" in path
            if may_be_short_form or (is_replaced and name in self._folder_names):
                self.invalidations.count += 1
            for watch in self._watches.get(dir, ()):
                watch.notice(name, is_replaced=is_replaced, is_written=not is_replaced)
            events = events[step:] if step else b""
