"""musubi-tuner: mark the call that builds a dataset for training, and stand in for its own reader of safetensors.

Its caching scripts delete every cache whose image they didn't list, so they get no listing from the
index: see `musubi_caching.py`. They are known by their calls: they build datasets without `training`, and
take items from the `retrieve_*` methods.
"""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from ...paths import absolute
from ..calls.stand_in import require, stand_in, wrap
from ..calls.unopened import Unopened
from ..layer import Layer
from ..set_up import SetUp
from ..table import Facts
from . import listings, musubi_caching, one_listing

_CLASSES = ("ImageDataset", "VideoDataset")


def patch(module: Any, layer: Layer) -> None:
    if module.__name__.endswith(".config_utils"):
        _patch_builder(module, layer)
    else:
        _patch_reader(module, layer)


def _patch_builder(module: Any, layer: Layer) -> None:
    signature = inspect.signature(module.generate_dataset_group_by_blueprint)
    if "training" not in signature.parameters:
        raise LookupError("it doesn't tell training from caching")
    datasets = sys.modules["musubi_tuner.dataset.image_video_dataset"]
    require(datasets, *(f"{cls}.{name}" for cls in _CLASSES for name in musubi_caching.RETRIEVERS))
    set_up = SetUp(layer, "musubi-tuner", kinds=("cache",))

    def build(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        if not arguments.get("training"):
            layer.run.say_once("lists", "musubi-tuner's caching deletes unlisted caches, so it lists the drive.")
            layer.run.note_known_trainer(needs_answers=False)
            musubi_caching.patch_script(layer)
            return one_listing.build(original, *args, **kwargs)
        all_params = [blueprint.params for blueprint in next(iter(arguments.values())).datasets]
        for params in all_params:
            sources = getattr(params, "image_directory", None) or getattr(params, "video_directory", None)
            if sources and (caches := getattr(params, "cache_directory", None)):
                layer.stale.pair(absolute(caches), absolute(sources))
        set_up.begin()
        group = layer.within(set_up, original, *args, **kwargs)
        for dataset, params in zip(group.datasets, all_params, strict=False):
            dataset._dsindex_params = params
        set_up.finish()
        return group

    listings.install(layer)
    one_listing.install()
    for cls in _CLASSES:
        for retriever in musubi_caching.RETRIEVERS:
            wrap(getattr(datasets, cls), retriever, _list_again_from_drive)
    wrap(module, "generate_dataset_group_by_blueprint", build)


def _list_again_from_drive(original: Callable[..., Any], dataset: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Should a dataset built for training be used for caching after all, its list must be the drive's."""
    if params := vars(dataset).pop("_dsindex_params", None):
        dataset.datasource = type(dataset)(**dataclasses.asdict(params)).datasource
    return original(dataset, *args, **kwargs)


class _Reader(Unopened):
    def keys(self) -> list[str]:
        return list(self._keys)


def _patch_reader(module: Any, layer: Layer) -> None:
    real = module.MemoryEfficientSafeOpen

    def open_reader(*args: Any, **kwargs: Any) -> Any:
        from_drive = functools.partial(real, *args, **kwargs)
        place = layer.locate(args[0]) if args else None
        if not place or not place.name.endswith(".safetensors"):
            return from_drive()

        def from_index(facts: Facts) -> Any:
            return _Reader(real, facts, layer.defer(place, from_drive))

        return layer.ask(place, "cache", from_index, from_drive, needs="keys", gist=lambda reader: reader.keys())

    stand_in(module, "MemoryEfficientSafeOpen", open_reader)
