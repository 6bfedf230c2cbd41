"""The `dsindex` command. Errors that a user can act on are one line; anything else is a bug."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from dsindex.model import StartupError
from dsindex_client import DsindexError

from .common import err, say

# Each is a file here, with a function of the same name.
COMMANDS = ("serve", "status", "run", "sizes", "buckets", "check", "classes", "shards", "export", "pack", "forget")


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_options, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown"
    )
    for name in names:
        module = import_module(f".{name}", __package__)
        app.command(context_settings=getattr(module, "CONTEXT_SETTINGS", None))(getattr(module, name))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dsindex {version('dsindex')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A live index of image datasets, so that trainers start without scanning the drive."""


def main() -> None:
    # Only the command that was asked for is loaded, so that `status` doesn't wait for NumPy.
    app = build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
    try:
        app(prog_name="dsindex")
    except (DsindexError, StartupError) as error:
        say(f"dsindex: {error}", "red", err)
        sys.exit(1)
