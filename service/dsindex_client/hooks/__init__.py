"""What is loaded into each Python process under `dsindex run`, and into a trainer whose environment is attached.

`layer` answers the public calls in `calls/` for files under the daemon's roots, in any program. `listing/` gets more
from the drive's listings, and the files in `trainers/` add what the layer can't do by itself.
"""

import os
import sys


def install(python: str | None) -> None:
    """`python` is dsindex's own, if the environment is attached."""
    from .. import boot
    from ..errors import DsindexError
    from . import companion, names
    from .run import VARIABLE, Run

    is_alone, signs = VARIABLE not in os.environ, boot.signs_in(sys.orig_argv)
    try:
        off, run = names.turned_off(), Run.begin(python) if is_alone else Run.join(python)
    except DsindexError as error:
        print(f"dsindex: warning: {error} The trainer reads the drive instead.", file=sys.stderr)
        return
    has_a_window = boot.WINDOW in signs
    if not has_a_window and not set(signs) <= set(run.checked):
        served = companion.start(run, sys.orig_argv, signs)
        if is_alone and not served:
            run.shared.remove()
            return
        run = served or run
    if is_alone:
        run.shared.remove_after_the_run()
    os.environ[VARIABLE] = run.dumps()

    if run.leaves_all_alone and not has_a_window:
        from . import left_alone

        left_alone.install(run)
        return

    from . import calls, imports
    from .layer import Layer

    layer = Layer(run)
    if has_a_window:
        layer.stand_down()
    calls.install(layer, off)
    imports.install(layer, off)
