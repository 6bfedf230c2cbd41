"""Routes for tags, duplicates and changes."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from dsindex.indexer.need import CAPTIONS, EVERYTHING, HEADERS, VIDEOS, Need, for_sizes
from dsindex.queries import changes, duplicates, tags
from dsindex.store.changes import Cursor

from .common import Core, DirQuery, JsonLines, ListingQuery, answer, lines_of, new_router, while_wanted

router = new_router("images")


class TagsQuery(ListingQuery):
    videos: bool = Field(False, description="Count videos instead of images.")
    limit: int = Field(100_000, ge=0, le=200_000, description="The most to list. `distinct` counts all.")


class ChangesQuery(DirQuery):
    since: str | None = Field(None, max_length=256, description="The `cursor` of an earlier answer.")


@router.get("/v1/tags", response_model=tags.Tags)
async def count_tags(request: Request, query: Annotated[TagsQuery, Query()]) -> Response:
    """How many images have each tag, commonest first."""
    need = VIDEOS if query.videos else for_sizes(query.resolved().apply_exif)
    selection = await Core.of(request).selection(query, need | CAPTIONS)
    return answer(await while_wanted(request, tags.answer(selection, query.limit, query.videos)))


@router.get(
    "/v1/duplicate-candidates",
    **lines_of(
        '{"dir":"/data/portraits","files":[{"name":"a.jpg","bytes":48210,"size":[1920,1080],"checksum":"5f1c0e6d"}]}\n'
        '{"end":true,"skipped_videos":0,"offline":false,"unreadable_folders":0,"changed":false}\n'
    ),
)
async def duplicate_candidates(request: Request, query: Annotated[DirQuery, Query()]) -> Response:
    """The images and videos whose length and size match another's. `checksum` is of a part of an image."""
    core = Core.of(request)
    scope = await core.scope(query, replace(VIDEOS, kinds=VIDEOS.kinds | HEADERS.kinds))
    return JsonLines(duplicates.stream(core.db, scope))


@router.get(
    "/v1/changes",
    **lines_of(
        '{"path":"/data/portraits/a.jpg","exists":true}\n{"end":true,"cursor":"5f1c0e6d2b7a9c3e-42","fresh":false}\n'
    ),
)
async def changed_files(request: Request, query: Annotated[ChangesQuery, Query()]) -> Response:
    """The files added, changed or removed since a cursor. With none, or a foreign or expired one, all files."""
    core, need, since = Core.of(request), Need(EVERYTHING.kinds), Cursor.parse(query.since or "")
    # Then the time doesn't grow with the number of folders.
    is_quick = query.sync == "none" and core.indexer.is_at_rest(query.dir)
    scope = await core.scope(query, need, recursive=query.recursive and not is_quick)
    now = await core.feed.cursor()
    if since and await core.feed.is_good(since):
        return JsonLines(changes.between(core.feed, scope, query.recursive, since, now))
    scope = await core.scope(query.model_copy(update={"sync": "none"}), need)
    return JsonLines(changes.everything(core.feed, scope, now))
