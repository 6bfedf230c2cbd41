"""What the routes share: the daemon's parts, common parameters, and ways to answer."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from dsindex import trainers
from dsindex.buckets import Params
from dsindex.check.problem_counts import ProblemCounts
from dsindex.errors import Unavailable
from dsindex.filters import Filters
from dsindex.indexer.goal import Goal
from dsindex.indexer.indexer import Indexer, Want
from dsindex.indexer.passes import Patience
from dsindex.indexer.served import ServedRoots
from dsindex.model import Exif, Kind, Scope, Sync
from dsindex.queries.answers import dumps, example
from dsindex.queries.selection import Selection
from dsindex.store.changes import Feed
from dsindex.store.database import Database

from .route import Route

MAX_ITEMS = 200_000  # in a request's body
_T = TypeVar("_T")


@dataclass(frozen=True)
class Core:
    """Replaced as a whole when a damaged index is rebuilt."""

    db: Database
    indexer: Indexer
    counts: ProblemCounts
    roots: ServedRoots
    feed: Feed

    @staticmethod
    def of(request: Request) -> "Core":
        core: Core = request.app.state.core
        core.db.require_open()
        return core

    async def scope(self, query: "DirQuery", need: Goal, *, recursive: bool | None = None) -> Scope:
        """`recursive` overrules the query."""
        want = Want(query.dir, need, query.recursive if recursive is None else recursive)
        return (await self.indexer.scopes([want], query.patience))[0]

    async def selection(self, query: "FilteredQuery", need: Goal, *, turn: bool = False) -> Selection:
        if query.needs_captions:
            need = replace(need, kinds=need.kinds | {Kind.CAPTION})
        return Selection(self.db, await self.scope(query, need), query, turn)


class ErrorDetail(BaseModel):
    code: str
    message: str
    sync_id: str | None = None


class Error(BaseModel):
    model_config = example(error={"code": "not_found", "message": "/etc is outside every root."})
    error: ErrorDetail


class SyncQuery(BaseModel):
    sync: Sync = Field("none", description="`none`: from the index. `folders`: check folders. `exact`: every file.")
    timeout: float = Field(30, ge=0, le=86400, description="Seconds to wait for indexing or a sync.")
    sync_id: str | None = Field(None, description="From a 503: wait for that pass instead of starting one.")

    @property
    def patience(self) -> Patience:
        return Patience(self.sync, self.timeout, self.sync_id)


class DirQuery(SyncQuery):
    dir: str = Field(description="An absolute path, as the daemon sees it.", examples=["/data/portraits"])
    recursive: bool = True


class FilteredQuery(DirQuery, Filters):
    pass


class ExifQuery(BaseModel):
    exif: Exif = Field("ignore", description="`apply` swaps the sides where the orientation says so.")

    @property
    def turn(self) -> bool:
        return self.exif == "apply"


class PolicyQuery(Params):
    policy: Literal[tuple(trainers.POLICIES)] | None = None  # type: ignore[valid-type]

    def resolved(self) -> Params:
        """With the policy's defaults. Call it first, so that a bad policy is refused before any wait."""
        return trainers.build(self).params


def new_router(tag: str) -> APIRouter:
    errors: dict[int | str, dict[str, Any]] = {code: {"model": Error} for code in (400, 401, 404, 409, 413, 422, 503)}
    return APIRouter(route_class=Route, tags=[tag], responses=errors)


async def while_wanted(request: Request, work: Coroutine[Any, Any, _T]) -> _T:
    """Await `work`, and cancel it if the client leaves. Call once the request's body has been read, if it is to be."""

    async def leaving() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, left = asyncio.create_task(work), asyncio.create_task(leaving())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise Unavailable("not_ready", "The client has left.")
        return working.result()
    finally:
        working.cancel()
        left.cancel()


def answer(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Ready bytes: FastAPI's own encoding of a big answer would hold up the event loop."""
    value = value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else value
    return Response(dumps(value), status, headers, "application/json")


class JsonLines(StreamingResponse):
    media_type = "application/x-ndjson"

    def __init__(self, lines: AsyncIterator[bytes], status_code: int = 200) -> None:
        super().__init__(lines, status_code)


def lines_of(example: str) -> dict[str, Any]:
    """Decorator arguments for a route that returns JsonLines."""
    responses = {200: {"content": {JsonLines.media_type: {"example": example}}}}
    # With JsonLines as the class, FastAPI would describe the errors as JSON lines too.
    return {"response_class": StreamingResponse, "responses": responses}
