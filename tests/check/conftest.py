import json
import os

import pytest

from trainers.fixtures import folder, polled, served  # noqa: F401


@pytest.fixture
def checked(served, folder):  # noqa: F811
    """checked(*options) runs `check` in the folder, and gives {(name, kind, severity): message}."""

    def check(*options, daemon=served):
        result = daemon.run("check", "--json", *options, cwd=folder)
        assert result.stdout, result.stderr
        problems = json.loads(result.stdout)["problems"]
        assert result.returncode == any(problem["severity"] == "error" for problem in problems)
        return {(os.path.basename(p["path"]), p["kind"], p["severity"]): p["message"] for p in problems}

    return check
