"""dsindex trash"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer
from rich.filesize import decimal

from dsindex.jobs import trash as job
from dsindex.jobs.trash import Trash, TrashBatch
from dsindex.wording import counted
from dsindex_client import Client, DsindexError, own

from .common import JsonOption, err, print_json, say

trash = typer.Typer(help="Show what `clean` and `discard` have moved to the trash, or empty it.")
InOption = Annotated[
    list[str] | None,
    typer.Option("--in", metavar="DIR", help="Also search this dataset, if it has moved or another user cleaned it."),
]
NOTHING = "The trash is empty. If a dataset has moved, or your state folder was lost, name it with --in DIR."


@contextmanager
def searched(dirs: list[str] | None) -> Iterator[Trash]:
    with job.opened() as opened:
        if dirs:
            opened.search(dirs)
        else:
            opened.recover(_likely_places())
        yield opened


def _likely_places() -> Iterator[str]:
    """Not the roots of a shared daemon, where other users have their trash."""
    yield os.curdir
    with suppress(DsindexError):
        yield from [root["path"] for root in Client(own.URL, timeout=5).status()["roots"]]


def describe(batch: TrashBatch) -> str:
    where, *others = batch.folders
    where += f" and {counted(len(others), 'more folder')}" if others else ""
    files = f"{counted(len(batch.items), 'file')} ({decimal(batch.size_bytes)})"
    return f"{batch.name}  {batch.time.astimezone():%Y-%m-%d %H:%M}  {files} in {where}"


def warn_of_missing(batch: TrashBatch) -> None:
    for folder in batch.away:
        say(f"{folder} can't be reached, so what it holds of {batch.name} is left as it is.", "yellow", err)
    for folder in batch.lost:
        say(f"{folder} is gone, with its part of {batch.name}. If it has moved, give --in DIR.", "yellow", err)


@trash.callback(invoke_without_command=True)
def show(context: typer.Context, dirs: InOption = None, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand:
        return
    with searched(dirs) as opened:
        batches = opened.batches()
        total = sum(batch.size_bytes for batch in batches)
        if as_json:
            print_json({"batches": list(map(_as_json, batches)), "bytes": total})
            return
        for batch in batches:
            say(describe(batch))
            warn_of_missing(batch)
    last = f"{counted(len(batches), 'batch', 'batches')} ({decimal(total)}). `dsindex undo` puts back the last one."
    say(last if batches else NOTHING, "bold")


def _as_json(batch: TrashBatch) -> dict[str, object]:
    return {
        "name": batch.name,
        "time": batch.time.isoformat(),
        "files": len(batch.items),
        "bytes": batch.size_bytes,
        "folders": list(batch.folders),
        "unreachable": [*batch.away, *batch.lost],
    }


@trash.command()
def empty(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them. Without this, they are only listed.")] = False,
    dirs: InOption = None,
) -> None:
    """Delete the files in the trash for good."""
    files, size_bytes, has_failed = 0, 0, False
    with job.opened() as opened:
        opened.search(dirs or (context.parent and context.parent.params["dirs"]) or ())
        for batch in opened.batches():
            if not yes:
                say(describe(batch))
            warn_of_missing(batch)
            is_cleared = not batch.away
            for item in batch.items:
                try:
                    length = item.path.lstat().st_size
                    if yes:
                        item.delete()
                    files, size_bytes = files + 1, size_bytes + length
                except OSError as error:
                    say(f"Can't delete {item.path}: {error.strerror}.", "red", err)
                    is_cleared = False
            if yes and is_cleared:
                opened.forget(batch)
            has_failed |= yes and not is_cleared
    total = f"{counted(files, 'file')} ({decimal(size_bytes)})"
    if files or has_failed:
        say(f"Deleted {total}." if yes else f"--yes deletes {total} for good.", "bold")
    else:
        say(NOTHING)
    raise typer.Exit(has_failed)
