"""dsindex clean"""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer
from rich.filesize import decimal

from dsindex.jobs import JobError, trash
from dsindex.jobs.clean import Cleaning, Junk, look_for_junk, remove
from dsindex.wording import counted
from dsindex_client import Offline, Policy

from . import common
from .checking import CacheDirOption, DirArgument, checks_of, say_whose
from .common import err, print_json, say
from .policy import takes_policy
from .trainer import TrainerOptions, takes_trainer


@takes_policy()
@takes_trainer
def clean(
    policy: Policy,
    trainer: TrainerOptions,
    dir: DirArgument = None,
    cache_dir: CacheDirOption = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Move them to the trash. Without this, they are only listed.")
    ] = False,
    unused: Annotated[
        bool, typer.Option("--unused", help="Also take valid caches that these settings have no use for.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="With --yes: don't ask, even if most would go.")] = False,
    recursive: common.RecursiveOption = True,
    as_json: common.JsonOption = False,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """List the stale, corrupt and orphaned caches. With --yes, move them to the trash."""
    removed: list[Junk] = []
    with checks_of(dir, policy, trainer, cache_dir, recursive, url, maps) as new_check:

        def look() -> Cleaning:
            try:
                return look_for_junk(new_check("exact"), unused=unused)
            except Offline as error:
                raise JobError(f"Nothing is removed while a drive is away. {error}") from error

        found = look()
        if not as_json:
            say_whose(found.about)
            _print_list(found)
        if yes and found.junk:
            if found.most and not force:
                _confirm(found.most)
            again = look()
            with trash.opened() as opened:
                batch = opened.begin({os.path.dirname(junk.problem.path) for junk in found.junk})
                for junk, why in remove(found, again, batch):
                    if why:
                        found.kept[junk.problem.path] = why
                    else:
                        removed.append(junk)
    if as_json:
        _print_json(found, removed)
    else:
        _print_outcome(found, removed if yes else None)
    raise typer.Exit(1 if yes and len(removed) < len(found.junk) else 0)


def _warning(most: str) -> str:
    return f"{most} would go. A copy that doesn't keep times, or a wrong folder, makes good caches look bad."


def _confirm(most: str) -> None:
    if not sys.stdin.isatty():
        raise JobError(f"Nothing was removed: {_warning(most)} If they should go all the same, add --force.")
    say(_warning(most), "yellow", err)
    typer.confirm("Move them to the trash?", abort=True, err=True)


def _total(junk: Sequence[Junk]) -> str:
    return f"{counted(len(junk), 'cache')} ({decimal(sum(each.size_bytes for each in junk))})"


def _print_list(found: Cleaning) -> None:
    for kind in sorted({junk.problem.kind for junk in found.junk}):
        problems = [junk.problem for junk in found.junk if junk.problem.kind == kind]
        say(f"{kind} ({len(problems):,})", "bold")
        for problem in problems:
            say(f"  {problem.path}: {problem.message}")
        say("")


def _print_outcome(found: Cleaning, removed: list[Junk] | None) -> None:
    for path, why in found.kept.items():
        say(f"Kept {path}: {why}.", "yellow")
    for note in found.notes:
        say(note, "yellow")
    if found.unused:
        valid = counted(found.unused, "cache is not proved bad, but has", "caches are not proved bad, but have")
        say(f"{valid} no use here. If no other dataset needs them, add --unused.", "yellow")
    if not found.junk:
        say("Nothing to remove.", "green")
    elif removed is None:
        say(f"{_total(found.junk)} can go. --yes moves them to the trash.", "bold")
        if found.most:
            say(_warning(found.most), "yellow")
    else:
        say(f"Moved {_total(removed)} to the trash.", "bold")
        say("`dsindex undo` puts them back, and `dsindex trash empty` frees the space.")


def _print_json(found: Cleaning, removed: list[Junk]) -> None:
    caches = [junk.problem.as_json() | {"bytes": junk.size_bytes} for junk in found.junk]
    total, paths = sum(junk.size_bytes for junk in found.junk), [junk.problem.path for junk in removed]
    print_json(
        {
            "caches": caches,
            "bytes": total,
            "removed": paths,
            "kept": found.kept,
            "notes": found.notes,
            "unused": found.unused,
            **found.about,
        }
    )
