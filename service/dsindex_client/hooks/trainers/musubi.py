"""musubi-tuner: the listings and latent headers at the start of training come from the index.

Its caching scripts delete every cache whose image they didn't list, so they get
nothing from the index. They are known by their calls: they build datasets without
`training`, and take their items from the `retrieve_*` methods.
"""

import dataclasses
import functools
import glob
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..overlay import Overlay, replace, require, surround, swapped
from ..run import Run
from ..view import View

_DATASETS = "musubi_tuner.dataset.image_video_dataset"
_CLASSES = ("ImageDataset", "VideoDataset")
_RETRIEVERS = ("retrieve_latent_cache_batches", "retrieve_text_encoder_output_cache_batches")


@functools.cache
def _view(run: Run) -> View:
    return View(run, "musubi-tuner", kinds=("cache",))


def patch(module: Any, run: Run) -> None:
    if module.__name__ == _DATASETS:
        _patch_datasets(module, _view(run))
    elif module.__name__.endswith(".config_utils"):
        _patch_builder(module, run)


def _patch_datasets(module: Any, view: View) -> None:
    methods = ("prepare_for_training", *_RETRIEVERS)
    require(module, "glob.glob", "os.path", *(f"{cls}.{name}" for cls in _CLASSES for name in methods))
    for cls in (getattr(module, name) for name in _CLASSES):
        surround(cls, "prepare_for_training", lambda: _from_index(view))
        for retriever in _RETRIEVERS:
            replace(cls, retriever, _list_again_from_drive)


def _patch_builder(module: Any, run: Run) -> None:
    signature = inspect.signature(module.generate_dataset_group_by_blueprint)
    if "training" not in signature.parameters:
        raise LookupError("it doesn't tell training from caching")

    def build(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        if run.unknown_version:
            return original(*args, **kwargs)
        if not arguments.get("training"):
            run.say_once("caching", "musubi-tuner's caching deletes unlisted caches, so it reads the drive.")
            return original(*args, **kwargs)
        with _from_index(_view(run)):
            group = original(*args, **kwargs)
        for dataset, blueprint in zip(group.datasets, next(iter(arguments.values())).datasets, strict=False):
            dataset._dsindex_params = blueprint.params
        _view(run).finish()
        return group

    replace(module, "generate_dataset_group_by_blueprint", build)


def _list_again_from_drive(original: Callable[..., Any], dataset: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Should a dataset built for training be used for caching after all, its list must be the drive's."""
    if params := vars(dataset).pop("_dsindex_params", None):
        dataset.datasource = type(dataset)(**dataclasses.asdict(params)).datasource
    return original(dataset, *args, **kwargs)


@contextmanager
def _from_index(view: View) -> Iterator[None]:
    listing = {"glob": Overlay(glob, glob=view.glob)}
    checking = {"os": Overlay(os, path=Overlay(os.path, exists=view.exists))}
    swaps: list[tuple[dict[str, Any], dict[str, Any]]] = [(vars(sys.modules[_DATASETS]), listing | checking)]
    # Older versions have neither of these: they list in the module above, and read no headers.
    if hasattr(media := sys.modules.get("musubi_tuner.dataset.media_utils"), "glob"):
        swaps.append((vars(media), listing))
    if hasattr(tensors := sys.modules.get("musubi_tuner.utils.safetensors_utils"), "find_keys"):
        reader = vars(tensors).get("MemoryEfficientSafeOpen")
        if isinstance(reader, type):  # Not so in a nested call, which has swapped it already.
            swaps.append((vars(tensors), {reader.__name__: functools.partial(_open_header, view, reader)}))
    with view.set_up(), swapped(swaps):
        yield


def _open_header(view: View, reader: Callable[..., Any], path: str, *args: Any, **kwargs: Any) -> Any:
    open_file = functools.partial(reader, path, *args, **kwargs)
    entry = view.entry_with("keys", os.fspath(path))
    if entry is None:
        return open_file()
    view.count("cache")
    return _Header(entry.keys or (), open_file)


class _Header:
    """A safetensors reader that opens its file only if asked for more than key names."""

    def __init__(self, keys: tuple[str, ...], open_file: Callable[[], Any]) -> None:
        self._keys, self._open_file = keys, open_file
        self._file: Any = None

    def keys(self) -> list[str]:
        return list(self._keys)

    def __getattr__(self, name: str) -> Any:
        if self._file is None:
            self._file = self._open_file()
        return getattr(self._file, name)

    def __enter__(self) -> "_Header":
        return self

    def __exit__(self, *error: object) -> None:
        if self._file is not None:
            self._file.__exit__(*error)
