"""Patch a trainer's own modules, in memory, as they are imported. No other module is touched.

A trainer is one file in `trainers`, with a `patch(module, run)`, and one line in `_TRAINERS`.
"""

import atexit
import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .run import VARIABLE, Run

# The hook's file, and how the names of the modules that it patches begin.
_TRAINERS = {
    "sd_scripts": ("library.train_util", "library.config_util", "library.strategy_"),
    "musubi": ("musubi_tuner.dataset.config_utils", "musubi_tuner.dataset.image_video_dataset"),
    "dinov2": ("dinov2.data.datasets.image_net",),
}


def install() -> None:
    if VARIABLE in os.environ:
        run = Run.loads(os.environ[VARIABLE])
        sys.meta_path.insert(0, _Finder(run))
        atexit.register(run.end)


class _Finder:
    def __init__(self, run: Run) -> None:
        self._run = run

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        trainer = next((trainer for trainer, starts in _TRAINERS.items() if name.startswith(starts)), None)
        if trainer is None:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader:
                    spec.loader = _Loader(spec.loader, trainer, self._run)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, trainer: str, run: Run) -> None:
        self._loader, self._trainer, self._run = loader, trainer, run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._run.note_trainer()
        try:
            importlib.import_module(f"{__name__}.trainers.{self._trainer}").patch(module, self._run)
        except Exception as error:  # Whatever a fork has changed, it must still be able to train.
            self._run.unknown_version = True
            self._run.fall_back(
                "version", f"This version of {module.__name__} is not one that dsindex knows ({error})."
            )
