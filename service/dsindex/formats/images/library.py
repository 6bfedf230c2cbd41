"""Pillow, as dsindex uses it, and the extensions that it can read here."""

import importlib
import importlib.util
import os
import warnings
from contextlib import ExitStack
from functools import cache
from types import ModuleType

# Pillow reads the whole of an AVIF, HEIF or JXL file to find its size.
MAX_HEADER_BYTES = 64 << 20
_PLUGINS = {"pillow_jxl": {"jxl"}, "pillow_heif": {"heic", "heif"}}
_INSTALLED = [plugin for plugin in _PLUGINS if importlib.util.find_spec(plugin)]
EXTENSIONS = frozenset({"jpg", "jpeg", "mpo", "png", "webp", "avif", "bmp", "gif", "tif", "tiff", "ppm", "pgm"}).union(
    *(_PLUGINS[plugin] for plugin in _INSTALLED)
)

UNREAD_EXTENSIONS = frozenset({"jfif"}.union(*_PLUGINS.values()) - EXTENSIONS)  # They are images all the same.


@cache
def pillow() -> ModuleType:
    """`PIL.Image`, with the optional codecs registered and no limit on pixels."""
    # Pillow takes a codec that fails to load for one that is missing, for good. So make sure of some descriptors.
    with ExitStack() as spare:
        for _ in range(8):
            spare.enter_context(open(os.devnull, "rb"))
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None
    Image.init()
    warnings.filterwarnings("ignore", module=r"PIL\.")
    for plugin in map(importlib.import_module, _INSTALLED):
        if hasattr(plugin, "register_heif_opener"):
            plugin.register_heif_opener()
    return Image
