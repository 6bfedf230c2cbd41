"""The program sees what a stock run would see, whoever writes."""

import subprocess
import sys
from pathlib import Path

import pytest

from layer.programs import command, counts, fill, run
from support.pythons import VERSIONS, python

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "bufsize": 1}


@pytest.mark.parametrize("seed", range(8))
def test_random_reads_and_writes_agree_with_the_drive(polled, tmp_path, seed):
    top = polled.dir / tmp_path.name
    for folder in "a", "a/deep", "b", "b/deep":
        (top / folder).mkdir(parents=True)
        for number in range(10):
            (top / folder / f"{number}.txt").write_text(f"{folder} {number}")
    (top / "link").symlink_to("a")
    launcher = [sys.executable, "-m", "dsindex_client", "run", "--url", polled.url, "--answer=always", "--"]
    program = [python(VERSIONS[seed % 4]), Path(__file__).with_name("random_program.py"), str(seed), "120"]
    result = subprocess.run([*launcher, *program], cwd=top, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    answered = counts(result.stderr, "to the drive")
    assert answered["stat"] > 1000 and answered["caption"] > 100


@pytest.mark.parametrize("writer", ["open('0.txt', 'w').write('new')", "os.system('printf new > 0.txt')"])
@pytest.mark.parametrize("sync", ["none", "folders"])
def test_a_write_before_the_first_question_is_seen_even_with_no_sync(polled, cats, sync, writer):
    polled.client.sync(cats)
    result = run(f"{writer}; show(open('0.txt').read(), open('1.txt').read())", cats, polled.url, [f"--sync={sync}"])
    assert result.shown == [["new", "caption 1"]] and result.index["caption"]


def test_a_flood_of_events_loses_none(polled, cats):
    source = """
        show(open("0.txt").read())
        limit = int(open("/proc/sys/fs/inotify/max_queued_events").read())
        flood = f"import os\\nfor n in range({limit}): os.utime(f'{{n % 2}}.npz')\\nopen('0.txt', 'w').write('new')"
        subprocess.run([sys.executable, "-I", "-c", flood])
        show(open("0.txt").read())
    """
    assert run(source, cats, polled.url).shown == [["caption 0"], ["new"]]


def test_another_hosts_cache_is_found_at_once_and_its_edit_once_the_answer_expires(slow_drive, serve):
    drive = slow_drive()
    fill(drive.backing)
    daemon = serve(drive.path, "--watch", "poll", "--poll-interval", 3600)
    source = """
        import time
        show(os.path.exists("0.npz"), os.path.exists("9.npz"), open("0.txt").read())
        input()
        show(os.path.exists("9.npz"))
        while open("0.txt").read() != "edited": time.sleep(0.05)
    """
    with subprocess.Popen(command(source, daemon.url), cwd=drive.path, **PIPES) as program:
        assert program.stdout.readline() == '[true, false, "caption 0"]\n'
        (drive.backing / "9.npz").touch()
        (drive.backing / "0.txt").write_text("edited")
        assert program.communicate("\n", timeout=60)[0] == "[true]\n"
    assert program.returncode == 0


def test_a_daemon_that_stops_during_training_stops_nothing(serve, data):
    daemon = serve(fill(data))
    source = """
        show(open("0.txt").read())
        input()
        os.utime(".")  # which voids all that was fetched
        show([open("0.txt").read() for _ in range(3)])
    """
    with subprocess.Popen(command(source, daemon.url), cwd=data, **PIPES) as program:
        program.stdout.readline()
        daemon.stop()
        output, errors = program.communicate("\n")
    assert (program.returncode, output.count("caption 0")) == (0, 3)
    assert "1 caption. From the drive: 3 captions." in errors


def test_without_inotify_an_unknown_program_reads_the_drive_and_is_told_so(polled, cats):
    source = """
        import ctypes
        sys.modules["ctypes"] = None
        show(open("0.txt").read(), opened)
    """
    result = run(source, cats, polled.url, [])
    assert (result.shown, result.stderr.count("no inotify")) == ([["caption 0", ["0.txt"]]], 1)
    assert run(source, cats, polled.url, ["--strict"]).returncode == 1
