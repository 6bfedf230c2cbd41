"""kohya-ss/sd-scripts: mark the calls that build a dataset or check a cache, and the one that ends the set-up.

A cache that the index calls missing or unfit is checked again on the drive: some rank may have written it since.
"""

import functools
from collections.abc import Callable
from typing import Any

from ..calls.stand_in import require, wrap
from ..layer import Layer
from ..listing import once
from ..trusted_mode import TrustedMode

_BUILDERS = ("generate_dreambooth_subsets_config_by_subdirs", "generate_dataset_group_by_blueprint")
_CACHE_CHECKS = ("is_disk_cached_latents_expected", "is_disk_cached_outputs_expected")


@functools.cache
def _set_up(layer: Layer) -> TrustedMode:
    return TrustedMode(layer, "sd-scripts", kinds=("image", "caption", "cache"))


def patch(module: Any, layer: Layer) -> None:
    set_up = _set_up(layer)

    def check(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        fit = layer.within(set_up, original, *args, **kwargs)
        if not fit and not (fit := layer.within(None, original, *args, **kwargs)):
            for path in (value for value in (*args, *kwargs.values()) if isinstance(value, str)):
                set_up.will_rewrite(path)
        return fit

    def start_training(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        set_up.finish()  # Every training script makes this call once its caches are checked.
        return original(*args, **kwargs)

    if module.__name__ == "library.config_util":
        require(module, *_BUILDERS)
        once.install()
        for name in _BUILDERS:
            wrap(module, name, set_up.build)
    hooks = dict.fromkeys(_CACHE_CHECKS, check) | {"get_latents_npz_path": functools.partial(layer.within, set_up)}
    for cls in list(vars(module).values()):
        if isinstance(cls, type) and cls.__module__ == module.__name__:
            for name in vars(cls).keys() & hooks:
                wrap(cls, name, hooks[name])
            if cls.__name__ == "DatasetGroup" and "set_max_train_steps" in vars(cls):
                wrap(cls, "set_max_train_steps", start_training)
