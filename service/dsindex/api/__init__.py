"""Thin HTTP routes: parse, wait for the indexer, ask a query, send bytes."""

from collections.abc import Iterator
from importlib import import_module

from fastapi import APIRouter

# Those that a new daemon is likely to be asked for come first.
_MODULES = ("images", "roots", "status", "buckets", "problems", "asking", "classes", "shards", "dashboard")


def routers() -> Iterator[APIRouter]:
    """Each is made when it is reached. FastAPI takes a tenth of a second over all of them."""
    return (import_module(f".{name}", __name__).router for name in _MODULES)
