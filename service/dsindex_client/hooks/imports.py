"""Patch libraries and trainers in memory, each just after it is imported. Nothing is imported for them.

A library or a trainer is one file with a `patch(module, layer)`, and one line in `_HOOKS`.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .layer import Layer

# The hook's file, and the modules that it patches. A name that ends in `_` stands for all that begin so.
_HOOKS = {
    "calls.pillow": ("PIL.Image",),
    "calls.imagesize": ("imagesize",),
    "calls.npz": ("numpy",),
    "calls.safetensors": ("safetensors",),
    "trainers.sd_scripts": ("library.config_util", "library.train_util", "library.dataset", "library.strategy_"),
    "trainers.musubi": ("musubi_tuner.dataset.config_utils", "musubi_tuner.utils.safetensors_utils"),
    "trainers.musubi_caching": (
        "musubi_tuner.cache_latents",
        "musubi_tuner.fpack_cache_latents",
        "musubi_tuner.cache_text_encoder_outputs",
    ),
    "trainers.dinov2": ("dinov2.data.datasets.image_net",),
}
_BY_MODULE = {module: hook for hook, modules in _HOOKS.items() for module in modules}


def install(layer: Layer) -> None:
    sys.meta_path.insert(0, _Finder(layer))


class _Finder:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        hook = _BY_MODULE.get(name) or _BY_MODULE.get(name[: name.find("_") + 1])
        if hook is None:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader:
                    spec.loader = _Loader(spec.loader, hook, self._layer)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, hook: str, layer: Layer) -> None:
        self._loader, self._hook, self._layer = loader, hook, layer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        try:
            importlib.import_module(f"{__package__}.{self._hook}").patch(module, self._layer)
        except Exception as error:  # Whatever a fork has changed, it must still be able to train.
            unknown = f"This version of {module.__name__} is not one that dsindex knows ({error})."
            self._layer.run.say_once(self._hook, f"{unknown} It is answered as any other program is.")
