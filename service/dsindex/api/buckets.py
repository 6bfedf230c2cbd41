"""Routes for bucket policies."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from dsindex.indexer.need import HEADERS, NAMES, SHARDS, for_sizes
from dsindex.model import MAX_SIDE
from dsindex.queries import batches, buckets, images
from dsindex.queries.answers import example

from .common import MAX_ITEMS, Core, FilteredQuery, JsonLines, PolicyQuery, answer, lines_of, new_router, while_wanted

Side = Annotated[int, Field(ge=0, le=MAX_SIDE)]
router = new_router("buckets")


class BucketsQuery(FilteredQuery):
    batch_size: int | None = Field(None, ge=1, le=1_000_000, description="Also count batches of this size.")
    shards: bool = Field(False, description="Also count the samples in shards.")


class BatchesQuery(FilteredQuery, batches.BatchPlan):
    pass


class AssignRequest(BaseModel):
    model_config = example(sizes=[[1920, 1080], [0, 100]])
    sizes: list[tuple[Side, Side]] = Field(max_length=MAX_ITEMS, fail_fast=True)


@router.get("/v1/buckets", response_model=buckets.Summary)
async def summary(request: Request, query: Annotated[BucketsQuery, Query()]) -> Response:
    """How many images each bucket gets, and how much of them is cropped."""
    core, params = Core.of(request), query.resolved()
    selection = await core.selection(query, for_sizes(params.apply_exif) | (SHARDS if query.shards else NAMES))
    return answer(await while_wanted(request, buckets.summary(selection, params, query.batch_size, query.shards)))


@router.get(
    "/v1/assignments",
    **lines_of(
        '{"dir":"/data/portraits","name":["a.jpg"],"width":[1920],"height":[1080],"orientation":[1],'
        '"bucket_width":[1360],"bucket_height":[768],"resized_width":[1365],"resized_height":[768],'
        '"crop_left":[2],"crop_top":[0]}\n{"end":true,"images":1,"policy":"musubi","step":16}\n'
    ),
)
async def assignments(request: Request, query: Annotated[FilteredQuery, Query()]) -> Response:
    """As /v1/images, with each image's bucket, resized size and crop."""
    core, params = Core.of(request), query.resolved()
    selection = await core.selection(query, for_sizes(params.apply_exif or query.is_exact))
    bucketing = await while_wanted(request, buckets.bucketing_for(replace(selection), params))
    return JsonLines(images.stream(selection, bucketing))


@router.post("/v1/assign", response_model=buckets.Assignments)
async def assign(request: Request, body: AssignRequest, query: Annotated[PolicyQuery, Query()]) -> Response:
    """Buckets for sizes of your own. Needs no dataset."""
    return answer(await while_wanted(request, buckets.assign(query, body.sizes)))


@router.get(
    "/v1/batches",
    **lines_of(
        '{"bucket":[1360,768],"paths":["/data/portraits/b.jpg","/data/portraits/a.jpg"]}\n'
        '{"end":true,"batches":1,"fingerprint":"5f1c0e6d2b7a9c3e4d8f0a1b","dropped":0,"repeated":0}\n'
    ),
)
async def plan(request: Request, query: Annotated[BatchesQuery, Query()]) -> Response:
    """One rank's batches for one epoch."""
    core, params = Core.of(request), query.resolved()
    selection = await core.selection(query, for_sizes(params.apply_exif) | HEADERS)
    return JsonLines(await while_wanted(request, batches.prepare(selection, params, query)))
