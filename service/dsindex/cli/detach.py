"""dsindex detach"""

from typing import Annotated

import typer

from dsindex.own import attaching

from .common import say


def detach(venv: Annotated[str, typer.Argument(metavar="VENV", help="The environment, or its Python.")]) -> None:
    """Undo `dsindex attach`."""
    prefix = attaching.detach(venv)
    say(f"Detached {prefix}." if prefix else f"{venv} was not attached.")
