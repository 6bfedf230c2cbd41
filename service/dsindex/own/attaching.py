"""Have each Python of an environment start `dsindex_client/boot.py`, by one `.pth` file among its packages."""

import glob
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from dsindex_client import DsindexError, boot, own

_FILE = "dsindex-attach.pth"
_PYTHONS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_QUESTION = (
    "import json, site, sys, sysconfig; print(json.dumps([sys.version_info >= (3, 10), sys.flags.no_site, sys.prefix,"
    " [sysconfig.get_path('purelib'), *site.getsitepackages()]]))"
)
# Whatever has become of dsindex, this fails in silence. An upgrade may move it to another Python's `lib`.
_START = """
try:
    import os, _frozen_importlib_external as loaders
    path = {path!a}
    if not os.path.isfile(path):
        import glob
        path = max(glob.glob({pattern!a}), key=os.path.getmtime)
    boot = type(os)("dsindex_boot")
    boot.__file__ = path
    loaders.SourceFileLoader("dsindex_boot", path).exec_module(boot)
    boot.attached({python!a})
except Exception:
    pass
"""
# Windows' embedded Python reads no `.pth` file until its `._pth` file says so.
_SITE_ON = b"\r\n# The next line is for dsindex attach.\r\nimport site\r\n"


class Environment(NamedTuple):
    prefix: Path
    packages: Path
    has_site: bool
    is_supported: bool


def attach(typed: str) -> Path:
    environment = _environment(typed)
    if not environment.is_supported:
        raise DsindexError(f"The Python of {environment.prefix} is older than 3.10.")
    path = os.path.abspath(boot.__file__)
    pattern = re.sub(r"(?<=[/\\]python3)\.[0-9]+(?=[/\\]site-packages)", ".*", glob.escape(path))
    start = _START.format(path=path, pattern=pattern, python=sys.executable)
    text = f"# Made by dsindex attach. To undo that, delete this file.\nimport sys; exec({start!a}, {{}})\n"
    try:
        (draft := environment.packages / f"{_FILE}.part").write_text(text, "ascii")
        draft.replace(environment.packages / _FILE)
        for file in environment.prefix.glob("*._pth") if not environment.has_site else ():
            file.write_bytes(file.read_bytes() + _SITE_ON)
    except OSError as error:
        raise DsindexError(f"{error.filename} can't be written: {error.strerror}.") from error
    _remember(attached() | {environment.prefix: environment.packages})
    return environment.prefix


def detach(typed: str) -> Path | None:
    """None if it was not attached."""
    known, prefix = attached(), Path(typed).absolute()
    if prefix in known:
        packages = known[prefix]
    else:
        prefix, packages, *_ = _environment(typed)
    was_attached = prefix in known or (packages / _FILE).exists()
    try:
        (packages / _FILE).unlink(missing_ok=True)
        for file in (file for file in prefix.glob("*._pth") if _SITE_ON in file.read_bytes()):
            file.write_bytes(file.read_bytes().replace(_SITE_ON, b""))
    except OSError as error:
        raise DsindexError(f"{error.filename} can't be changed: {error.strerror}.") from error
    _remember({each: folder for each, folder in known.items() if each != prefix})
    return prefix if was_attached else None


def attached() -> dict[Path, Path]:
    """The folder of packages of each that still is, by its own folder."""
    try:
        listed = json.loads(_list().read_bytes()).items()
        return {Path(prefix): Path(packages) for prefix, packages in listed if Path(packages, _FILE).exists()}
    except (OSError, ValueError, AttributeError, TypeError):
        return {}


def _remember(environments: dict[Path, Path]) -> None:
    if environments:
        _list().parent.mkdir(0o700, parents=True, exist_ok=True)
        _list().write_text(json.dumps({str(prefix): str(packages) for prefix, packages in environments.items()}))
    else:
        _list().unlink(missing_ok=True)


def _list() -> Path:
    return own.state_folder() / "attached.json"


def _environment(typed: str) -> Environment:
    top = Path(typed).absolute()
    inner = (top / folder / name for folder in ("", "venv", ".venv") for name in _PYTHONS)
    if not (python := top if top.is_file() else next(filter(Path.is_file, inner), None)):
        raise DsindexError(f"{typed} holds no Python. Give a virtual environment's folder, or its Python.")
    try:
        answer = subprocess.check_output([python, "-I", "-B", "-c", _QUESTION], stdin=subprocess.DEVNULL, timeout=60)
        is_supported, no_site, prefix, folders = json.loads(answer.splitlines()[-1])
        return Environment(Path(prefix), Path(next(filter(os.path.isdir, folders))), not no_site, is_supported)
    except (OSError, subprocess.SubprocessError, ValueError, IndexError, StopIteration):
        raise DsindexError(f"{python} is no Python that starts. Give a virtual environment's folder.") from None
