"""Choose the daemon for a command. If that is the user's own, start it, and have it serve what the command names."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from os.path import normcase
from typing import get_args

from dsindex.names import is_within
from dsindex_client import Client, DsindexError, NotFound, own
from dsindex_client.drives import Drive
from dsindex_client.paths import absolute, map_in_environment, nearest

_PROBE_S = 5.0


def choose(url: str | None, path_map: Mapping[str, str] | None, about: Sequence[str] = ()) -> str:
    """`about` holds the command's folders. A `dsindex serve` of the user's is chosen if it serves any of them."""
    if named := named_url(url):
        return named
    running = own.all_running()
    served = [name for name in running if name != own.URL]
    if path_map or map_in_environment():  # That says that the daemon runs elsewhere, or sees other paths.
        if not served:
            raise DsindexError("A path map is for a daemon elsewhere. Name it with --url or DSINDEX_URL.")
        return served[0]
    if not about:
        return next(iter(running), own.URL)
    for name in served:
        with suppress(DsindexError):
            roots = _roots_of(Client(name, timeout=_PROBE_S))
            if any(nearest(normcase(each), roots) for dir in about for each in (absolute(dir), os.path.realpath(dir))):
                return name
    return own.URL if may_start() or own.URL in running or not served else served[0]


def named_url(url: str | None) -> str | None:
    return url or os.environ.get("DSINDEX_URL")


def may_start() -> bool:
    return os.environ.get("DSINDEX_AUTOSTART", "").strip().lower() not in ("0", "false", "no", "off")


def start(say: Callable[[str], None]) -> None:
    from . import control

    if may_start() and control.ensure_running():
        say(f"Started your own daemon, which `dsindex stop` ends. Its log is {own.folder() / control.LOG}.")


def take_on(dirs: Iterable[str], *, must_exist: bool) -> None:
    """Outer folders go first. The others of a dataset, such as its cache folder, may be yet to be made."""
    client = Client(own.URL, path_map={})
    roots = _roots_of(client)
    for dir in sorted({absolute(dir) for dir in dirs}, key=len):
        try:
            if not nearest(normcase(dir), roots):
                roots.add(normcase(client.add_root(as_root(dir))["root"]))
        except NotFound:
            if must_exist:
                raise


def slowest_drive(dirs: Sequence[str]) -> Drive:
    """Of the own daemon's roots that hold these folders, or lie in them."""
    real = [os.path.realpath(dir) for dir in dirs]
    drives = (
        root["drive"]
        for root in Client(own.URL).status()["roots"]
        for top in (root["path"], root["real_path"])
        if any(is_within(dir, top) or is_within(top, dir) for dir in (*map(absolute, dirs), *real))
    )
    return min(drives, key=get_args(Drive).index, default="share")


def as_root(dir: str) -> str:
    """Rows are kept by path, so each folder gets one spelling. On Windows it would lose a mapped drive's letter."""
    real = os.path.realpath(dir)
    return real if os.name != "nt" or real.lower() == absolute(dir).lower() else absolute(dir)


def _roots_of(client: Client) -> set[str]:
    return {normcase(root[key]) for root in client.status()["roots"] for key in ("path", "real_path")}
