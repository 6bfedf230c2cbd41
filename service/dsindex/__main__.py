"""The entry point. It loads no more than it must, since `run` stands before every launch of a trainer."""

import gc
import io
import sys


def main() -> None:
    gc.set_threshold(100_000)  # Imports make many objects, and no garbage.
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Into a file or a pipe, Windows would use its old code page.
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
    if sys.argv[1:2] == ["run"]:
        from dsindex_client.__main__ import main as launch

        from .own.launch import prepare

        launch("dsindex", prepare)
    else:
        from .cli.main import main as any_command

        any_command()


if __name__ == "__main__":
    main()
