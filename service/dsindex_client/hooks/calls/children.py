"""On Windows, what a child wrote is seen once it has ended, even if the report of that is still on its way."""

import importlib
import os
import subprocess
from collections.abc import Callable
from typing import Any

from ..layer import Layer
from .stand_in import wrap


def install(layer: Layer) -> None:
    def wait(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if (exit_code := original(*args, **kwargs)) is not None:
            layer.others_may_have_written()
        return exit_code

    wrap(os, "system", wait)
    wrap(subprocess.Popen, "poll", wait)
    wrap(importlib.import_module("_winapi"), "GetExitCodeProcess", wait)  # `subprocess` and `multiprocessing` end so.
