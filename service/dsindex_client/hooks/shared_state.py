"""Small files in a temporary folder, through which the processes of one run tell each other things.

They only save work and words. A process that can't reach them, on another host say, does without.
"""

import hashlib
import os
import shutil
import struct
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_TIMES = struct.Struct("qq")
_OUT_OF_THE_WAY = 100  # Scripts use low descriptors by number.
_RECENT_NS = 5 * 10**9


class SharedState:
    def __init__(self, folder: str | None) -> None:
        self.folder = folder
        self._seen: set[str] = set()

    @classmethod
    def create(cls) -> "SharedState":
        try:
            return cls(tempfile.mkdtemp(prefix="dsindex-run-"))
        except OSError:
            return cls(None)

    def remove(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)

    def remove_after_the_run(self) -> int | None:
        """However it ends. Gives a descriptor, whose closing by the last process that has it is the sign."""
        if not self.folder or sys.platform == "win32":
            return None
        import fcntl
        import subprocess

        reading, writing = os.pipe()
        with suppress(OSError):
            script = ["/bin/sh", "-c", 'exec 3<&0; (read _ <&3; command -p rm -rf "$0") &', self.folder]
            quiet = subprocess.DEVNULL
            subprocess.call(script, stdin=reading, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True)
        descriptor = fcntl.fcntl(writing, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY)
        os.close(reading)
        os.close(writing)
        return descriptor

    def path(self, topic: str) -> str:
        if not self.folder:
            raise FileNotFoundError("This run has no shared folder.")
        return os.path.join(self.folder, hashlib.sha256(os.fsencode(topic)).hexdigest())

    def claim(self, topic: str) -> bool:
        """Mark a topic, and say whether that is the first time."""
        if topic in self._seen:
            return False
        self._seen.add(topic)
        try:
            open(self.path(topic), "xb").close()
        except OSError as error:
            return not isinstance(error, FileExistsError)
        return True

    def has(self, topic: str) -> bool:
        return topic in self._seen or (self.folder is not None and os.access(self.path(topic), os.F_OK))

    def write(self, topic: str, text: str) -> None:
        with suppress(OSError), open(self.path(topic), "wb") as record:
            record.write(os.fsencode(text))

    def read(self, topic: str) -> str:
        with suppress(OSError), open(self.path(topic), "rb") as record:
            return os.fsdecode(record.read())
        return ""

    @contextmanager
    def lock(self, task: str, since_ns: int) -> Iterator[bool]:
        """Wait for other processes that are at `task`, and yield whether one has just done it for us.

        Its work counts if it began after `since_ns`, a reading of the monotonic clock.
        """
        with ExitStack() as stack:
            record, arrived_ns = None, time.monotonic_ns()
            if sys.platform != "win32":
                import fcntl

                with suppress(OSError):
                    file = stack.enter_context(open(self.path(task), "a+b", buffering=0))
                    fcntl.lockf(file, fcntl.LOCK_EX)  # This kind of lock is not inherited by a fork.
                    record = file
            if record is None:
                yield False
                return
            record.seek(0)
            began_ns, ended_ns = _TIMES.unpack(record.read().ljust(_TIMES.size, b"\0"))
            if began_ns > since_ns and ended_ns > arrived_ns - _RECENT_NS:
                yield True
                return
            began_ns = time.monotonic_ns()
            yield False
            with suppress(OSError):
                record.truncate(0)
                record.write(_TIMES.pack(began_ns, time.monotonic_ns()))
