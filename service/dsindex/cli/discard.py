"""dsindex discard"""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import typer
from rich.filesize import decimal

from dsindex.jobs import path_list, trash
from dsindex.jobs.check.config import ConfigCheck
from dsindex.jobs.companions import Companions
from dsindex.jobs.discard import Discarding, move, plan
from dsindex.jobs.indexed_folders import IndexedFolders
from dsindex.sidecars import caption_endings
from dsindex.wording import counted
from dsindex_client.paths import PathMap, absolute, map_in_environment, parse_map

from . import common
from .checking import CacheDirOption, checks_of, refuse_if_faulty, say_whose
from .common import print_json, say
from .trainer import TrainerOptions, is_named_as_a_config, takes_trainer

_PATHS = "Images and videos. With a trainer's file among them, its masks, controls and caches are found too."
_FROM = "A file with a path on each line, or what `dsindex find` prints. - is the standard input."


@takes_trainer
def discard(
    trainer: TrainerOptions,
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH...", help=_PATHS)] = None,
    from_list: Annotated[str | None, typer.Option("--from", metavar="LIST", help=_FROM)] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Move them to the trash. Without this, they are only listed.")
    ] = False,
    cache_dir: CacheDirOption = None,
    as_json: common.JsonOption = False,
    url: common.UrlOption = None,
    maps: common.MapOption = None,
) -> None:
    """List images and videos with their captions, masks, controls and caches. With --yes, move all to the trash."""
    configs = [path for path in paths or () if is_named_as_a_config(path)]
    config, named = next(iter(configs), None), [path for path in paths or () if path not in configs]
    if configs[1:] or not (named or from_list):
        raise typer.BadParameter("Name the images, or give --from LIST. One file of a trainer may go with them.")
    if from_list:
        path_map = PathMap(parse_map(maps) if maps else map_in_environment())
        named += path_list.read(from_list, path_map.to_local)
    named = [absolute(path) for path in named]
    if config or trainer.names_a_run:
        with checks_of(config, {}, trainer, cache_dir, True, url, maps) as new_check:
            check = new_check("exact")
            assert isinstance(check, ConfigCheck)
            refuse_if_faulty(check, "Nothing is moved")
            found, about = plan(named, Companions(check.folders, check.runs), check.runs), check.about
    else:
        ending = caption_endings(trainer.caption_extension)[0]
        companions = Companions(IndexedFolders(None, None), (), ending, cache_dir and absolute(cache_dir))
        found, about = plan(named, companions), {}
    if not as_json:
        say_whose(about)
        _print_list(found)
    moved: list[str] = []
    if yes and found.going:
        with trash.opened() as opened:
            moved = move(found, opened.begin(set(map(os.path.dirname, found.going))))
    if as_json:
        files = [
            {"path": path, "bytes": found.size_bytes[path], "of": sorted(found.owners.get(path, ()))}
            for path in found.going
        ]
        print_json({"files": files, "removed": moved, "kept": found.kept, "notes": found.notes, **about})
    else:
        _print_outcome(found, moved if yes else None)
    raise typer.Exit(1 if yes and len(moved) < len(found.going) else 0)


def _print_list(found: Discarding) -> None:
    belonging = defaultdict(list)
    for path, owners in found.owners.items():
        belonging[min(owners)].append(path)

    def show(path: str, depth: int) -> None:
        say("  " * depth + path, "" if depth else "bold")
        for companion in belonging[path]:
            show(companion, depth + 1)

    for path in found.going:
        if path not in found.owners:
            show(path, 0)


def _total(found: Discarding, paths: Sequence[str]) -> str:
    companions = sum(path in found.owners for path in paths)
    size = decimal(sum(found.size_bytes[path] for path in paths))
    return f"{counted(len(paths) - companions, 'file')} and {counted(companions, 'companion')} ({size})"


def _print_outcome(found: Discarding, moved: list[str] | None) -> None:
    for path, why in found.kept.items():
        say(f"Kept {path}: {why}.", "yellow")
    for note in found.notes:
        say(note, "yellow")
    if not found.going:
        say("Nothing to discard.", "green")
    elif moved is None:
        say(f"{_total(found, found.going)} would go. --yes moves them to the trash.", "bold")
    else:
        say(f"Moved {_total(found, moved)} to the trash.", "bold")
        say("`dsindex undo` puts them back. `dsindex check` shows what is left to mend.")
