"""Routes for shards."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from dsindex.indexer.need import SHARDS
from dsindex.queries import shards

from .common import Core, DirQuery, answer, new_router

router = new_router("shards")


class SamplesQuery(DirQuery):
    name: str | None = Field(None, description="The set. Needed where `dir` holds several.")
    start: int = Field(0, ge=0, le=2**62)
    limit: int = Field(1000, ge=0, le=100_000)


@router.get("/v1/shards", response_model=shards.ShardSets)
async def shard_sets(request: Request, query: Annotated[DirQuery, Query()]) -> Response:
    """The sets of shards, with the state of each shard."""
    core = Core.of(request)
    return answer(await shards.summary(core.db, await core.scope(query, SHARDS)))


@router.get("/v1/samples", response_model=shards.SamplePage)
async def samples(request: Request, query: Annotated[SamplesQuery, Query()]) -> Response:
    """Where each sample of one set in `dir` itself lies, and the size of its image."""
    core = Core.of(request)
    scope = await core.scope(query, SHARDS, recursive=False)
    return answer(await shards.samples(core.db, scope, query.name, query.start, query.limit))
