"""Run by every Python that starts under `dsindex run`. Keep this folder otherwise empty.

It starts `boot.py`, and then runs the `sitecustomize` that this one would have hidden.
"""

import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _boot() -> None:
    spec = importlib.util.spec_from_file_location("dsindex_boot", os.path.join(os.path.dirname(_HERE), "boot.py"))
    assert spec and spec.loader
    spec.loader.exec_module(boot := importlib.util.module_from_spec(spec))
    boot.start()


def _run_hidden_sitecustomize() -> None:
    this = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
try:
    _boot()
finally:
    _run_hidden_sitecustomize()
