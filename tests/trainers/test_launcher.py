"""The launcher by itself: it needs no daemon, and the command can't tell that it is there."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import dsindex_client
from support.daemon import wait_for

LAUNCHERS = {
    "dsindex": [str(Path(sys.executable).with_name("dsindex")), "run"],
    "client": [sys.executable, "-m", "dsindex_client", "run"],
}
STANDIN = str(Path(__file__).with_name("standin") / "train.py")
either_launcher = pytest.mark.parametrize("launcher", LAUNCHERS)


either_way = pytest.mark.parametrize("flags", [[], ["--strict"]], ids=["replaced", "supervised"])


@pytest.fixture(autouse=True)
def no_daemon(monkeypatch, unused_url):
    monkeypatch.setenv("DSINDEX_URL", unused_url)


def run(*command, launcher="client", flags=(), env=None, **options):
    return subprocess.run(
        [*LAUNCHERS[launcher], *flags, "--", *command],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        **options,
    )


@either_way
@either_launcher
def test_arguments_input_and_exit_code_pass_through(launcher, flags):
    script = "import json, sys; print(json.dumps([*sys.argv[1:], input()])); sys.exit(7)"
    arguments = ["--sync", "--", "--help", "a b", "$HOME", "", "\udcff"]
    result = run(sys.executable, "-c", script, *arguments, launcher=launcher, flags=flags, input="typed\n")
    assert (result.returncode, json.loads(result.stdout)) == (7, [*arguments, "typed"])


@either_launcher
def test_a_command_that_does_not_exist_gets_one_line_and_the_shells_exit_code(launcher, tmp_path):
    result = run("no-such-trainer", launcher=launcher, env={"TMPDIR": str(tmp_path)})
    assert result.returncode == 127
    assert result.stderr.splitlines() == [
        "dsindex: Can't start no-such-trainer: No such file or directory. Check the command."
    ]
    assert not list(tmp_path.iterdir())


@either_way
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signals_reach_the_command(number, flags):
    script = (
        f"import signal, sys; signal.signal({number:d}, lambda *_: sys.exit(42)); print(flush=True); sys.stdin.read()"
    )
    command = [*LAUNCHERS["client"], *flags, "--", sys.executable, "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 42


def test_a_supervised_command_does_not_outlive_a_killed_launcher(tmp_path):
    command = [*LAUNCHERS["client"], "--strict", "--", "cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as process:
        process.stdin.write(b"alive\n")
        assert process.stdout.readline() == b"alive\n"
        process.kill()
        assert process.stdout.read() == b""


@pytest.mark.parametrize("command", [["true"], [sys.executable, "-c", "pass"], [sys.executable, "-I", "-c", "pass"]])
def test_strict_fails_when_nothing_was_answered(command, tmp_path):
    result = run(*command, flags=["--strict"], env={"TMPDIR": str(tmp_path)})
    assert (result.returncode, "The set-up was not answered" in result.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_dinov2_satisfies_strict_without_a_daemon():
    assert run(sys.executable, STANDIN, "dinov2", "a", flags=["--strict"]).returncode == 0


@either_way
def test_a_command_killed_by_a_signal_is_seen_to_be(tmp_path, flags):
    assert run("sh", "-c", "kill -PIPE $$", flags=flags, env={"TMPDIR": str(tmp_path)}).returncode == -signal.SIGPIPE


def test_an_existing_sitecustomize_runs_too_and_the_path_is_otherwise_unchanged(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("GREETING = 'theirs'")
    command = [sys.executable, "-c", "import sys, sitecustomize; print(sitecustomize.GREETING, sys.path)"]
    env = {"PYTHONPATH": str(tmp_path)}
    stock = subprocess.check_output(command, env=os.environ | env, text=True)
    assert stock.startswith("theirs")
    assert run(*command, env=env).stdout == stock


def test_another_environment_gets_the_client_and_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    script = "import importlib.util as u; print([n for n in NAMES if u.find_spec(n)])"
    script = script.replace("NAMES", "('dsindex_client', 'dsindex', 'numpy', 'launcher')")
    assert run(tmp_path / "env/bin/python", "-c", script).stdout == "['dsindex_client']\n"


def test_a_copy_of_the_client_folder_is_a_whole_launcher(tmp_path):
    shutil.copytree(Path(dsindex_client.__file__).parent, tmp_path / "dsindex_client")
    launcher = [sys.executable, "-S", "-m", "dsindex_client", "run", "--"]
    output = subprocess.check_output([*launcher, sys.executable, STANDIN, "dinov2", "a"], cwd=tmp_path)
    assert json.loads(output)["dataset"] == 1


def test_hooks_reach_grandchildren_and_dinov2_takes_any_number_of_entries():
    command = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, STANDIN, "dinov2", "a", "b", "c"]
    assert b"AssertionError" in subprocess.run(command, capture_output=True).stderr
    assert json.loads(run(*command).stdout)["dataset"] == 3


def test_a_command_that_asks_nothing_says_so_and_leaves_nothing_behind(tmp_path):
    result = run(sys.executable, "-c", "pass", env={"TMPDIR": str(tmp_path)})
    assert result.returncode == 0
    assert result.stderr.startswith("dsindex: The index gave the command no answer. It used no image")
    assert not list(tmp_path.iterdir())


@either_launcher
def test_a_bad_path_map_stops_before_the_command_starts(launcher):
    result = run("echo", "started", launcher=launcher, env={"DSINDEX_MAP": "nonsense"})
    assert result.returncode != 0
    assert (result.stdout, "LOCAL=DAEMON" in result.stderr) == ("", True)


def test_a_signal_to_the_whole_group_reaches_a_supervised_command_once():
    script = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, wanted := [signal.SIGHUP, signal.SIGUSR2])
for _ in range(30):
    os.killpg(0, signal.SIGHUP)
    assert signal.sigwait(wanted) == signal.SIGHUP
    os.kill(os.getppid(), signal.SIGUSR2)
    assert signal.sigwait(wanted) == signal.SIGUSR2 and not signal.sigpending()
os._exit(42)
"""
    result = run(sys.executable, "-c", script, flags=["--strict"], start_new_session=True, timeout=60)
    assert result.returncode == 42, result.stderr


@either_way
@pytest.mark.parametrize("script", ["true", "kill -KILL $$", "kill -KILL 0"])
def test_no_folder_is_left_however_the_command_ends(tmp_path, flags, script):
    script = f'ls "$TMPDIR"; {script}'
    result = run("sh", "-c", script, flags=flags, env={"TMPDIR": str(tmp_path)}, start_new_session=True)
    assert result.stdout.startswith("dsindex-run-")
    wait_for(lambda: not list(tmp_path.iterdir()))
