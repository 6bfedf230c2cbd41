"""Run the tests for Windows under Wine, where that is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("wine"), reason="needs Linux, with wine on PATH")
@pytest.mark.timeout(600)
@pytest.mark.parametrize("file", ["windows/test_windows.py", "own/test_attach.py"])
def test_the_windows_tests_pass_under_wine(shared, file):
    # Each file operation is a round trip to the Wine server, which is three times as quick on the same core.
    one_core = "taskset", "-c", str(min(os.sched_getaffinity(0)))
    command = [
        *one_core,
        shared / "windows/wine-python",
        "-m",
        "pytest",
        "-q",
        "--noconftest",
        "-p",
        "no:cacheprovider",
    ]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    result = subprocess.run([*command, f"tests/{file}"], cwd=TOP, **pipes)
    assert result.returncode == 0 and b" passed" in result.stdout, result.stdout.decode(errors="replace")
