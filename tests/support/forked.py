"""`dsindex ARGUMENTS` as a real process, forked from one that has done the imports.

Those take most of a second or two, and the tests start about a thousand daemons and commands.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_LOADED = ["dsindex.daemon", "support.preload", "typer._adapters", "typer", "rich.progress", "rich.table"]


def is_possible(env):
    """Not in a benchmark, which times the start, nor with a variable that acts on a new interpreter."""
    acts_on_python = any(key.startswith(("PYTHON", "LC_", "LANG")) for key in env or ())
    return sys.platform == "linux" and "PYTEST_CURRENT_TEST" in os.environ and not acts_on_python


def _become_dsindex(arguments, env, cwd, outputs):
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["dsindex", *arguments]
    from dsindex.__main__ import main

    main()


class Forked:
    """As much of a Popen as the tests use. `stdout` and `stderr` are paths to append to."""

    def __init__(self, arguments, *, env, stdout, stderr, cwd=None):
        given = list(map(str, arguments)), env, cwd or os.getcwd(), (stdout, stderr)
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_LOADED)
        self._process = context.Process(target=_become_dsindex, args=given, daemon=True)
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("dsindex", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


def run(arguments, *, env, timeout, cwd=None):
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "out"), Path(folder, "err")
        process = Forked(arguments, env=env, stdout=stdout, stderr=stderr, cwd=cwd)
        try:
            return subprocess.CompletedProcess(arguments, process.wait(timeout), stdout.read_text(), stderr.read_text())
        finally:
            process.kill()
