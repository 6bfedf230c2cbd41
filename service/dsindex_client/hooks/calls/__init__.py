"""Stand-ins for the public calls through which programs learn about files. Each is installed once, and stays.

Those of the standard library are installed at the start. A library's is installed when it is imported.
"""

from ..ahead import Ahead
from ..layer import Layer
from . import captions, listings, stats


def install(layer: Layer) -> None:
    ahead = Ahead(layer)
    stats.install(layer, ahead)
    listings.install(layer, ahead)
    captions.install(layer)
