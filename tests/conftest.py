import itertools
import socket
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from support import slowfs
from support.daemon import Daemon
from support.user import User

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def data(tmp_path):
    """An empty dataset folder."""
    (folder := tmp_path / "data").mkdir()
    return folder


@pytest.fixture
def unused_url():
    """An address of our own, at which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def user(tmp_path):
    """Someone with nothing prepared, whose own daemon ends with the test."""
    yield (someone := User(tmp_path / "home"))
    someone.leave()


@pytest.fixture
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared, which holds files made by the real tools")
    return folder


@pytest.fixture
def slow_drive(tmp_path):
    """slow_drive(profile="count", backing=None, path=None) mounts slowfs until the test ends."""
    if reason := slowfs.why_unavailable():
        pytest.skip(reason)
    drives = []

    def mount(profile="count", backing=None, path=None):
        backing, path = (backing or tmp_path / f"backing{len(drives)}", path or tmp_path / f"mount{len(drives)}")
        drives.append(slowfs.SlowDrive(backing, path, profile))
        return drives[-1]

    yield mount
    for drive in reversed(drives):
        drive.unmount()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


@pytest.fixture
def serve(tmp_path):
    """serve(*arguments, ready=True, **options) runs a daemon until the test ends. A logged traceback fails it."""
    daemons, numbers = [], itertools.count()

    def start(*arguments, ready=True, **options):
        daemons.append(Daemon(tmp_path / f"daemon{next(numbers)}", *arguments, **options))
        return daemons[-1].wait_ready() if ready else daemons[-1]

    yield start
    for daemon in daemons:
        daemon.process.kill()
        daemon.process.wait()
        print(daemon.log)
    assert not any("Traceback" in daemon.log for daemon in daemons)
