"""While musubi-tuner builds its datasets for caching, list each folder once.

It globs a folder for each extension, up to 20 times. The listing is the drive's own, and made during that call.
"""

import fnmatch
import functools
import glob
import os
from collections.abc import Callable, Collection
from contextvars import ContextVar
from typing import Any

from ..calls.stand_in import wrap
from .listings import unescape

Listings = dict[str, dict[str, None]]  # folder -> its names, in the drive's order
_listings: ContextVar[Listings | None] = ContextVar("dsindex listings", default=None)


@functools.cache
def install() -> None:
    wrap(glob, "glob", _glob)


def build(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    listings: Listings = {}
    token = _listings.set(listings)
    try:
        group = original(*args, **kwargs)
    finally:
        _listings.reset(token)
    for dataset in group.datasets:
        dataset._dsindex_listings = listings
    return group


def names_of(dataset: Any, dir: str) -> Collection[str]:
    """As they were when it listed its sources."""
    return _listed(vars(dataset).setdefault("_dsindex_listings", {}), dir)


def _listed(listings: Listings, dir: str) -> dict[str, None]:
    if (key := os.path.normpath(dir)) not in listings:
        listings[key] = dict.fromkeys(os.listdir(dir))
    return listings[key]


def _glob(original: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    listings = _listings.get()
    if listings is None or options or len(args) != 1 or not isinstance(args[0], str):
        return original(*args, **options)
    escaped_dir, pattern = os.path.split(args[0])
    if not (pattern.startswith("*") and (dir := unescape(escaped_dir)) and os.pardir not in dir.split(os.sep)):
        return original(*args)
    try:
        names = _listed(listings, dir)
    except OSError:
        return original(*args)
    return [os.path.join(dir, name) for name in fnmatch.filter(names, pattern) if name[0] != "."]
