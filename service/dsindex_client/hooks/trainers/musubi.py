"""musubi-tuner: mark the call that builds a dataset for training, and stand in for its own reader of safetensors.

Its caching scripts delete every cache whose image they didn't find, so they get no trusted mode: see
`musubi_caching.py`. They are known by building their datasets without `training`.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from .. import names
from ..calls.stand_in import require, stand_in, wrap
from ..calls.unopened import Unopened
from ..layer import Layer
from ..listing import once
from ..snapshot import Facts
from ..trusted_mode import TrustedMode
from . import musubi_caching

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
    set_up = TrustedMode(layer, "musubi-tuner", kinds=("cache",))

    def build(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        if not arguments.get("training"):
            layer.run.note_known_trainer(needs_answers=False)
            if "musubi_caching" not in names.turned_off():
                musubi_caching.patch_script(layer)
            with once.listings() as listings:
                group = original(*args, **kwargs)
            for dataset in group.datasets:
                dataset._dsindex_listings = listings
            return group
        for params in (blueprint.params for blueprint in next(iter(arguments.values())).datasets):
            sources = getattr(params, "image_directory", None) or getattr(params, "video_directory", None)
            if sources and (caches := getattr(params, "cache_directory", None)):
                set_up.keeps_caches(caches, sources)
        group = set_up.build(original, *args, **kwargs)
        set_up.finish()
        return group

    once.install()
    wrap(module, "generate_dataset_group_by_blueprint", build)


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
            return _Reader(real, facts, layer.defer(place, facts, from_drive))

        return layer.ask(place, "cache", from_index, from_drive, needs="keys", key=lambda reader: reader.keys())

    stand_in(module, "MemoryEfficientSafeOpen", open_reader)
