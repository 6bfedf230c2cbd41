"""The user's own daemon: when it starts, who can reach it, and when it is replaced."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request

import psutil
import pytest

from dsindex.cli import logs
from support.daemon import clean_env, wait_for
from support.files import write_image
from support.user import User

STARTED = "Started your own daemon"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_first_command_starts_it_and_its_roots_outlast_a_stop(user, data):
    write_image(data / "a.png", 64, 64)
    assert user.run("status").returncode == 1
    assert not user.state.exists()
    first = user.run("buckets", data)
    assert "1 image in 1 of" in first.stdout
    assert first.stderr.startswith(STARTED) and str(user.state / "daemon.log") in first.stderr.splitlines()[0]
    assert user.run("buckets", data).stderr == ""
    assert "This is your own daemon" in user.run("status").stdout
    pid = user.card["pid"]
    assert os.name == "nt" or os.getsid(pid) != os.getsid(0), "it would end with the terminal"
    assert user.run("stop").stdout.startswith("Stopped")
    wait_for(lambda: is_gone(pid))
    assert (user.run("stop").returncode, user.run("status").returncode) == (0, 1)
    assert user.roots() == [str(data)]


def test_it_is_not_started_for_a_named_daemon_or_when_that_is_turned_off(user, data, unused_url):
    for arguments, env in (
        (["--url", unused_url], {}),
        ([], {"DSINDEX_URL": unused_url}),
        (["--map", f"{data}=/data"], {}),
        ([], {"DSINDEX_AUTOSTART": "0"}),
    ):
        result = user.run("buckets", data, *arguments, env=env)
        assert (result.returncode, "--url or DSINDEX_URL" in result.stderr) == (1, True)
    assert not user.state.exists()


def test_a_serve_of_the_users_is_used_for_its_own_folders_only(user, serve, data, tmp_path):
    write_image(data / "a.png", 64, 64)
    write_image(tmp_path / "mine/a.png", 64, 64)
    serve(data, env=user.env)
    assert user.json("buckets", data)["images"] == 1
    assert not user.state.exists()
    assert user.json("buckets", tmp_path / "mine")["images"] == 1
    assert user.roots() == [str(tmp_path / "mine")]


def test_eight_ranks_at_once_get_one_daemon(user, data):
    write_image(data / "a.png", 64, 32)
    program = "import sys, PIL.Image; print(PIL.Image.open(sys.argv[1]).size)"
    command = user.command("run", "--strict", "--root", data, "--", sys.executable, "-c", program, data / "a.png")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    ranks = [subprocess.Popen(command, env=clean_env(**user.env), **pipes) for _ in range(8)]
    outputs, messages = zip(*(rank.communicate() for rank in ranks), strict=True)
    assert (set(outputs), {rank.returncode for rank in ranks}) == ({"(64, 32)\n"}, {0}), messages
    assert "".join(messages).count(STARTED) == 1
    assert (user.state / "daemon.log").read_text().count(" at http://") == 1


def test_one_that_is_dead_hung_or_from_before_an_upgrade_is_replaced(user, data):
    write_image(data / "a.png", 64, 64)
    user.run("roots", "add", data)

    def assert_replaced(**options):
        old = user.card["pid"]
        result = user.run("buckets", data, "--json", **options)
        assert (json.loads(result.stdout)["images"], STARTED in result.stderr) == (1, True)
        wait_for(lambda: is_gone(old))

    psutil.Process(user.card["pid"]).kill()
    assert_replaced()
    psutil.Process(user.card["pid"]).suspend()
    assert_replaced(limits={"dsindex.own.control.HUNG_AFTER_S": 0.5, "dsindex.own.control.STOP_S": 1})
    for older in {"version": "0.0.1"}, {"installed_ns": 0}:
        (user.state / "daemon.json").write_text(json.dumps(user.card | older))
        assert_replaced()


def test_it_is_private_and_leaves_another_users_alone(user, data, tmp_path):
    other = User(tmp_path / "other")
    try:
        other.run("roots")
        user.run("roots", "add", data, umask=-1 if os.name == "nt" else 0)
        assert (other.roots(), user.roots()) == ([], [str(data)])
        for token in "", other.card["token"]:
            request = urllib.request.Request(f"{user.card['url']}/v1/roots", b'{"path": "/"}')
            request.add_header("Authorization", f"Bearer {token}")
            with pytest.raises(urllib.error.HTTPError, match="401"):
                urllib.request.urlopen(request)
    finally:
        other.leave()
    if os.name != "nt":  # There the user's own folder keeps others out.
        assert not [path for path in (user.state, *user.state.rglob("*")) if path.stat().st_mode & 0o077]
    process, token = psutil.Process(user.card["pid"]), user.card["token"]
    assert token not in " ".join(process.cmdline()) + (user.state / "daemon.log").read_text()


def test_one_that_cannot_start_says_why(user, data):
    result = user.run("buckets", data, env={"DSINDEX_WATCH": "never"})
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "could not start" in result.stderr and "watch" in result.stderr.lower()


def test_its_log_is_bounded(tmp_path):
    program = (
        "import logging, sys; from dsindex.cli import logs; logs.configure('info', False, sys.argv[1])\n"
        "for _ in range(500): logging.getLogger('dsindex').info('x' * 10_000)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "log"], check=True)
    assert logs.MAX_FILE_BYTES < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2 * logs.MAX_FILE_BYTES
