"""What a policy does to a scope, worked out once for each distinct size."""

import hashlib
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from dsindex.buckets import Bucketing, Floats, Histogram, Ints, Params
from dsindex.errors import Invalid
from dsindex.filters import Needs
from dsindex.model import Caveats
from dsindex.trainers import registry

from . import shards
from .answers import Answer, example
from .heavy import FITTING, PLACING
from .selection import Selection


class Bucket(BaseModel):
    model_config = example(width=1360, height=768, images=35, mean_crop=0.004, worst_crop=0.02, upscaled=1)
    width: int
    height: int
    images: int
    mean_crop: float
    worst_crop: float
    upscaled: int
    batches: int | None = None
    remainder: int | None = Field(None, description="Images in the bucket's last, short batch.")


class TrainerDefault(BaseModel):
    policy: str
    buckets: int
    mean_crop: float


class Summary(Answer, extra="allow"):
    """Also echoes the bucket parameters, as resolved."""

    images: int
    videos: int = Field(0, description="How many the scope holds, as far as is known. They get no bucket here.")
    passed_over: int = Field(0, description="Images that the policy's trainer doesn't train on, such as masks.")
    unassigned: int
    mean_crop: float
    worst_crop: float
    upscaled: int
    batch_size: int | None = None
    batches: int | None = None
    buckets: list[Bucket]
    trainer_default: TrainerDefault | None = None


class Assignments(BaseModel):
    """Also echoes the bucket parameters, as resolved."""

    model_config = example(assignments=[[1360, 768, 1365, 768], None]) | ConfigDict(extra="allow")
    assignments: list[Annotated[list[int], Field(min_length=4, max_length=4)] | None]


async def bucketing_for(selection: Selection, params: Params) -> Bucketing:
    if selection.bucketing or not registry.policy_of(params).fits_sizes:
        return selection.bucketing or registry.build(params)
    return await fitted(params, await selection.histogram())


async def with_buckets(selection: Selection, params: Params) -> Selection:
    """If a filter needs them. Where they are fitted to the sizes, those are of all that pass the other filters."""
    if Needs.BUCKETS not in selection.filters.needs:
        return selection
    others = replace(selection, filters=selection.filters.without(Needs.BUCKETS))
    return replace(selection, bucketing=await bucketing_for(others, params))


async def fitted(params: Params, found: Histogram) -> Bucketing:
    if not registry.policy_of(params).fits_sizes:
        return registry.build(params, found)
    digest = await PLACING.run(lambda: hashlib.blake2b(np.array(found).tobytes()).digest())
    return await FITTING.run(partial(registry.build, params, found), (params.but().model_dump_json(), digest))


async def summary(selection: Selection, params: Params, batch_size: int | None, with_shards: bool) -> Summary:
    if with_shards and not selection.filters.needs_only_sizes:
        raise Invalid("The samples in shards can be filtered by size and ratio only.")
    caveats, found = selection.scope.caveats, await selection.histogram()
    if with_shards:
        samples = selection.of_sizes(await shards.histogram(selection.db, selection.scope))
        found = Histogram.of(np.hstack([found, samples]).T)
    bucketing = selection.bucketing or await fitted(params, found)
    result = await PLACING.run(partial(summarise, bucketing, found, caveats, batch_size))
    return result.model_copy(update={"videos": await selection.count_videos(), **selection.remarks})


def summarise(bucketing: Bucketing, found: Histogram, caveats: Caveats, batch_size: int | None = None) -> Summary:
    buckets = _fill(bucketing, found)
    images = int(found.images.sum())
    result = Summary(
        images=images, unassigned=images - sum(each.images for each in buckets), mean_crop=_mean_crop(buckets),
        worst_crop=max((each.worst_crop for each in buckets), default=0), buckets=buckets,
        upscaled=sum(each.upscaled for each in buckets), **caveats, **bucketing.params.model_dump(),
    )  # fmt: skip
    if batch_size:
        trainer = registry.TRAINERS.get(bucketing.params.policy or "")
        for bucket in buckets:
            full, bucket.remainder = divmod(bucket.images, batch_size)
            bucket.batches = trainer.batches(bucket.images, batch_size) if trainer else full + bool(bucket.remainder)
        result.batch_size, result.batches = batch_size, sum(bucket.batches or 0 for bucket in buckets)
    if bucketing.params.policy not in registry.TRAINERS:
        result.trainer_default = _trainer_default(bucketing.params, found)
    return result


def _trainer_default(params: Params, found: Histogram) -> TrainerDefault | None:
    """A trainer's own buckets often crop less than a short list can, and people should see that."""
    try:
        buckets = _fill(registry.build(Params(resolution=params.resolution, architecture=params.architecture)), found)
    except Invalid:
        return None
    return TrainerDefault(policy=registry.DEFAULT.policy.name, buckets=len(buckets), mean_crop=_mean_crop(buckets))


def _mean_crop(buckets: list[Bucket]) -> float:
    return sum(each.mean_crop * each.images for each in buckets) / max(sum(each.images for each in buckets), 1)


def _fill(bucketing: Bucketing, found: Histogram) -> list[Bucket]:
    placed = bucketing.place(found.width, found.height)
    kept = placed.assigned
    weights, crop = found.images[kept], placed.crop[kept]
    upscaled = ((placed.resized_width > found.width) | (placed.resized_height > found.height))[kept]
    chosen = (placed.bucket_width << 32 | placed.bucket_height)[kept]
    keys = np.union1d(chosen, np.array([width << 32 | height for width, height in bucketing.buckets], np.int64))
    index = np.searchsorted(keys, chosen)
    images, lost, enlarged = (np.bincount(index, weights * each, len(keys)) for each in (1, crop, upscaled))
    worst = np.zeros(len(keys))
    np.maximum.at(worst, index, crop)
    columns: dict[str, Ints | Floats] = {
        "width": keys >> 32,
        "height": keys & 0xFFFFFFFF,
        "images": images,
        "upscaled": enlarged,
    }
    columns |= {"mean_crop": lost / np.maximum(images, 1), "worst_crop": worst}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [Bucket(**dict(zip(columns, row, strict=True))) for row in rows]


async def assign(params: Params, pixel_sizes: list[tuple[int, int]]) -> Assignments:
    width, height = await PLACING.run(lambda: np.array(pixel_sizes, np.int64).reshape(-1, 2).T)
    bucketing = await fitted(params, Histogram(width, height, np.ones_like(width)))

    def place() -> Assignments:
        rows = np.column_stack(bucketing.place(width, height)).tolist()
        return Assignments(assignments=[row if row[0] else None for row in rows], **bucketing.params.model_dump())

    return await PLACING.run(place)
