"""The first of dsindex's code in a Python under `dsindex run`, or in one that is attached.

It is loaded by its path, without its package. Every program of an attached environment pays for it, so it imports
nothing. Environments that an earlier release has attached call `attached`, which must stay as it is.
"""

import os
import sys

TYPE_CHECKING = False  # without importing `typing`
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "dsindex_client"
_ENDINGS = (".toml", ".json", ".jsonc", ".yaml", ".yml", ".env")
# One of these is in each trainer's file. Whether it really is one, dsindex itself then says.
_WORDS = (b"dataset", b"concept", b"data_dir", b"data_backend", b"training_method", b"model_type")
_MAX_BYTES = 1 << 20
WINDOW = "a window, which says later what it trains on"


def attached(python: str) -> None:
    """`python` is dsindex's own. A `dsindex run` further out may be another version, so its start goes first."""
    if not any(entry.endswith(os.path.join(_PACKAGE, "startup")) for entry in sys.path):
        start(python)


def start(python: "str | None" = None) -> None:
    # A launch script may also call an older Python, for something other than training.
    if sys.version_info < (3, 10) or any(getattr(finder, "finds", None) == _PACKAGE for finder in sys.meta_path):
        return
    sys.meta_path.append(_Finder())
    program = _program(sys.orig_argv)
    is_ours = program.partition(".")[0] in ("dsindex", _PACKAGE)
    if not is_ours and ("DSINDEX_RUN" in os.environ or (program != "pip" and signs_in(sys.orig_argv))):
        sys.meta_path.insert(0, first := _Finder())  # The environment may have a client of another version.
        try:
            from dsindex_client import hooks
        finally:
            sys.meta_path.remove(first)
        hooks.install(python)


def signs_in(command: "list[str]") -> "list[str]":
    """What suggests that it starts a trainer: mostly the paths of its files."""
    signs = []
    for before, word in zip(["", *command], command):  # noqa: B905
        flag, _, value = word.partition("=") if word[:2] == "--" else (before, "", word)
        name, folder = os.path.basename(word), os.path.dirname(word)
        if flag == "--config_file" and not value.endswith(_ENDINGS):
            value += ".toml"
        if value and (flag == "--train_data_dir" or (value.lower().endswith(_ENDINGS) and _has_a_word(value))):
            signs.append(os.path.abspath(value))
        elif name == "run.py" and os.path.isdir(os.path.join(folder, "toolkit")):  # It takes a job's bare name too.
            signs.append(os.path.abspath(word))
        elif "simpletuner" in (name.partition(".")[0], os.path.basename(folder)) and before[:2] != "--":
            signs.append("simpletuner")
        elif name.startswith("train_ui") and name.endswith(".py"):
            signs.append(WINDOW)
    return signs


def _has_a_word(path: str) -> bool:
    if not os.path.isfile(path) or os.path.basename(path) == "pyproject.toml":  # A pipe can be read only once.
        return False
    try:
        with open(path, "rb") as file:
            text = file.read(_MAX_BYTES).lower()
    except OSError:
        return False
    return any(word in text for word in _WORDS)


def _program(command: "list[str]") -> str:
    """The name of its script or module."""
    words = (word for before, word in zip(command, command[1:]) if word[:1] != "-" and before not in ("-X", "-W"))  # noqa: B905, RUF007
    return os.path.basename(next(words, "")).removesuffix(".exe")


class _Finder:
    """Finds the client where it lies, without putting its neighbours on the path."""

    finds = _PACKAGE

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> "ModuleSpec | None":
        if name != _PACKAGE:
            return None
        import importlib.util

        return importlib.util.spec_from_file_location(name, os.path.join(_HERE, "__init__.py"))
