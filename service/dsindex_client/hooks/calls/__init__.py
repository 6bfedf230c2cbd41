"""Stand-ins for the public calls through which programs learn about files. Each is installed once, and stays.

Those of the standard library are installed at the start. A library's is installed when it is imported.
"""

from ..ahead import Ahead
from ..layer import Layer
from . import captions, listings, stats
from .listed import Listed
from .warm import WarmFolders


def install(layer: Layer) -> None:
    ahead, listed, warm = Ahead(layer), Listed(layer), WarmFolders(layer)
    stats.install(layer, ahead, listed)
    listings.install(layer, ahead, listed, warm)
    captions.install(layer)
