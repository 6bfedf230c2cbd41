"""`safetensors.safe_open`: tensor names and metadata."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ..layer import Layer
from ..snapshot import Facts
from .stand_in import stand_in, wrap
from .unopened import Unopened

# The real call imports its framework, and may fail at that.
_FRAMEWORKS = {"pt": "torch", "torch": "torch", "pytorch": "torch", "np": "numpy", "numpy": "numpy"}


class _Reader(Unopened):
    def keys(self) -> Any:
        return sorted(self._keys) if self._file.is_untouched else self._file.open().keys()

    def metadata(self) -> Any:
        return dict(self._values) or None if self._file.is_untouched else self._file.open().metadata()


def patch(module: Any, layer: Layer) -> None:
    real = module.safe_open

    def is_plain(filename: Any = None, framework: Any = None, device: Any = "cpu", *more: Any, **options: Any) -> bool:
        is_ready = isinstance(framework, str) and _FRAMEWORKS.get(framework) in sys.modules
        return is_ready and device == "cpu" and not (more or options)

    def safe_open(*args: Any, **options: Any) -> Any:
        place = layer.locate(args[0] if args else options.get("filename"))
        if not (place and place.name.lower().endswith(".safetensors") and is_plain(*args, **options)):
            return real(*args, **options)
        from_drive = partial(real, *args, **options)

        def from_index(facts: Facts) -> Any:
            return _Reader(real, facts, layer.defer(place, facts, from_drive)) if facts.opens else None

        return layer.ask(place, "cache", from_index, from_drive, needs="keys", key=_comparison_key)

    def write(original: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """Python doesn't hear of this write."""
        layer.writes.hear("open", (*args[1:2], options.get("filename")))
        return original(*args, **options)

    stand_in(module, "safe_open", safe_open)
    wrap(module, "serialize_file", write)


def _comparison_key(reader: Any) -> object:
    return reader.keys(), reader.metadata()
