"""Routes for bucket policies."""

import asyncio
from dataclasses import asdict, replace
from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response
from pydantic import Field

from dsindex.buckets import Histogram, build
from dsindex.model import Kind
from dsindex.queries import buckets, images, shards

from . import schemas
from .common import Core, DirQuery, JsonLines, PolicyQuery, answer, lines_of, new_router

router = new_router("buckets")


class AssignmentsQuery(DirQuery, PolicyQuery):
    pass


class BucketsQuery(AssignmentsQuery):
    batch_size: int | None = Field(None, ge=1, le=1_000_000, description="Also count batches of this size.")
    shards: bool = Field(False, description="Also count the samples in TFRecord and litdata shards.")


@router.get("/v1/buckets", response_model=schemas.Buckets)
async def summary(request: Request, query: Annotated[BucketsQuery, Query()]) -> Response:
    """How many images each bucket gets, and how much of them is cropped."""
    core, need = Core.of(request), query.need
    build(query.params)  # a bad policy is refused now, not after the wait
    scope = await core.scope(
        query, replace(need, kinds=need.kinds | {Kind.SHARD}, shards=True) if query.shards else need
    )
    caveats, found = scope.caveats, await buckets.histogram(core.db, scope, query.turn)
    if query.shards:
        found = Histogram.of(np.hstack([found, await shards.histogram(core.db, scope)]).T)
    figures = await asyncio.to_thread(buckets.summarise, query.params, found, query.batch_size)
    return answer(figures | dict(caveats) | {"exif": query.exif})


@router.get(
    "/v1/assignments",
    **lines_of(
        '{"dir":"/data/portraits","name":["a.jpg"],"width":[1920],"height":[1080],"orientation":[1],'
        '"bucket_width":[1360],"bucket_height":[768],"resized_width":[1365],"resized_height":[768],'
        '"crop_left":[2],"crop_top":[0]}\n{"end":true,"images":1,"policy":"musubi","step":16}\n'
    ),
)
async def assignments(request: Request, query: Annotated[AssignmentsQuery, Query()]) -> Response:
    """As /v1/images, with each image's bucket, resized size and crop."""
    core = Core.of(request)
    build(query.params)
    scope = await core.scope(query, query.need)
    policy = await buckets.policy_for(core.db, scope, query.params, query.turn)
    return JsonLines(images.stream(core.db, scope, query.turn, policy, asdict(policy.params) | {"exif": query.exif}))


@router.post("/v1/assign", response_model=schemas.Assignments)
async def assign(body: schemas.AssignRequest, query: Annotated[PolicyQuery, Query()]) -> Response:
    """Buckets for sizes of your own. Needs no dataset."""
    return answer(await asyncio.to_thread(buckets.assign, query.params, body.sizes))
