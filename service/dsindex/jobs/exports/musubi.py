"""musubi-tuner's `image_jsonl_file` or `video_jsonl_file`, and a dataset file for buckets of your own.

musubi takes no list of ratios, but a dataset with bucketing off has one bucket:
its resolution. So each bucket becomes a dataset. Caches are named by stem alone,
so images that share a stem must not share a dataset, or they would share a caption.
"""

import json
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dsindex.model import Size
from dsindex.wording import counted
from dsindex_client.paths import absolute

from .. import JobError
from ..atomic import atomic_file, refuse_to_overwrite
from .request import Request, Row, Rows, json_line, with_caches_apart, write_list

_GENERAL = "[general]\nenable_bucket = false\nbatch_size = 1\nnum_repeats = 1\n"


class _Key(NamedTuple):
    bucket: Size
    namesakes_before: int

    @property
    def name(self) -> str:
        return f"{self.bucket}-{self.namesakes_before + 1}" if self.namesakes_before else str(self.bucket)


def export(request: Request) -> str:
    if request.out.suffix == ".toml" and not request.policy:
        raise JobError("A dataset file needs --policy custom or --policy optimal. Without, name a .jsonl file.")
    return _export_buckets(request) if request.policy else write_list(partial(_write, request), request)


def _write(request: Request, rows: Iterable[Row], file: BinaryIO) -> None:
    apart = "`dsindex export musubi DIR --policy optimal --count 8 --out NAME.toml`, which keeps them apart"
    remedy = "Rename one, or export each folder by itself" + ("." if request.videos else f", or use {apart}.")
    file.writelines(map(_line, with_caches_apart(rows, attrgetter("stem"), "musubi-tuner", remedy)))


def _export_buckets(request: Request) -> str:
    """`out` is `NAME.toml`, with the lists and caches in `NAME/`; or a folder for all of them."""
    out, force, rows = request.out, request.force, Rows(request)
    config, folder = (out, out.with_suffix("")) if out.suffix == ".toml" else (out / "dataset.toml", out)
    folder = Path(absolute(folder))
    _quoted(folder)
    refuse_to_overwrite(config, force=force)
    with tempfile.TemporaryFile() as spool:
        offsets = _sort_into_datasets(rows, spool)
        lists = {key: folder / f"{key.name}.jsonl" for key in sorted(offsets)}
        for path in lists.values():
            refuse_to_overwrite(path, force=force)
        for key, path in lists.items():
            with atomic_file(path, force=force) as file:
                for offset in offsets[key]:
                    spool.seek(offset)
                    file.write(spool.readline())
    with atomic_file(config, force=force) as file:
        file.write("\n".join([_GENERAL, *(_dataset(key.bucket, path) for key, path in lists.items())]).encode())
    buckets = len({key.bucket for key in lists})
    return f"Wrote {rows.describe()} in {counted(buckets, 'bucket')} to {config}.{rows.left_out()}"


def _sort_into_datasets(rows: Rows, spool: BinaryIO) -> "dict[_Key, array[int]]":
    """Write each row's line to `spool`, and return where each dataset's lines begin."""
    offsets: dict[_Key, array[int]] = defaultdict(lambda: array("q"))
    seen: Counter[tuple[Size, str]] = Counter()
    for row in rows:
        if row.bucket is None:
            raise JobError(f"{row.path} fits no bucket, so nothing was written. Add one for its shape.")
        namesake = row.bucket, row.stem
        offsets[_Key(row.bucket, seen[namesake])].append(spool.tell())
        seen[namesake] += 1
        spool.write(_line(row))
    return offsets


def _line(row: Row) -> bytes:
    return json_line({"video_path" if row.video else "image_path": row.path, "caption": row.caption or ""})


def _dataset(bucket: Size, list_file: Path) -> str:
    return (
        f"[[datasets]]\nresolution = [{bucket.width}, {bucket.height}]\nimage_jsonl_file = {_quoted(list_file)}\n"
        f"cache_directory = {_quoted(list_file.parent / 'cache' / list_file.stem)}\n"
    )


def _quoted(path: Path) -> str:
    text = path.as_posix()
    # musubi passes the cache folder to glob unescaped, and would find nothing to train on.
    if "[" in text or not text.isprintable():
        raise JobError(f"musubi can't use a cache folder under {text!a}. Choose a plainer --out, with no [ ].")
    return json.dumps(text, ensure_ascii=False)
