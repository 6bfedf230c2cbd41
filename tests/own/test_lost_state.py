"""A lost file or a new host name costs seconds, and leaves no second daemon behind."""

import json
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from dsindex.own.processes import has_ended
from support.daemon import clean_env, wait_for
from support.files import write, write_image
from support.user import User

SOON = {"timeout": 40}
STARTED = "Started your own daemon"
DELETES_THE_LOCK = pytest.mark.skipif(os.name == "nt", reason="there a lock that is held can't be deleted")


def started(user, data):
    write_image(data / "a.png", 8, 8)
    user.run("roots", "add", data)
    return psutil.Process(user.card["pid"])


@pytest.mark.parametrize("damage", [None, "", '{"url": 1, "token": 1, "pid": 1, "version": 1, "installed_ns": ""}'])
def test_a_lost_or_damaged_address_is_written_again(user, data, damage):
    daemon, info = started(user, data), user.state / "daemon.json"
    info.unlink() if damage is None else info.write_text(damage)
    result = user.run("find", data, **SOON)
    assert (result.stdout, STARTED in result.stderr) == (f"{data / 'a.png'}\n", False)
    assert user.card["pid"] == daemon.pid


@pytest.mark.parametrize(
    "lost", ["daemon.json", *(pytest.param(each, marks=DELETES_THE_LOCK) for each in ("daemon.lock", "*"))]
)
@pytest.mark.parametrize("command", ["find", "stop", "run"])
def test_commands_end_a_daemon_that_cannot_repair_its_files(user, data, lost, command):
    daemon = started(user, data)
    daemon.suspend()
    for path in user.state.glob(lost):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    arguments = {"find": [data], "stop": [], "run": ["--root", data, "--", sys.executable, "-c", ""]}[command]
    result = user.run(command, *arguments, limits={"dsindex.own.control.STOP_S": 1}, **SOON)
    assert (result.returncode, has_ended(daemon)) == (0, True), result.stderr
    assert ("Stopped" if command == "stop" else STARTED) in result.stdout + result.stderr


@DELETES_THE_LOCK
def test_it_ends_by_itself_when_the_state_folder_is_deleted(user, data):
    daemon = started(user, data)
    user.run("status", "--wait")
    shutil.rmtree(user.state.parent)
    wait_for(lambda: has_ended(daemon))
    assert not user.state.parent.exists()
    assert user.json("buckets", data, **SOON)["images"] == 1


@pytest.fixture
def on_host(tmp_path):
    """on_host(user, name, *arguments) runs a command under another host name, and perhaps on another machine."""
    if sys.platform != "linux" or subprocess.run(["unshare", "-umn", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces")
    daemons = []

    def run(user, name, *arguments, machine=None):
        script, spaces = f"hostname {name}", "-u"
        if machine:
            script += f" && mount --bind {write(tmp_path / machine, machine)} /proc/sys/kernel/random/boot_id"
            spaces += "m"
        command = ["unshare", spaces, "sh", "-c", f'{script} && exec "$@"', "sh", *user.command(*arguments)]
        result = subprocess.run(command, env=clean_env(**user.env), capture_output=True, text=True, **SOON)
        assert result.returncode == 0, result.stderr
        if STARTED in result.stderr:
            info = user.state.with_name(f"own-{name}") / "daemon.json"
            daemons.append(psutil.Process(json.loads(info.read_text())["pid"]))
        return result.stdout + result.stderr

    yield run
    for daemon in daemons:
        if not has_ended(daemon):
            os.kill(daemon.pid, signal.SIGKILL)


def folders(user):
    return sorted(path.name for path in user.state.parent.glob("own-*"))


def test_a_new_host_name_keeps_the_daemon_and_then_its_index(user, slow_drive, on_host):
    drive = slow_drive()
    daemon = started(user, drive.path)
    user.run("status", "--wait")
    with drive.counting() as used:
        assert on_host(user, "cafe", "find", drive.path) == f"{drive.path / 'a.png'}\n"
        assert "Stopped" in on_host(user, "cafe", "stop")
        assert has_ended(daemon)
        assert str(drive.path) in on_host(user, "office", "roots", machine="rebooted")
        assert "a.png" in on_host(user, "office", "find", drive.path, machine="rebooted")
    assert (used["open"], folders(user)) == (0, ["own-office"])


def test_a_new_host_name_still_finds_a_serve(user, serve, data, on_host):
    write_image(data / "a.png", 8, 8)
    serve(data, env=user.env)
    assert on_host(user, "cafe", "find", data) == f"{data / 'a.png'}\n"


def test_an_earlier_releases_folder_is_kept_under_its_name_or_a_new_one(user, data, on_host):
    started(user, data)
    user.run("stop")
    (user.state / "place").unlink()
    assert user.roots() == [str(data)]
    (user.state / "place").unlink()
    assert str(data) in on_host(user, "cafe", "roots")
    assert folders(user) == ["own-cafe"]


def test_a_folder_whose_daemon_runs_elsewhere_is_neither_asked_nor_taken(user, data, on_host):
    on_host(user, "one", "roots", "add", data, machine="first")
    assert "No folder is served" in on_host(user, "two", "roots", machine="second")
    assert on_host(user, "one", "roots", machine="first").startswith(str(data))


def test_hosts_that_share_a_home_stay_apart_even_when_stopped(slow_drive, data, on_host):
    drive = slow_drive()
    user, on_the_server = User(drive.path / "home"), {"XDG_STATE_HOME": str(drive.backing / "home")}
    on_host(user, "one", "roots", "add", data, machine="first")
    on_host(user, "one", "stop", machine="first")
    assert "No folder is served" in on_host(user, "two", "roots", machine="second")
    on_host(user, "two", "stop", machine="second")
    assert str(data) in on_host(user, "renamed", "roots", machine="first")
    on_host(user, "renamed", "stop", machine="first")
    user.env |= on_the_server
    assert "No folder is served" in on_host(user, "server", "roots", machine="third")
    assert folders(user) == ["own-renamed", "own-server", "own-two"]
