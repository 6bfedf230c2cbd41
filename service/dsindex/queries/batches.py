"""Batch plans: one bucket a batch, fixed by seed and epoch, and the same number for every rank.

Each rank works out the whole sequence and keeps every `world_size`-th batch, so ranks need no
coordination. To keep memory flat, the dataset is cut into blocks of neighbouring names; the blocks are
shuffled, and then the images within each window of blocks. A dataset that fits one window is shuffled
perfectly.
"""

import hashlib
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

import numpy as np
import orjson
from pydantic import BaseModel, Field

from dsindex.buckets import Bucketing, Histogram, Ints, Params
from dsindex.errors import Conflict, Invalid
from dsindex.store import files

from .answers import line
from .buckets import fitted
from .heavy import PLACING
from .selection import Selection

BLOCK_IMAGES, WINDOW_BLOCKS = 128, 512
_Batch = tuple[int, list[str]]  # the bucket, as width << 32 | height, and the paths


class BatchPlan(BaseModel):
    batch_size: int = Field(1, ge=1, le=65536)
    seed: int = Field(0, ge=0, lt=2**64)
    epoch: int = Field(0, ge=0, lt=2**32)
    rank: int = Field(0, ge=0, lt=2**20)
    world_size: int = Field(1, ge=1, le=2**20)
    drop_last: bool = Field(False, description="Drop short batches, and those that not every rank would get.")
    fingerprint: str | None = Field(None, max_length=64, description="From an earlier answer: 409 if the data differs.")
    limit: int | None = Field(None, ge=0, description="Send only the first batches; 0 for the last line alone.")

    def model_post_init(self, _: object) -> None:
        if self.rank >= self.world_size:
            raise Invalid(f"rank {self.rank} is not below world_size {self.world_size}. Ranks count from 0.")


async def fingerprint(selection: Selection) -> str:
    """Of the images' names and sizes, and of which pass. So it holds across restarts, daemons and mount points."""
    folders = selection.scope.folders
    top = len(folders[0].path)
    described = ascii([(folder.path[top:], folder.images, folder.digest) for folder in folders if folder.images])
    passing = "" if selection.is_everything else await selection.digest()
    if selection.apply_exif:  # The digests leave out a PNG's orientation.
        passing += hashlib.blake2b(np.array(await replace(selection).histogram()).tobytes()).hexdigest()
    return hashlib.blake2b((described + passing).encode(), digest_size=12).hexdigest()


async def prepare(selection: Selection, params: Params, plan: BatchPlan) -> AsyncIterator[bytes]:
    """Raise Conflict now, or return the lines."""
    scope, taken = selection.scope, await fingerprint(selection)
    if plan.fingerprint and plan.fingerprint != taken:
        raise Conflict("The images have changed since that fingerprint was taken. Make a new plan on every rank.")
    found = await selection.histogram()
    bucketing = selection.bucketing or await fitted(params, found)
    counts = await PLACING.run(partial(_images_by_bucket, bucketing, found))
    total = int((counts // plan.batch_size if plan.drop_last else -(-counts // plan.batch_size)).sum())
    each = total // plan.world_size if plan.drop_last else -(-total // plan.world_size)
    figures = {
        "batches": each,
        "fingerprint": taken,
        "images": int(found.images.sum()),
        "unassigned": int(found.images.sum() - counts.sum()),
        "dropped": int(counts.sum()) - each * plan.world_size * plan.batch_size if plan.drop_last else 0,
        "repeated": max(0, each * plan.world_size - total),
        **selection.remarks,
    }

    async def lines() -> AsyncIterator[bytes]:
        wanted = each if plan.limit is None else min(each, plan.limit)
        async with aclosing(_for_rank(_windows(selection, bucketing, plan), plan, total, wanted)) as windows:
            async for batches in windows:
                yield b"".join(line({"bucket": divmod(key, 1 << 32), "paths": paths}) for key, paths in batches)
        changed = scope.has_changed() or await fingerprint(selection) != taken
        yield line({"end": True, **figures, **scope.caveats, "changed": changed, **bucketing.params.model_dump()})

    return lines()


def _images_by_bucket(bucketing: Bucketing, found: Histogram) -> Ints:
    placed = bucketing.place(found.width, found.height)
    _, bucket = np.unique((placed.bucket_width << 32 | placed.bucket_height)[placed.assigned], return_inverse=True)
    return np.bincount(bucket, found.images[placed.assigned]).astype(np.int64)


async def _for_rank(
    windows: AsyncIterator[list[_Batch]], plan: BatchPlan, total: int, wanted: int
) -> AsyncGenerator[list[_Batch], None]:
    """Deal the batches out in turn. A rank that comes up one short repeats one of the first."""
    if not wanted:
        return
    spare_index, spare, seen = (plan.rank - total) % plan.world_size % total, [], 0
    async for batches in windows:
        if seen <= spare_index < seen + len(batches):
            spare = [batches[spare_index - seen]]
        mine = batches[(plan.rank - seen) % plan.world_size :: plan.world_size][:wanted]
        seen, wanted = seen + len(batches), wanted - len(mine)
        for start in range(0, len(mine), 500):
            yield mine[start : start + 500]
        if not wanted:
            return
    yield spare


async def _windows(selection: Selection, bucketing: Bucketing, plan: BatchPlan) -> AsyncIterator[list[_Batch]]:
    # RandomState, unlike numpy's newer generators, gives the same numbers in every version.
    random = np.random.RandomState([*divmod(plan.seed, 1 << 32), plan.epoch])
    folders = selection.scope.folders
    blocks = [(folder, number) for folder in folders for number in range(-(-folder.images // BLOCK_IMAGES))]
    order = random.permutation(len(blocks)).tolist()
    block_starts: dict[int, list[str]] = {}
    waiting: dict[int, list[str]] = {}

    def deal(paths: list[str], widths: list[int], heights: list[int], is_last: bool) -> list[_Batch]:
        placed = bucketing.place(np.array(widths, np.int64), np.array(heights, np.int64))
        keys = (placed.bucket_width << 32 | placed.bucket_height).tolist()
        batches = []
        for index in random.permutation(len(paths)).tolist():
            if key := keys[index]:
                batch = waiting.setdefault(key, [])
                batch.append(paths[index])
                if len(batch) == plan.batch_size:
                    batches.append((key, waiting.pop(key)))
        if is_last and not plan.drop_last:
            batches += waiting.items()
        return [batches[index] for index in random.permutation(len(batches))]

    for first in range(0, len(order), WINDOW_BLOCKS):
        paths: list[str] = []
        widths, heights = [], []
        for folder, number in (blocks[index] for index in sorted(order[first : first + WINDOW_BLOCKS])):
            if number and folder.id not in block_starts:
                block_starts[folder.id] = await files.every_nth_image(selection.db, folder.id, BLOCK_IMAGES)
            # The slice is empty if the folder has shrunk meanwhile, which the last line then reports.
            for after in block_starts[folder.id][number - 1 : number] if number else [""]:
                page = await selection.columns(folder, after, BLOCK_IMAGES)
                paths += map(os.path.join(folder.path, "").__add__, json.loads(page.name))
                widths += orjson.loads(page.width)
                heights += orjson.loads(page.height)
        is_last = first + WINDOW_BLOCKS >= len(order)
        yield await PLACING.run(partial(deal, paths, widths, heights, is_last))
