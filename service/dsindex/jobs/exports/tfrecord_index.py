"""`.idx` files for DALI and the `tfrecord` package: each record's offset and length, from the index.

Their own indexers check nothing and list half-written records. Here a damaged shard's file lists the
valid records before the damage, and the summary names it.
"""

import re
from pathlib import Path

from dsindex.formats.shards.tfrecord import TFRecord
from dsindex.wording import counted
from dsindex_client import DataChanged
from dsindex_client.paths import absolute
from dsindex_client.records import Json

from .. import JobError
from ..atomic import atomic_file, refuse_to_overwrite
from .request import Request

_PAGE = 10_000


def export(request: Request) -> str:
    """Write one file under `out` for each shard under `dir`, in the same sub-folders."""
    client, dir, out, force = request.client, request.dir, request.out, request.force
    series = request.shard_sets(TFRecord.name)
    if not series:
        raise JobError(f"{dir} holds no TFRecord shards, so nothing was written.")
    plan: dict[Path, tuple[Json, Json]] = {}
    for found in series:
        folder = Path(found["dir"])
        for shard in found["shards"]:
            if shard["state"] == "missing":
                continue
            target = out / folder.relative_to(absolute(dir)) / _index_name(shard["name"])
            if target in plan:  # `a.tfrecord` beside `a.tfrecords`
                target = target.with_name(shard["name"] + ".idx")
            refuse_to_overwrite(target, force=force)
            plan[target] = found, shard
    for target, (found, shard) in plan.items():
        with atomic_file(target, force=force) as file:
            end = shard["start"] + shard["samples"]
            for start in range(shard["start"], end, _PAGE):
                limit = min(_PAGE, end - start)
                page = client.samples(found["dir"], name=found["name"], start=start, limit=limit, sync="none")
                if page["fingerprint"] != found["fingerprint"]:
                    raise DataChanged(f"The shards in {found['dir']} changed meanwhile. Export again.")
                file.writelines(b"%d %d\n" % (row["offset"], row["length"]) for row in page["samples"])
    records = sum(found["samples"] for found in series)
    summary = f"Wrote {counted(len(plan), 'index file')} for {counted(records, 'record')} to {out}."
    if faulty := [shard for found in series for shard in found["shards"] if shard["state"] != "ok"]:
        named = ", ".join(f"{shard['name']} is {shard['state']}" for shard in faulty[:3])
        more = f" and {len(faulty) - 3:,} more are faulty" if faulty[3:] else ""
        summary += f" Only valid records are listed: {named}{more}. See `dsindex shards`."
    return summary


def _index_name(name: str) -> str:
    return re.sub(r"\.(?:tfrecords?|tfrec|record)\Z", "", name, flags=re.IGNORECASE) + ".idx"
