"""The stores that diffusion-pipe keeps in `DIRECTORY/cache/MODEL`. Each is a `metadata.db`, and shards of pickles.

It makes a store anew when a name or a caption in its bucket changes, and never because the pixels have.
The index keeps no facts of these files, so this goes to the drive.
"""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from dsindex.model import File, Kind, State

from ..base import Cache, DryRun, Subset
from ..pickles import names_in
from . import models
from .shapes import Shape
from .sources import Source

FOLDER, MARK = "cache", "grouping_keys.json"
_BUCKET = re.compile(r"(?:cache_(?P<ratio>[0-9.]+)x[0-9]+x[0-9]+x|ar_frames_(?P<other>[0-9.]+)_)(?P<frames>[0-9]+)")


class _Store(NamedTuple):
    file: File
    items: int = 0


def add_to(run: DryRun, subset: Subset, members: Mapping[Shape, Sequence[Source]]) -> None:
    model = run.dataset.settings["model"]
    own = {shape.cache_name: shape for shape in subset.settings["shapes"].all()}
    # Buckets of one ratio and length have the same sources at any resolution.
    by_ratio = {(shape.ratio, shape.frames): some for shape, some in members.items()}
    for model_name, bucket, path in _stores(os.path.join(subset.source, FOLDER)):
        file, items = _look_at(path)
        if match := _BUCKET.fullmatch(bucket):
            some = by_ratio.get((float(match["ratio"] or match["other"]), int(match["frames"])), ())
        else:
            some = members.get(own[bucket], ()) if bucket in own else ()
        is_of_latents, is_emptied = os.path.basename(path) == "latents", bucket in own and not some
        is_wanted = not bucket or (bool(some) and (bucket in own or not is_of_latents))
        is_the_models = re.fullmatch((model or models.UNKNOWN).cache_names, model_name)
        is_used = bool(is_wanted and is_the_models) if model else is_wanted or None
        made_from = list(_made_from(run, some, is_of_latents))
        if is_of_latents and items not in (0, len(some)):  # Files have come or gone, which the trainer notices itself.
            made_from, is_used = [each for each in made_from if each.changed_ns], is_used and None
        lost = "No image or video is in its bucket now." if is_emptied and is_the_models else ""
        run.caches.append(Cache(path, file, made_from, lost=lost, is_apart=True, is_used=is_used))


def _stores(top: str) -> Iterator[tuple[str, str, str]]:
    """Each with the names of its model's folder and of its bucket's, which is empty for that of the empty caption."""
    for model in names_in(top):
        for bucket in names_in(os.path.join(top, model)):
            path = os.path.join(top, model, bucket)
            if bucket.startswith("uncond_text_embeddings_"):
                yield model, "", path
            elif bucket.startswith(("cache_", "ar_frames_")):
                stores = (name for name in names_in(path) if name == "latents" or name.startswith("text_embeddings_"))
                yield from ((model, bucket, os.path.join(path, name)) for name in stores)


def _made_from(run: DryRun, members: Sequence[Source], is_of_latents: bool) -> Iterator[File]:
    for each in members:
        paths = (each.path, each.mask, each.control) if is_of_latents else (each.control,)
        yield from (run.uses[path].file for path in paths if path)


def _look_at(store: str) -> _Store:
    """Its time is that of its oldest shard. With no database or no shard, there is nothing to be wrong."""
    file, database = File(os.path.basename(store), Kind.CACHE, State.READ), Path(store, "metadata.db").absolute()
    if not database.is_file():
        return _Store(file)
    if not os.access(database, os.R_OK):
        return _Store(file._replace(state=State.DENIED, error="it can't be read"))
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?immutable=1", uri=True)) as connection:
            tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            sql = "SELECT count(*), coalesce(max(offset + size), 0) FROM {}"
            shards = {
                name: connection.execute(sql.format(name)).fetchone()
                for name in tables
                if re.fullmatch("shard_[0-9]+", name)
            }
    except sqlite3.Error:
        return _Store(file._replace(state=State.BAD, error="its metadata.db is damaged"))
    times = []
    for name, (_, length) in shards.items():
        shard = Path(store, f"{name}.bin")
        if not shard.is_file() or (info := shard.stat()).st_size < length:
            return _Store(file._replace(state=State.BAD, error=f"its {shard.name} is missing or cut short"))
        times.append(info.st_mtime_ns)
    return _Store(file._replace(mtime_ns=min(times, default=None)), sum(count for count, _ in shards.values()))
