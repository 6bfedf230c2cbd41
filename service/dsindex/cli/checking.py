"""What `check` and `clean` share: from their options to a check."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from dsindex.jobs.check.config import ConfigCheck
from dsindex.jobs.check.folder import FolderCheck
from dsindex_client import Policy, Sync

from .common import connect
from .trainer import TrainerOptions

DirArgument = Annotated[str | None, typer.Argument(help="A dataset folder.")]
CacheDirOption = Annotated[str | None, typer.Option(help="Where the caches of DIR are, if not beside the images.")]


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
        with connect(url, maps, also=setup.folders) as client:
            yield lambda sync: ConfigCheck(client, sync, setup)
        return
    settings = trainer.model or policy.get("architecture"), trainer.caption_extension, trainer.batch_size, drop_last
    with connect(url, maps, dir, also=[cache_dir] if cache_dir else []) as client:
        yield lambda sync: FolderCheck(client, sync, dir or ".", policy, recursive, cache_dir, *settings)
