"""dsindex attach"""

from typing import Annotated

import typer

from dsindex.own import attaching

from .common import say


def attach(
    venv: Annotated[
        str | None, typer.Argument(metavar="[VENV]", help="A trainer's virtual environment, or its Python.")
    ] = None,
) -> None:
    """Answer every trainer that an environment starts, from a window too. Alone, it lists those attached."""
    if venv:
        say(f"Attached {attaching.attach(venv)}. Start its trainer as you always do. `dsindex detach` undoes this.")
        return
    for line in attaching.attached() or ["No environment is attached."]:
        say(str(line))
