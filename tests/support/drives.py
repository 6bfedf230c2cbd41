"""Real mounts of the kinds that people keep datasets on, each with a way to change its files behind the mount."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from . import slowfs
from .daemon import wait_for

_SFTP_SERVER = "/usr/lib/openssh/sftp-server"
IN_NETGUEST = bool(shutil.which("netserver"))


def _run(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout.strip()


def _unmount_once_unused(mount):
    wait_for(lambda: subprocess.run(["umount", mount], capture_output=True).returncode == 0)


def _lacks(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return f"needs {', '.join(missing)}" if missing else None


class Drive:
    """`path` is the mounted dataset, and `backing` the same files as another host has them."""

    has_links = True
    # False where a rewrite that keeps length and mtime leaves no trace. See docs/freshness.md.
    has_ctime = False
    process = None

    def __init__(self, home):
        self.home, self.path, self.backing = home, home / "mount", home / "backing"
        self.path.mkdir(parents=True)
        self.backing.mkdir()

    def _mount_with(self, *command):
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: os.path.ismount(self.path))

    def unmount(self):
        if self.process:
            subprocess.run(["fusermount3", "-uzq", self.path], check=False)
            self.process.terminate()
            self.process.wait()
            self.process = None

    @contextmanager
    def outage(self):
        self.unmount()
        yield
        self.mount()

    def outwait_cache(self):
        """Until a cache that is documented as a limit has expired."""

    def close(self):
        self.unmount()


class SlowFs(Drive):
    has_ctime = True
    why_unavailable = staticmethod(slowfs.why_unavailable)

    def mount(self):
        self._mount_with(slowfs.program(), self.backing, self.path, 0, 8)


class Sshfs(Drive):
    """With no ssh: the SFTP server is run directly."""

    has_links = False
    options = "dir_cache=no"

    @staticmethod
    def why_unavailable():
        return slowfs.why_unavailable() or _lacks("sshfs", _SFTP_SERVER)

    def mount(self):
        (script := self.home / "ssh").write_text(f"#!/bin/sh\nexec {_SFTP_SERVER}\n")
        script.chmod(0o755)
        self._mount_with("sshfs", "-f", "-o", f"ssh_command={script},{self.options}", f"x:{self.backing}", self.path)


class ExFat(Drive):
    """A disk has no other host, so it is changed through the mount."""

    has_links = False

    @staticmethod
    def why_unavailable():
        return why_no_loop_devices() or _lacks("mkfs.exfat", "mount.exfat-fuse")

    def __init__(self, home):
        super().__init__(home)
        self.backing, self.device = self.path, attach_disk(home / "disk", "mkfs.exfat")

    def mount(self):
        self._mount_with("mount.exfat-fuse", "-d", self.device, self.path)

    def unmount(self):
        """It must have written all before it is mounted again, so it is not cut short."""
        if self.process:
            _unmount_once_unused(self.path)
            self.process.wait()
            self.process = None

    def close(self):
        self.unmount()
        _run("losetup", "-d", self.device)


class S3(Drive):
    """rclone's mount of rclone's own S3 server, on loopback."""

    has_links = False
    _CACHE_S = 1  # With less than its --attr-timeout, rclone goes on answering for files that it has forgotten.

    @staticmethod
    def why_unavailable():
        lacks_s3 = not shutil.which("rclone") or " s3 " not in _run("rclone", "serve", "--help")
        return slowfs.why_unavailable() or ("needs an rclone that has `serve s3`" if lacks_s3 else None)

    def __init__(self, home):
        super().__init__(home)
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.backing = self.backing / "bucket"
        self.backing.mkdir()
        self._rclone = "rclone", "--config", os.devnull
        serve = ["serve", "s3", "--addr", f"127.0.0.1:{self.port}", "--auth-key", "key,secret", "--dir-cache-time=0s"]
        self.server = subprocess.Popen([*self._rclone, *serve, self.backing.parent], stderr=subprocess.DEVNULL)
        wait_for(self._is_listening)

    def _is_listening(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def mount(self):
        keys = "access_key_id=key,secret_access_key=secret"
        remote = f":s3,provider=Rclone,{keys},endpoint='http://127.0.0.1:{self.port}':bucket"
        self._mount_with(*self._rclone, "mount", f"--dir-cache-time={self._CACHE_S}s", remote, self.path)

    def outwait_cache(self):
        time.sleep(self._CACHE_S)

    def close(self):
        self.unmount()
        self.server.terminate()
        self.server.wait()


class Share(Drive):
    """A kernel mount inside `netguest`."""

    point = server = None

    @staticmethod
    def why_unavailable():
        return None if IN_NETGUEST else "needs tests/support/netguest: see `make conformance`"

    def __init__(self, home):
        name = f"{home.parent.name}-{home.name}"
        self.path, self.backing = Path(self.point, name), Path("/srv/share", name)
        self.backing.mkdir()

    def mount(self):
        if not os.path.ismount(self.point):
            _run("mount", self.point)

    def unmount(self):
        _run("umount", "-l", self.point)

    @contextmanager
    def outage(self):
        _run("netserver", "stop", self.server)
        yield
        _run("netserver", "start", self.server)

    def close(self):
        self.mount()


class Nfs3(Share):
    point, server, has_ctime = "/mnt/nfs3", "nfs", True


class Nfs4(Nfs3):
    point = "/mnt/nfs4"


class Smb(Share):
    point, server, has_links = "/mnt/smb", "smb", False


class SmbWithoutServerInodes(Smb):
    def mount(self):
        if os.path.ismount(self.point):
            self.unmount()
        _run("mount", "-o", "noserverino", self.point)

    def close(self):
        self.unmount()
        super().mount()


DRIVES = {"slowfs": SlowFs, "sshfs": Sshfs, "exfat": ExFat, "s3": S3, "nfs3": Nfs3, "nfs4": Nfs4, "smb": Smb}
DRIVES["smb-noserverino"] = SmbWithoutServerInodes


def why_no_loop_devices():
    return (
        "needs root and loop devices" if os.geteuid() or not os.path.exists("/dev/loop-control") else _lacks("losetup")
    )


def eject(device):
    """Unmount a disk, and wait until it is free. A mount namespace that another test makes meanwhile keeps it busy."""

    def is_free():
        with suppress(OSError):
            os.close(os.open(device, os.O_RDONLY | os.O_EXCL))
            return True

    _unmount_once_unused(device)
    wait_for(is_free)


def attach_disk(image, mkfs):
    """A new, empty disk. Gives its loop device."""
    with image.open("wb") as file:
        file.truncate(64 << 20)
    _run(mkfs, image)
    return _run("losetup", "--find", "--show", image)
