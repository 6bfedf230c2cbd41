"""The filter options, made from the fields of `Filters`."""

import inspect
from collections.abc import Callable
from typing import Annotated

import typer

from dsindex.filters import REPEATABLE, Filters

from .policy import Command, gathered


def _option(name: str) -> inspect.Parameter:
    """Values are passed on as they are, for the daemon to judge."""
    kind = list[str] if name in REPEATABLE else int if name.endswith(("width", "height", "side", "frames")) else str
    help = (Filters.model_fields[name].description or "").replace("*", r"\*")
    option = typer.Option(f"--{name.replace('_', '-')}", help=help, rich_help_panel="Filters")
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


# Those that the user sets arrive together, as the command's parameter `filters`.
takes_filters: Callable[[Command], Command] = gathered("filters", list(map(_option, Filters.model_fields)), dict)
