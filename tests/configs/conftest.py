import os
from contextlib import chdir

import pytest

from check.conftest import checked  # noqa: F401
from support.in_process import run_command
from trainers.fixtures import folder, polled, served  # noqa: F401


@pytest.fixture
def answer(served, folder):  # noqa: F811
    """answer(*arguments) runs a command in the folder, and gives its JSON."""

    def run(*arguments):
        with chdir(folder):
            return run_command(*arguments, "--url", served.url)[1]

    return run


@pytest.fixture
def cleaned(answer, folder):  # noqa: F811
    """cleaned(*options) runs `clean --yes`, and gives {path in the folder: kind} of what has gone."""

    def clean(*options):
        found = answer("clean", *options, "--yes", "--force")
        assert not any(map(os.path.lexists, found["removed"]))
        return {
            os.path.relpath(each["path"], folder): each["kind"]
            for each in found["caches"]
            if each["path"] in found["removed"]
        }

    return clean
