"""Stand-ins for the public calls through which programs learn about files. Each is installed once, and stays.

Those of the standard library are installed at the start. A library's is installed when it is imported.
"""

from ..layer import Layer
from . import captions, listings, stats


def install(layer: Layer) -> None:
    for calls in stats, listings, captions:
        calls.install(layer)
