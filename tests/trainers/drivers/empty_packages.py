"""Make the packages that only a model needs importable, and empty."""

import importlib.machinery
import os
import sys
import types

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", NO_ALBUMENTATIONS_UPDATE="1")


class _AnyClass(type):
    def __getattr__(cls, name):
        return _any_class(name)


def _any_class(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return _AnyClass(name, (), {"__init__": lambda *_, **__: None})


class _Finder:
    def __init__(self, names):
        self._starts = tuple(f"{name}." for name in names)

    def find_spec(self, name, *_):
        return (
            importlib.machinery.ModuleSpec(name, self, is_package=True) if f"{name}.".startswith(self._starts) else None
        )

    def create_module(self, spec):
        module = types.ModuleType(spec.name)
        module.__getattr__ = _any_class
        return module

    def exec_module(self, module):
        pass


def empty(names):
    sys.meta_path.insert(0, _Finder(names.split()))
