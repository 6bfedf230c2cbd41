"""Stand-ins for the public calls through which programs learn about files. Each is installed once, and stays.

Those of the standard library are installed at the start. A library's is installed when it is imported.
"""

from ..ahead import Ahead
from ..layer import Layer
from . import captions, listings, stats
from .listed import Listed


def install(layer: Layer) -> None:
    ahead, listed = Ahead(layer), Listed(layer)
    stats.install(layer, ahead, listed)
    listings.install(layer, ahead, listed)
    captions.install(layer)
