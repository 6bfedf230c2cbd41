"""Start a command on Windows as the shell would. Left to itself, Windows looks beside our own Python first, and only
for an `.exe`.
"""

import errno
import os
import re
import subprocess
from collections.abc import Mapping, Sequence

_PLAIN_WORD = re.compile(r"[\w\-.:/\\+@#$*?~]+")


def call(command: Sequence[str], environment: Mapping[str, str]) -> int:
    program, *arguments = find(command[0]), *command[1:]
    if not program.lower().endswith((".bat", ".cmd")):
        return subprocess.call([program, *arguments], env=environment)
    # cmd would expand a `%NAME%` in the line, but not in what a variable holds.
    line = {"DSINDEX_COMMAND": " ".join(map(_for_batch_file, [program, *arguments]))}
    shell = os.environ.get("COMSPEC", "cmd.exe")
    return subprocess.call(f'"{shell}" /d /s /c "%DSINDEX_COMMAND%"', env={**environment, **line})


def find(name: str) -> str:
    """`shutil.which` takes a name with a folder but no extension only from Python 3.12 on."""
    endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    if os.path.splitext(name)[1].lower() in endings:
        endings = [""]
    folders = [""] if os.path.dirname(name) else ["", *(folder.strip('"') for folder in os.get_exec_path())]
    for path in (os.path.join(folder, name + ending) for folder in folders for ending in endings):
        if os.path.isfile(path):
            return os.path.abspath(path)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def _for_batch_file(word: str) -> str:
    """In quotes, `&` and its kin are text."""
    if _PLAIN_WORD.fullmatch(word):
        return word
    return '"' + re.sub(r'(\\*)("|$)', r"\1\1\2\2", word) + '"'
