"""slowfs: a FUSE mirror of a folder that delays and counts each operation.

Each stat, open, read request, write, and page of 128 names waits once. There are no seeks and no bandwidth.
The kernel keeps names and attributes for 1 s, and drops a file's contents at each open.
"""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from .daemon import wait_for

SOURCE = Path(__file__).with_suffix(".c")
# (milliseconds of waiting, operations at once)
PROFILES = {"nas": (2, 32), "narrow": (2, 8), "hdd": (4, 1), "count": (0, 1)}


def why_unavailable():
    has_tools = all(map(shutil.which, ["fusermount3", "pkg-config", "gcc"])) and os.access("/dev/fuse", os.W_OK)
    if not has_tools or subprocess.run(["pkg-config", "--exists", "fuse3"]).returncode:
        return "slowfs needs /dev/fuse, fuse3, libfuse3-dev, pkg-config and gcc"
    return None


def program():
    """Built once for each version of the source."""
    built = Path(tempfile.gettempdir(), f"slowfs-{os.getuid()}-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]}")
    if not built.exists():
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True).split()
        subprocess.run(["gcc", "-O2", SOURCE, *flags, "-o", f"{built}.{os.getpid()}"], check=True)
        os.replace(f"{built}.{os.getpid()}", built)
    return built


class SlowDrive:
    """Writing in `backing` plays another host: it raises no event on `path`."""

    def __init__(self, backing, path, profile="count"):
        self.backing, self.path, self.profile = Path(backing), Path(path), profile
        self.backing.mkdir(parents=True, exist_ok=True)
        self.process = None
        self.mount()

    def mount(self):
        self.path.mkdir(parents=True, exist_ok=True)
        self.process = subprocess.Popen([program(), self.backing, self.path, *map(str, PROFILES[self.profile])])
        wait_for((self.path / ".slowfs-stats").exists)

    def unmount(self):
        if self.process:
            self.process.send_signal(signal.SIGCONT)
            subprocess.run(["fusermount3", "-uzq", self.path], check=False)
            self.process.kill()
            self.process.wait()
            self.process = None

    def hang(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def fail(self):
        """Every call gives an I/O error until `unmount`."""
        self.process.kill()
        self.process.wait()

    def stats(self):
        return Counter(json.loads((self.path / ".slowfs-stats").read_text()))

    @contextmanager
    def counting(self):
        """Yields a Counter that is filled at the end: stat, list, list_page, open, read, write, and their `total`."""
        before, used = self.stats(), Counter()
        yield used
        used.update(self.stats() - before)
        used["total"] = sum(used[name] for name in ("stat", "list_page", "open", "read", "write"))
