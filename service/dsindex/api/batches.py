"""The route for batch plans."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from dsindex.buckets import build
from dsindex.indexer.goal import HEADERS
from dsindex.model import Invalid
from dsindex.queries import batches

from .common import Core, DirQuery, JsonLines, PolicyQuery, lines_of, new_router

router = new_router("buckets")


class BatchesQuery(DirQuery, PolicyQuery):
    batch_size: int = Field(1, ge=1, le=65536)
    seed: int = Field(0, ge=0, lt=2**64)
    epoch: int = Field(0, ge=0, lt=2**32)
    rank: int = Field(0, ge=0, lt=2**20)
    world_size: int = Field(1, ge=1, le=2**20)
    drop_last: bool = Field(False, description="Drop short batches, and those that not every rank would get.")
    fingerprint: str | None = Field(None, max_length=64, description="From an earlier answer: 409 if the data differs.")
    limit: int | None = Field(None, ge=0, description="Send only the first batches; 0 for the last line alone.")


@router.get(
    "/v1/batches",
    **lines_of(
        '{"bucket":[1360,768],"paths":["/data/portraits/b.jpg","/data/portraits/a.jpg"]}\n'
        '{"end":true,"batches":1,"fingerprint":"5f1c0e6d2b7a9c3e4d8f0a1b","dropped":0,"repeated":0}\n'
    ),
)
async def plan(request: Request, query: Annotated[BatchesQuery, Query()]) -> Response:
    """One rank's batches for one epoch."""
    if query.rank >= query.world_size:
        raise Invalid(f"rank {query.rank} is not below world_size {query.world_size}. Ranks count from 0.")
    core = Core.of(request)
    build(query.params)
    scope = await core.scope(query, HEADERS)
    wanted = batches.Plan(query.batch_size, query.seed, query.epoch, query.rank, query.world_size, query.drop_last)
    return JsonLines(
        await batches.prepare(core.db, scope, query.params, query.turn, wanted, query.fingerprint, query.limit)
    )
