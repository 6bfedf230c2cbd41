"""What `dsindex run` loads into each Python process of its command.

`layer` answers the public calls in `calls/` for files under the daemon's roots, in any program. The files in
`trainers/` add what it can't do by itself.
"""

import os
from typing import TYPE_CHECKING

from .run import VARIABLE, Run

if TYPE_CHECKING:
    from .layer import Layer

_layers: list["Layer"] = []


def install() -> None:
    if VARIABLE in os.environ and not _layers:
        from . import calls, imports
        from .layer import Layer

        _layers.append(layer := Layer(Run.join()))
        calls.install(layer)
        imports.install(layer)


def stand_down() -> None:
    """For dsindex's own commands, should a script under `dsindex run` start one. They must see the drive itself."""
    for layer in _layers:
        layer.stand_down()
