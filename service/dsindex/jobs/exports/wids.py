"""The JSON index through which wids reads WebDataset shards at random. No shard is opened to write it."""

import json
import os
import re
from pathlib import Path
from urllib.parse import urlparse

from dsindex.formats.shards.base import in_words
from dsindex.formats.shards.webdataset import WebDataset
from dsindex.wording import counted
from dsindex_client.paths import absolute
from dsindex_client.records import Json

from .. import JobError
from ..atomic import atomic_file
from .request import Request


def export(request: Request) -> str:
    sets = request.shard_sets(WebDataset.name)
    if not sets:
        raise JobError(f"{request.dir} holds no WebDataset shards, so nothing was written.")
    names = (os.path.relpath(os.path.join(found["dir"], found["name"]), absolute(request.dir)) for found in sets)
    splits = {word for name in names for word in re.findall("[a-z]+", name.lower())[:1]}
    if "train" in splits and (held_out := splits & {"val", "valid", "validation", "test"}):
        raise JobError(
            f"One index would join the shards of train and {min(held_out)}, so nothing was written. "
            "Export each from a folder of its own."
        )
    base = os.path.dirname(absolute(request.out))
    listed = [
        _entry(os.path.join(found["dir"], shard["name"]), shard, base) for found in sets for shard in found["shards"]
    ]
    index = {"__kind__": "wids-shard-index-v1", "wids_version": 1, "shardlist": listed}
    with atomic_file(request.out, force=request.force) as file:
        file.write(json.dumps(index, indent=2).encode())
    samples = sum(entry["nsamples"] for entry in listed)
    if extra := samples - sum(found["samples"] for found in sets):
        request.warn(f"wids makes {extra:,} more samples than webdataset does, of hidden files and the like.")
    if len(sets) > 1:
        request.warn(f"The index joins several sets: {', '.join(found['name'] for found in sets)}.")
    return f"Wrote an index of {counted(samples, 'sample')} in {counted(len(listed), 'shard')} to {request.out}."


def _entry(path: str, shard: Json, base: str) -> Json:
    try:
        url = Path(os.path.relpath(path, base)).as_posix()
    except ValueError:
        raise JobError(f"{path} is on another drive than --out. Write the index beside the shards.") from None
    if shard["state"] != "ok":
        cause = f"it is {in_words(shard['state'])}. `dsindex shards` lists all to redo"
    elif shard["layout"] == "gzip":
        cause = "it is compressed. Unpack it with gunzip"
    elif shard["wids_samples"] is None:
        cause = "wids needs samples whose names are distinct, in UTF-8 and at most 100 bytes long. Write it again"
    elif urlparse(url).path != url:
        cause = "wids takes its path for a URL. Rename it, without any of # ? ; :"
    else:
        return {"url": url, "nsamples": shard["wids_samples"], "filesize": shard["size_bytes"]}
    raise JobError(f"Nothing was written, since wids can't read {path}: {cause}.")
