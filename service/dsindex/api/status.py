"""Routes for operators."""

from dataclasses import asdict
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from dsindex.errors import Unavailable
from dsindex.indexer.need import EVERYTHING
from dsindex.model import Sync
from dsindex.queries.answers import Answer
from dsindex.status import Status

from . import metrics
from .common import Core, DirQuery, answer, new_router

router = new_router("daemon")


class Synced(Answer):
    folders: int = Field(examples=[12])
    images: int = Field(examples=[48210])


class Forgotten(BaseModel):
    forgotten: int = Field(description="How many images were dropped.", examples=[48210])


class SyncNowQuery(DirQuery):
    sync: Sync | None = "exact"


@router.get("/v1/status", response_model=Status)
async def status(request: Request) -> Response:
    """The state of each root. Answered from memory, whatever the drives do."""
    return answer(asdict(Core.of(request).indexer.status()))


@router.post("/v1/sync", response_model=Synced)
async def sync(request: Request, query: Annotated[SyncNowQuery, Query()]) -> Response:
    """Bring `dir` up to date."""
    scope = await Core.of(request).scope(query, EVERYTHING)
    return answer(
        Synced(folders=len(scope.folders), images=sum(each.images for each in scope.folders), **scope.caveats)
    )


@router.post("/v1/forget", response_model=Forgotten)
async def forget(request: Request, dir: str) -> Response:
    """Drop the rows of a drive that is offline, or of a root that is no longer served."""
    return answer(Forgotten(forgotten=await Core.of(request).indexer.forget(dir)))


@router.get("/healthz")
async def healthz() -> Response:
    """The process is alive."""
    return answer({"ok": True})


@router.get("/readyz")
async def readyz(request: Request) -> Response:
    """Every root has been indexed once since the start, or is offline and answers from the store."""
    if not Core.of(request).indexer.has_been_ready:
        raise Unavailable("not_ready", "Still indexing. /v1/status shows the progress.")
    return answer({"ok": True})


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def prometheus(request: Request) -> Response:
    """For Prometheus."""
    return Response(metrics.render(Core.of(request).indexer.status()), media_type=metrics.CONTENT_TYPE)
