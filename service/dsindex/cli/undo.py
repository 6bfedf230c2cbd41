"""dsindex undo"""

from typing import Annotated

import typer

from dsindex.jobs import JobError
from dsindex.wording import counted

from .common import err, say
from .trash import NOTHING, InOption, searched, warn_of_missing


def undo(
    name: Annotated[str | None, typer.Argument(metavar="BATCH", help="As `dsindex trash` shows it.")] = None,
    dirs: InOption = None,
) -> None:
    """Put back what the last `clean` or `discard` took. It overwrites nothing, and exits 1 if a file had to stay."""
    with searched(dirs) as opened:
        batches = [batch for batch in opened.batches() if name in (None, batch.name)]
        if not batches:
            raise JobError(f"The trash has no batch {name}. `dsindex trash` lists them." if name else NOTHING)
        batch, restored = batches[-1], 0
        for item in batch.items:
            try:
                item.restore()
                restored += 1
            except FileExistsError:
                say(f"{item.original} has been made anew, so the old one stays in the trash.", "yellow", err)
            except OSError as error:
                say(f"Can't put back {item.path}: {error.strerror}.", "red", err)
        has_moved = bool(dirs and restored)
        if is_done := restored == len(batch.items) and not batch.away and (has_moved or not batch.lost):
            opened.forget(batch)
        else:
            warn_of_missing(batch)
    say(f"Put back {counted(restored, 'file')}.", "bold")
    if not is_done and batches[1:]:
        say(f"For the batch before this one, run `dsindex undo {batches[-2].name}`.", "dim", err)
    raise typer.Exit(not is_done)
