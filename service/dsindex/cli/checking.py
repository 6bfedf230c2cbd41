"""From the options of a command to the check that it goes by."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from dsindex.catalogue import ProblemScope
from dsindex.jobs import JobError
from dsindex.jobs.check.config import ConfigCheck
from dsindex.jobs.check.folder import FolderCheck
from dsindex.trainers.registry import TRAINERS
from dsindex_client import Policy, Sync

from .common import connect, say
from .trainer import TrainerOptions

DirArgument = Annotated[str | None, typer.Argument(metavar="PATH", help="A dataset folder, or a trainer's file.")]
CacheDirOption = Annotated[str | None, typer.Option(help="Where the caches of a folder are, if not beside the images.")]
DROP_LAST = "--drop-last goes with a folder and --batch-size. With its file, the trainer decides."


def say_whose(about: Mapping[str, Any]) -> None:
    if "trainer" in about:
        say(f"Read as a file of {TRAINERS[about['trainer']].title}.", "dim")
        for note in about["assumed"]:
            say(note, "yellow")


def refuse_if_faulty(check: ConfigCheck, refusal: str) -> None:
    """Where a dataset is left out for a fault, or a folder can't be read, there is no telling what trains."""
    for problem in check.config.problems:
        if problem.severity == "error" and problem.scope is ProblemScope.CONFIG:
            raise JobError(f"{refusal} until this is mended. {problem.path}: {problem.message}")
    if check.folders.caveats["unreadable_folders"]:
        raise JobError(f"{refusal} while a folder can't be read. `dsindex check` names it.")


@contextmanager
def checks_of(
    dir: str | None,
    policy: Policy,
    trainer: TrainerOptions,
    cache_dir: str | None,
    recursive: bool,
    url: str | None,
    maps: list[str] | None,
    *,
    drop_last: bool = False,
) -> Iterator[Callable[[Sync | None], FolderCheck | ConfigCheck]]:
    """Yields a function that starts a new check. Raises BadConfig."""
    if setup := trainer.setup(dir, policy):
        if cache_dir:
            raise typer.BadParameter("The dataset file sets the cache folders. Change them there.")
        if drop_last:
            raise typer.BadParameter(DROP_LAST)
        with connect(url, maps, also=setup.folders) as client:
            yield lambda sync: ConfigCheck(client, sync, setup)
        return
    settings = trainer.model or policy.get("architecture"), trainer.caption_extension, trainer.batch_size, drop_last
    with connect(url, maps, dir, also=[cache_dir] if cache_dir else []) as client:
        yield lambda sync: FolderCheck(client, sync, dir or ".", policy, recursive, cache_dir, *settings)
