"""What the routes share: the daemon's parts, common parameters, and ways to answer."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, model_validator

from dsindex.buckets import Params
from dsindex.catalogue import why_unknown
from dsindex.check.indexed import question
from dsindex.check.indexed.counts import ProblemCounts
from dsindex.check.indexed.flagging import Searches
from dsindex.errors import Invalid, Unavailable, WouldMislead
from dsindex.filters import Filters, Needs
from dsindex.indexer.indexer import Indexer, Want
from dsindex.indexer.need import CAPTIONS, Need
from dsindex.indexer.passes import WaitOptions
from dsindex.indexer.served import ServedRoots
from dsindex.model import Exif, Folder, Holders, Scope, Sync
from dsindex.queries.answers import dumps, example
from dsindex.queries.buckets import with_buckets
from dsindex.queries.images import by_folder
from dsindex.queries.selection import Selection
from dsindex.queries.working_ahead import WorkAhead
from dsindex.store.changes import Feed
from dsindex.store.database import Database
from dsindex.trainers import registry
from dsindex.wording import counted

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
    work_ahead: WorkAhead
    searches: Searches = field(default_factory=Searches)

    @staticmethod
    def of(request: Request) -> "Core":
        core: Core = request.app.state.core
        core.db.require_open()
        return core

    async def scope(self, query: "DirQuery", need: Need, *, recursive: bool | None = None) -> Scope:
        """`recursive` overrules the query."""
        want = Want(query.dir, need, query.recursive if recursive is None else recursive)
        (scope,) = await self.indexer.scopes([want], query.wait_options)
        query.refuse_any(folder for folder in scope.folders if folder.is_incomplete)
        return scope

    async def holders(self, query: "SyncQuery", paths: list[str], need: Need) -> Holders:
        holders = await self.indexer.holders(by_folder(paths), need, query.wait_options)
        query.refuse_any(holders.unreadable)
        return holders

    async def selection(self, query: "FilteredQuery", need: Need) -> Selection:
        params = query.resolved()
        if query.needs_captions:
            need |= CAPTIONS
        if query.problem:
            need |= question.need_for(query.problem)
            run = query.run_for(query.problem)
        selection = Selection(self.db, scope := await self.scope(query, need), query, params.apply_exif)
        if query.problem:
            selection = replace(selection, flagged=await question.flagged(self.counts, run, scope, query.problem))
        return await with_buckets(await selection.under(query.policy), params)


class ErrorDetail(BaseModel):
    code: str
    message: str
    sync_id: str | None = None


class Error(BaseModel):
    model_config = example(error={"code": "not_found", "message": "/etc is outside every root."})
    error: ErrorDetail


class SyncQuery(BaseModel):
    sync: Sync | None = Field(
        None,
        description="`exact`: check every file first. `folders`: check folders. `none`: the index as it is. "
        "Without it, exact, or what was last known while the drive is away.",
    )
    complete: bool = Field(False, description="Refuse if a folder can't be read, instead of counting it.")
    timeout: float = Field(30, ge=0, le=86400, description="Seconds to wait for indexing or a sync.")
    sync_id: str | None = Field(None, description="From a 503: wait for that pass instead of starting one.")

    @property
    def wait_options(self) -> WaitOptions:
        return WaitOptions(self.sync, self.timeout, self.sync_id)

    @property
    def is_exact(self) -> bool:
        return self.sync in (None, "exact")

    def refuse_any(self, unreadable: Iterable[Folder]) -> None:
        """If the caller wants a `complete` answer."""
        if self.complete and (folders := list(unreadable)):
            first, others = folders[0], f" and {counted(len(folders) - 1, 'other folder')}" * (len(folders) > 1)
            cause = first.error or ("too many links lead to it" if first.is_cut else "a file in it gives errors")
            raise WouldMislead(
                "unreadable_folder",
                f"{first.path} ({cause}){others} can't be read, so the answer would be incomplete. "
                "Give read permission, or leave it out with the setting `ignore`.",
            )


class DirQuery(SyncQuery):
    dir: str = Field(description="An absolute path, as the daemon sees it.", examples=["/data/portraits"])
    recursive: bool = True


class ExifQuery(BaseModel):
    exif: Exif = Field("ignore", description="`apply` swaps the sides where the orientation says so.")

    @property
    def apply_exif(self) -> bool:
        return self.exif == "apply"


class PolicyQuery(Params):
    policy: Literal[tuple(registry.POLICIES)] | None = None  # type: ignore[valid-type]

    def resolved(self) -> Params:
        """With the policy's defaults. Call it first, so that a bad policy is refused before any wait."""
        return self._resolved

    @cached_property
    def _resolved(self) -> Params:
        return registry.build(self).params


class FilteredQuery(DirQuery, Filters, PolicyQuery):
    def run_for(self, kind: str) -> question.RunQuestion:
        """Raises Invalid unless this kind of problem can be looked for."""
        run = question.RunQuestion.model_validate(self.model_dump(exclude_unset=True, exclude_none=True))
        run.checked()
        if why := why_unknown(kind):
            raise Invalid(why)
        if kind in run.guessed:
            raise Invalid(f"problem: {kind} depends on the run's resolution. Give `resolution` too.")
        return run


class ListingQuery(FilteredQuery, question.RunQuestion):
    """For an answer that has no buckets. The settings of a run then serve only the filters."""

    @model_validator(mode="after")
    def _has_no_idle_setting(self) -> Self:
        used = {"policy", "exif", *(Params.model_fields if Needs.BUCKETS in self.needs else ())}
        idle = (self.model_fields_set & question.RunQuestion.model_fields.keys()) - used
        if idle and Needs.PROBLEMS not in self.needs:
            raise Invalid(f"{min(idle)}: here it serves only the filters of crops and problems. Leave it out.")
        return self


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
