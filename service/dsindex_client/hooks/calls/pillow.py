"""`PIL.Image.open`: an image that knows its size and format, and turns into the real one at any other use."""

import importlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ..deferred import Deferred
from ..layer import Layer
from ..snapshot import Facts
from .stand_in import stand_in

_PLUG_INS = {"JPEG": "Jpeg", "PNG": "Png", "WEBP": "WebP", "BMP": "Bmp"}


def patch(module: Any, layer: Layer) -> None:
    real = module.open

    def open(fp: Any, mode: str = "r", formats: Any = None) -> Any:
        place = layer.locate(fp) if mode == "r" and formats is None else None
        if not place or place.kind not in ("image", None):
            return real(fp, mode, formats)

        def from_index(facts: Facts) -> Any:
            assert facts.size
            width, height = facts.size
            is_huge = module.MAX_IMAGE_PIXELS is not None and width * height > module.MAX_IMAGE_PIXELS
            if is_huge or not (cls := _unopened_class(facts.format)):
                return None
            known = {"size": (width, height), "width": width, "height": height, "format": facts.format}
            return _make(cls, known, layer.defer(place, facts, partial(real, fp)))

        return layer.ask(place, "size", from_index, partial(real, fp), needs="size", key=_comparison_key)

    stand_in(module, "open", open)


def _comparison_key(image: Any) -> object:
    return image.size, image.format


def _make(cls: type, known: dict[str, Any], file: Deferred) -> Any:
    image: Any = object.__new__(cls)
    _attributes(image).update(_known=known | {"__class__": cls.__base__}, _file=file)
    return image


@cache
def _unopened_class(format: str | None) -> type | None:
    """A subclass of Pillow's own, whose operators therefore all work, through the attributes that they use."""
    if format not in _PLUG_INS:
        return None
    plug_in = importlib.import_module(f"PIL.{_PLUG_INS[format]}ImagePlugin")
    if not getattr(plug_in, "SUPPORTED", True):
        return None
    real = getattr(plug_in, f"{_PLUG_INS[format]}ImageFile")
    methods = {"__getattribute__": _get, "__setattr__": _set, "__exit__": _exit, "__module__": real.__module__}
    return type(real.__name__, (real,), methods)


def _attributes(image: Any) -> dict[str, Any]:
    attributes: dict[str, Any] = object.__getattribute__(image, "__dict__")
    return attributes


def _get(image: Any, name: str) -> Any:
    known = _attributes(image).get("_known", {})
    if name in known:
        return known[name]
    if name == "close":
        return partial(_close, image, lambda real: real.close())
    if name not in ("__enter__", "__exit__"):
        _become_real(image)
    return object.__getattribute__(image, name)


def _set(image: Any, name: str, value: Any) -> None:
    _become_real(image)
    setattr(image, name, value)


def _exit(image: Any, *_: object) -> None:
    _close(image, lambda real: real.__exit__(None, None, None))


def _close(image: Any, close: Callable[[Any], object]) -> None:
    if file := _attributes(image).get("_file"):
        file.close(close)
    else:
        close(image)


def _become_real(image: Any) -> None:
    """Other threads may be reading its attributes, so their dict must stay the same one."""
    attributes = _attributes(image)
    if file := attributes.get("_file"):
        with file.lock:
            if "_file" in attributes:
                real = file.open()
                attributes.update(vars(real))
                object.__setattr__(image, "__class__", type(real))
                del attributes["_known"], attributes["_file"]
