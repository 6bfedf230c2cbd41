"""The `dsindex` command. Errors that a user can act on are one line; anything else is a bug."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from dsindex import __version__
from dsindex.errors import StartupError
from dsindex_client import DsindexError

# Each is a file here, with a function or a group of the same name.
COMMANDS = (
    "run", "attach", "detach", "check", "clean", "discard", "undo", "trash", "buckets", "find", "tags", "duplicates",
    "changes", "sizes", "classes", "shards", "export", "pack", "status", "dashboard", "roots", "forget", "stop",
    "serve",
)  # fmt: skip


class _PlainFlags:
    """typer's help would show `<bool>` beside each flag, as if it took a value."""

    def format_help(self: Any, context: Any, formatter: Any) -> None:
        for parameter in self.get_params(context):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        super().format_help(context, formatter)  # type: ignore[misc]


class _Command(_PlainFlags, TyperCommand): ...


class _CommandGroup(_PlainFlags, TyperGroup): ...


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_CommandGroup,
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    for name in names:
        module = import_module(f".{name}", __package__)
        if isinstance(command := getattr(module, name), typer.Typer):
            for each in command.registered_commands:
                each.cls = _Command
            app.add_typer(command, name=name, cls=_CommandGroup)
        else:
            app.command(cls=_Command, context_settings=getattr(module, "CONTEXT_SETTINGS", None))(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dsindex {__version__}")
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
        app(prog_name="dsindex", windows_expand_args=False)
    except (DsindexError, StartupError, MemoryError) as error:
        from .common import err, say  # `serve` does without rich

        say(f"dsindex: {str(error) or 'There is not enough memory for that. Try a part of the dataset.'}", "red", err)
        sys.exit(1)
