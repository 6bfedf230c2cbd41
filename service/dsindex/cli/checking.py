"""What `check` and `clean` share: from their options to a check."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from dsindex.jobs.check.dataset import DatasetCheck
from dsindex.jobs.check.folder import Folder, FolderCheck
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
) -> Iterator[Callable[[Sync | None], FolderCheck | DatasetCheck]]:
    """Yields a function that starts a new check. Raises BadConfig."""
    if description := trainer.description(dir, policy):
        if cache_dir:
            raise typer.BadParameter("The dataset file sets the cache folders. Change them there.")
        with connect(url, maps, also=description.folders()) as client:
            yield lambda sync: DatasetCheck(client, sync, description)
        return
    model, full_batch = trainer.model or policy.get("architecture"), trainer.batch_size if drop_last else None
    folder = Folder(dir or ".", policy, recursive, cache_dir, model, trainer.caption_extension, full_batch)
    with connect(url, maps, dir, also=[cache_dir] if cache_dir else []) as client:
        yield lambda sync: FolderCheck(client, sync, folder)
