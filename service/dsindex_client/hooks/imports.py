"""Patch libraries and trainers in memory, each just after it is imported. Nothing is imported for them.

A library or a trainer is one file with a `patch(module, layer)`, and one line in `names.py`.
"""

import importlib
import sys
from collections.abc import Collection, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import names
from .calls.stand_in import out_of_tracebacks
from .layer import Layer


def install(layer: Layer, off: Collection[str]) -> None:
    hooks = {hook: modules for hook, modules in names.ON_IMPORT.items() if hook.partition(".")[2] not in off}
    sys.meta_path.insert(0, _Finder(layer, {module: hook for hook, modules in hooks.items() for module in modules}))


class _Finder:
    def __init__(self, layer: Layer, by_module: Mapping[str, str]) -> None:
        self._layer, self._by_module = layer, by_module

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        hook = self._by_module.get(name) or self._by_module.get(name[: name.find("_") + 1])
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

    @out_of_tracebacks
    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        try:
            importlib.import_module(f"{__package__}.{self._hook}").patch(module, self._layer)
        except Exception as error:  # Whatever a fork has changed, it must still be able to train.
            unknown = f"This version of {module.__name__} is not one that dsindex knows ({error})."
            self._layer.run.say_once(self._hook, f"{unknown} It is answered as any other program is.")
