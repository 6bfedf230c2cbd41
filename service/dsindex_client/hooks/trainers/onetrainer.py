"""OneTrainer's window trains in a thread of its own, and has no command line. So its config is taken as it starts."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ... import boot
from ..calls.stand_in import require, wrap
from ..layer import Layer


def patch(module: Any, layer: Layer) -> None:
    def start(original: Callable[..., Any], trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        with suppress(OSError, AttributeError, TypeError, ValueError):  # The trainer has its own words for that.
            config = {key: value for key, value in trainer.config.to_dict().items() if key != "secrets"}
            with open(path := layer.run.shared.path("window") + ".json", "w") as file:
                json.dump(config, file)
            layer.begin_training(["train.py", "--config-path", path])
        return original(trainer, *args, **kwargs)

    def end(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if layer.mode.get():
            layer.tally.close_training("OneTrainer")
        layer.stand_down()
        return original(*args, **kwargs)

    if boot.WINDOW in boot.signs_in(sys.orig_argv):
        require(module, "GenericTrainer.start", "GenericTrainer.end")
        wrap(module.GenericTrainer, "start", start)
        wrap(module.GenericTrainer, "end", end)
