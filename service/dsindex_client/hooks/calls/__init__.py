"""Stand-ins for the public calls through which programs learn about files. Each is installed once, and stays.

Those of the standard library are installed at the start. A library's is installed when it is imported.
"""

import os
from collections.abc import Collection

from ..layer import Layer


def install(layer: Layer, off: Collection[str]) -> None:
    from ..listing.ahead import Ahead
    from ..listing.file_types import FileTypes
    from . import captions, children, client, listings, stats

    ahead, file_types = Ahead(layer), FileTypes(layer)
    client.install(layer)
    if "stats" not in off:
        stats.install(layer, ahead, file_types)
    if "captions" not in off:
        captions.install(layer)
    if os.name == "nt":  # Its reports of new names may lag, so listings are left as they are.
        children.install(layer)
    elif "listings" not in off:
        listings.install(layer, ahead, file_types)
