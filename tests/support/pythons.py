"""The Pythons that a trainer may run on."""

import functools
import os
import shutil
import subprocess
import sys

import pytest

VERSIONS = ("3.10", "3.11", "3.12", "3.13")


@functools.cache
def _find(version):
    if os.name == "nt":  # It has no programs of such names.
        return sys.executable if sys.version.startswith(f"{version}.") else ""
    if not (program := shutil.which(f"python{version}")):
        return ""
    command = [program, "-c", "import sys; print(sys.executable, end='')"]
    return subprocess.run(command, env=os.environ | {"PYENV_VERSION": version}, capture_output=True, text=True).stdout


def python(version):
    """Its path. Skips the test where there is none."""
    return _find(version) or pytest.skip(f"put python{version} on PATH")
