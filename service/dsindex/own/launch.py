"""Get a daemon ready for `dsindex run`."""

import sys

from dsindex.trainers.commands import folders_in
from dsindex_client import DsindexError, own
from dsindex_client.launcher import Launch, add_roots

from . import choice


def prepare(typed: Launch) -> Launch:
    found = folders_in(typed.command)
    typed = typed._replace(python=sys.executable, is_served=bool(found))
    if (named := choice.named_url(typed.url)) and named != own.URL:
        return add_roots(typed)
    try:
        url = choice.choose(typed.url, typed.path_map, [*typed.roots, *found])
    except DsindexError:
        return typed  # The hooks will warn, unless a `dsindex serve` starts meanwhile.
    if url != own.URL:
        return add_roots(typed._replace(url=url))
    if not (typed.roots or found):
        has_run = own.is_alive() or any(own.state_folder().glob("own-*"))
        hint = "For other programs, name one: dsindex run --root DIR -- ..."
        _say(f"The command names no dataset folder. A trainer that it starts is served by its own config. {hint}")
        if not has_run:
            return typed  # `dsindex serve` may be just starting.
    try:
        choice.start(_say)
        choice.take_on(found, must_exist=False)
        choice.take_on(typed.roots, must_exist=True)
        typed = typed._replace(drive=choice.slowest_drive([*found, *typed.roots]))
    except DsindexError as error:
        typed.warn(error)
    return typed._replace(url=url)


def _say(message: str) -> None:
    print(f"dsindex: {message}", file=sys.stderr)
