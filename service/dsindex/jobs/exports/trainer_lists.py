"""A trainer's own list of images or videos, and its dataset file for buckets of your own, with a list for each."""

import os
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dsindex.errors import Invalid
from dsindex.model import Size
from dsindex.trainers.base import Exported, ListFormat, Trainer
from dsindex.wording import counted
from dsindex_client.paths import absolute

from .. import JobError
from ..atomic import STDOUT, atomic_file, refuse_to_overwrite
from .request import Request, Row, Rows, json_line, with_caches_apart, write_list


class _Key(NamedTuple):
    bucket: Size
    namesakes_before: int

    @property
    def name(self) -> str:
        return f"{self.bucket}-{self.namesakes_before + 1}" if self.namesakes_before else str(self.bucket)


def export(trainer: Trainer, format: ListFormat, request: Request) -> str:
    if request.policy:
        return _export_buckets(trainer, format, request)
    if format.bucket_config and request.out.suffix == ".toml":
        raise JobError("A dataset file needs --policy custom or --policy optimal. Without, name a .jsonl file.")
    summary = write_list(partial(_write, trainer, format, request), request)
    if format.suffix not in (None, request.out.suffix) and request.out != STDOUT:
        request.warn(f"{trainer.title} reads this file only under a name that ends in {format.suffix}.")
    return summary


def _exported(trainer: Trainer, row: Row) -> Exported:
    sizes = {each.pixel_size for each in row.latents if trainer.caches and each.name.endswith(trainer.caches.extension)}
    return Exported(row.path, Size(row.width, row.height), row.caption or "", row.video is not None, sizes)


def _write(trainer: Trainer, format: ListFormat, request: Request, rows: Iterable[Row], file: BinaryIO) -> None:
    remedy = "Rename one, or export each folder by itself" if format.shares_cache_folder else "Rename one"
    if format.bucket_config and not request.videos:
        command = f"dsindex export {trainer.policy.name} DIR --policy optimal --count 8 --out NAME.toml"
        remedy += f", or use `{command}`, which keeps them apart"
    for _, together in groupby(rows, lambda row: format.shares_cache_folder or os.path.dirname(row.path)):
        distinct = with_caches_apart(
            together, lambda row: format.cache_key(_exported(trainer, row)), trainer.title, f"{remedy}."
        )
        file.writelines(json_line(format.record(_exported(trainer, row))) for row in distinct)


def _export_buckets(trainer: Trainer, format: ListFormat, request: Request) -> str:
    """`out` is `NAME.toml`, with the lists and caches in `NAME/`; or a folder for all of them."""
    assert format.bucket_config
    out, force, rows = request.out, request.force, Rows(request)
    config, folder = (out, out.with_suffix("")) if out.suffix == ".toml" else (out / "dataset.toml", out)
    refuse_to_overwrite(config, force=force)
    with tempfile.TemporaryFile() as spool:
        offsets = _sort_into_datasets(trainer, format, rows, spool)
        lists = {key: Path(absolute(folder), f"{key.name}.jsonl") for key in sorted(offsets)}
        try:
            text = format.bucket_config({str(path): key.bucket for key, path in lists.items()})
        except Invalid as error:
            raise JobError(str(error)) from error
        for path in lists.values():
            refuse_to_overwrite(path, force=force)
        for key, path in lists.items():
            with atomic_file(path, force=force) as file:
                for offset in offsets[key]:
                    spool.seek(offset)
                    file.write(spool.readline())
    with atomic_file(config, force=force) as file:
        file.write(text.encode())
    buckets = len({key.bucket for key in lists})
    return f"Wrote {rows.describe()} in {counted(buckets, 'bucket')} to {config}.{rows.left_out()}"


def _sort_into_datasets(trainer: Trainer, format: ListFormat, rows: Rows, spool: BinaryIO) -> "dict[_Key, array[int]]":
    """Write each row's line to `spool`, and return where each dataset's lines begin. No two in one share a cache."""
    offsets: dict[_Key, array[int]] = defaultdict(lambda: array("q"))
    seen: Counter[tuple[Size, Hashable]] = Counter()
    for row in rows:
        if row.bucket is None:
            raise JobError(f"{row.path} fits no bucket, so nothing was written. Add one for its shape.")
        exported = _exported(trainer, row)
        namesake = row.bucket, format.cache_key(exported)
        offsets[_Key(row.bucket, seen[namesake])].append(spool.tell())
        seen[namesake] += 1
        spool.write(json_line(format.record(exported)))
    return offsets
