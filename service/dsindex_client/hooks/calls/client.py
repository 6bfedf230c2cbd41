"""A script that asks the index by itself, through `Client`, has been helped too."""

from collections.abc import Callable
from typing import Any

from ...client import Client
from ..layer import Layer
from ..run import ANSWERED, USED_CLIENT
from .stand_in import wrap


def install(layer: Layer) -> None:
    def make(original: Callable[..., None], client: Client, /, *args: Any, **kwargs: Any) -> None:
        if not type(client).__module__.startswith("dsindex_client.hooks"):
            layer.run.shared.claim(ANSWERED)
            layer.run.shared.claim(layer.run.in_family(USED_CLIENT))
        original(client, *args, **kwargs)

    wrap(Client, "__init__", make)
