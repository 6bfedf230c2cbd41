"""Choose the daemon for a command. If that is the user's own, start it, and have it serve what the command names."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath

from dsindex_client import Client, DsindexError, NotFound, own
from dsindex_client.paths import absolute
from dsindex_client.records import Json

_PROBE_S = 5.0


def choose(url: str | None, path_map: Mapping[str, str] | None, about: Sequence[str] = ()) -> str:
    """`about` holds the command's folders. A daemon that serves none of them may well be another user's."""
    if named := named_url(url, path_map):
        return named
    if not (may_start() or own.running()):
        return own.DEFAULT_URL
    roots = roots_at_default_url()
    is_suitable = roots is not None and (not about or any(_is_served(dir, roots) for dir in about))
    return own.DEFAULT_URL if is_suitable else own.URL


def named_url(url: str | None, path_map: Mapping[str, str] | None) -> str | None:
    """A path map says that the daemon runs elsewhere."""
    is_mapped = path_map or os.environ.get("DSINDEX_MAP")
    return url or os.environ.get("DSINDEX_URL") or (own.DEFAULT_URL if is_mapped else None)


def roots_at_default_url() -> list[Json] | None:
    """None if no daemon answers us there."""
    try:
        return Client(own.DEFAULT_URL, timeout=_PROBE_S).status()["roots"] if own.is_default_listening() else None
    except (DsindexError, KeyError, TypeError):
        return None


def may_start() -> bool:
    return os.environ.get("DSINDEX_AUTOSTART", "").strip().lower() not in ("0", "false", "no", "off")


def start(say: Callable[[str], None]) -> None:
    from . import control

    if may_start() and control.ensure_running():
        say(f"Started your own daemon, which `dsindex stop` ends. Its log is {own.folder() / control.LOG}.")


def take_on(dirs: Iterable[str], *, must_exist: bool) -> None:
    """Outer folders go first. The others of a dataset, such as its cache folder, may be yet to be made."""
    client = Client(own.URL, path_map={})
    roots = client.status()["roots"]
    for dir in sorted({absolute(dir) for dir in dirs}, key=len):
        try:
            if not _lies_in(dir, roots):
                client.add_root(as_root(dir))
        except NotFound:
            if must_exist:
                raise


def as_root(dir: str) -> str:
    """Rows are kept by path, so each folder gets one spelling. On Windows it would lose a mapped drive's letter."""
    real = os.path.realpath(dir)
    return real if os.name != "nt" or real.lower() == absolute(dir).lower() else absolute(dir)


def _is_served(dir: str, roots: list[Json]) -> bool:
    return _lies_in(absolute(dir), roots) or _lies_in(os.path.realpath(dir), roots)


def _lies_in(dir: str, roots: list[Json]) -> bool:
    spellings = (root.get(key) for root in roots for key in ("path", "real_path"))
    return any(PurePath(dir).is_relative_to(spelling) for spelling in spellings if spelling)
