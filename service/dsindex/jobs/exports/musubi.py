"""musubi-tuner's `image_jsonl_file`, and a dataset file that makes it train on buckets of your own.

musubi takes no list of ratios, but a dataset with bucketing off has one bucket:
its resolution. So each bucket becomes a dataset. Caches are named by stem alone,
so images that share a stem must not share a dataset, or they would share a caption.
"""

import json
import os
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from dsindex.formats.caches.names import stem_of
from dsindex_client import Client, Policy, Sync
from dsindex_client.paths import absolute

from .. import JobError, retry_on_change
from ..atomic import atomic_file, refuse_to_overwrite
from .samples import Sample, Samples, json_line

# A bucket's width and height, and how many images of the same stem came to it before.
_Key = tuple[int, int, int]
_GENERAL = "[general]\nenable_bucket = false\nbatch_size = 1\nnum_repeats = 1\n"


def write(samples: Iterable[Sample], file: BinaryIO) -> str | None:
    stems: Counter[str] = Counter()
    for sample in samples:
        stems[_stem(sample)] += 1
        file.write(_line(sample))
    if shared := {stem: count for stem, count in stems.items() if count > 1}:
        return (
            f"Warning: {sum(shared.values()):,} images share a stem ({next(iter(shared))!r}, say), and "
            "musubi would give them one caption. Rename them, export each folder by itself, "
            "or use --policy optimal, which keeps them apart."
        )
    return None


def export_buckets(
    client: Client, dir: Path, out: Path, policy: Policy, *, caption_extension: str | None, force: bool, sync: Sync
) -> str:
    """`out` is `NAME.toml`, with the lists and caches in `NAME/`; or a folder for all of them."""
    config, folder = (out, out.with_suffix("")) if out.suffix == ".toml" else (out / "dataset.toml", out)
    folder = Path(absolute(folder))
    _quoted(folder)
    refuse_to_overwrite(config, force=force)

    def attempt() -> str:
        samples = Samples(client, dir, caption_extension, sync, policy)
        with tempfile.TemporaryFile() as spool:
            offsets = _sort_into_datasets(samples, spool)
            lists = {key: folder / f"{_name(key)}.jsonl" for key in sorted(offsets)}
            for path in lists.values():
                refuse_to_overwrite(path, force=force)
            for key, path in lists.items():
                with atomic_file(path, force=force) as file:
                    for offset in offsets[key]:
                        spool.seek(offset)
                        file.write(spool.readline())
        with atomic_file(config, force=force) as file:
            file.write("\n".join([_GENERAL, *(_dataset(key, path) for key, path in lists.items())]).encode())
        buckets = len({key[:2] for key in lists})
        return f"Wrote {samples.describe()} in {buckets} bucket{'s' * (buckets != 1)} to {config}."

    return retry_on_change(attempt)


def _sort_into_datasets(samples: Samples, spool: BinaryIO) -> "dict[_Key, array[int]]":
    """Write each sample's line to `spool`, and return where each dataset's lines begin."""
    offsets: dict[_Key, array[int]] = defaultdict(lambda: array("q"))
    seen: Counter[tuple[tuple[int, int], str]] = Counter()
    for sample in samples:
        if sample.bucket is None:
            raise JobError(f"{sample.path} fits no bucket, so nothing was written. Add one for its shape.")
        namesake = sample.bucket, _stem(sample)
        offsets[*sample.bucket, seen[namesake]].append(spool.tell())
        seen[namesake] += 1
        spool.write(_line(sample))
    return offsets


def _stem(sample: Sample) -> str:
    return stem_of(os.path.basename(sample.path))


def _line(sample: Sample) -> bytes:
    return json_line({"image_path": sample.path, "caption": sample.caption or ""})


def _name(key: _Key) -> str:
    width, height, earlier = key
    return f"{width}x{height}-{earlier + 1}" if earlier else f"{width}x{height}"


def _dataset(key: _Key, list_file: Path) -> str:
    return (
        f"[[datasets]]\nresolution = [{key[0]}, {key[1]}]\nimage_jsonl_file = {_quoted(list_file)}\n"
        f"cache_directory = {_quoted(list_file.parent / 'cache' / list_file.stem)}\n"
    )


def _quoted(path: Path) -> str:
    text = path.as_posix()
    # musubi passes the cache folder to glob unescaped, and would find nothing to train on.
    if "[" in text or not text.isprintable():
        raise JobError(f"musubi can't use a cache folder under {text!a}. Choose a plainer --out, with no [ ].")
    return json.dumps(text, ensure_ascii=False)
