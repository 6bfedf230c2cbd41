"""What a folder comes to with its repeats, if the names of its sub-folders give those."""

import math
import os
from collections import Counter
from contextlib import suppress
from typing import TypedDict

from dsindex.trainers.registry import with_repeat_folders
from dsindex_client import Client, NotFound, Policy
from dsindex_client.records import Json


class Repeated(TypedDict):
    samples: int
    steps_per_epoch: int | None  # under that trainer's own buckets


def with_repeats(client: Client, dir: str, policy: Policy, summary: Json) -> Repeated | None:
    """`summary` is that of all of `dir`, and has brought it up to date."""
    if summary["images"] == client.buckets(dir, recursive=False, sync="none")["images"]:
        return None
    names = [
        entry.name for entry in client.entries(dir, sync="none", kinds=(), last_known=True) if entry.type != "file"
    ]
    trainer, layout = with_repeat_folders()
    if not any(map(layout.is_named_so, names)):
        return None
    is_its_own, samples = policy.get("policy") == trainer.policy.name, Counter[tuple[int, int]]()
    for name in (name for name in names if layout.repeats_of(name) > 0):
        with suppress(NotFound):  # It is no folder after all.
            found = client.buckets(
                os.path.join(dir, name), policy if is_its_own else None, recursive=False, sync="none"
            )
            for bucket in found["buckets"]:
                samples[bucket["width"], bucket["height"]] += layout.repeats_of(name) * bucket["images"]
    steps = sum(math.ceil(count / summary.get("batch_size", 1)) for count in samples.values())
    return Repeated(samples=samples.total(), steps_per_epoch=steps if is_its_own else None) if steps else None
