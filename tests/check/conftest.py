import os
from contextlib import chdir

import pytest

from support.in_process import run_command
from trainers.fixtures import folder, polled, served  # noqa: F401


@pytest.fixture
def checked(served, folder):  # noqa: F811
    """checked(*options) runs `check` in the folder, and gives {(name, kind, severity): message}."""

    def check(*options):
        with chdir(folder):
            status, report = run_command("check", *options, "--url", served.url)
        problems = report["problems"]
        assert status == any(problem["severity"] == "error" for problem in problems)
        return {(os.path.basename(p["path"]), p["kind"], p["severity"]): p["message"] for p in problems}

    return check
