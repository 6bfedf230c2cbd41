"""Routes for sizes, images, videos and a folder's facts."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from dsindex.errors import Invalid, Unavailable
from dsindex.formats.video import is_video
from dsindex.indexer.need import CAPTIONS, NAMES, VIDEOS, Need, for_sizes, of_kinds
from dsindex.model import Lack
from dsindex.queries import captions, facts, images, videos
from dsindex.queries.answers import example

from .common import (
    MAX_ITEMS,
    Core,
    DirQuery,
    ExifQuery,
    JsonLines,
    ListingQuery,
    SyncQuery,
    answer,
    lines_of,
    new_router,
)

router = new_router("images")


class SizesQuery(SyncQuery, ExifQuery):
    pass


class ImageQuery(SizesQuery):
    path: str = Field(examples=["/data/portraits/a.jpg"])


class CaptionsQuery(ListingQuery):
    videos: bool = Field(False, description="List videos instead of images.")
    extension: str | None = Field(None, max_length=32, description="By default `txt`, or else `caption`.")


class FactsQuery(DirQuery):
    kinds: str = Field(
        ",".join(facts.KINDS),
        pattern=r"^(none|({0})(,({0}))*)$".format("|".join(facts.KINDS)),
        description="Whose facts to check and send; `none` for names alone.",
    )
    details: bool = Field(False, description="List only the files of `kinds`, and add their `stat` and `opens`.")
    last_known: bool = Field(False, description="Answer even while the drive is away.")


class SizesRequest(BaseModel):
    model_config = example(paths=["/data/portraits/a.jpg", "/data/portraits/gone.jpg"])
    paths: list[str] = Field(max_length=MAX_ITEMS, fail_fast=True)


@router.post("/v1/sizes", response_model=images.Sizes)
async def sizes(request: Request, body: SizesRequest, query: Annotated[SizesQuery, Query()]) -> Response:
    """The size of each path, in order. One that is no indexed image or video is null, with a reason in `misses`."""
    core = Core.of(request)
    need = for_sizes(query.apply_exif) | (VIDEOS if any(map(is_video, body.paths)) else NAMES)
    holders = await core.holders(query, body.paths, need)
    return answer(await images.sizes(core.db, body.paths, holders, query.apply_exif))


@router.get("/v1/image", response_model=images.ImageRecord)
async def image(request: Request, query: Annotated[ImageQuery, Query()]) -> Response:
    """One image, with its captions and caches."""
    core = Core.of(request)
    holders = await core.holders(query, [query.path], for_sizes(query.apply_exif or query.is_exact))
    return answer(await images.record(core.db, query.path, holders, query.apply_exif))


@router.get(
    "/v1/images",
    **lines_of(
        '{"dir":"/data/portraits","name":["a.jpg"],"width":[1920],"height":[1080],"orientation":[1]}\n'
        '{"end":true,"images":1,"unverified":0,"offline":false,"unreadable_folders":0,"changed":false}\n'
    ),
)
async def all_images(request: Request, query: Annotated[ListingQuery, Query()]) -> Response:
    """Every readable image, as JSON lines that each hold a page of one folder in columns."""
    need = for_sizes(query.resolved().apply_exif or query.is_exact)
    return JsonLines(images.stream(await Core.of(request).selection(query, need)))


@router.get(
    "/v1/captions",
    **lines_of(
        '{"dir":"/data/portraits","name":["a.jpg","b.jpg"],"caption":["a cat",""]}\n'
        '{"end":true,"images":2,"uncaptioned":1,"offline":false,"unreadable_folders":0,"changed":false}\n'
    ),
)
async def all_captions(request: Request, query: Annotated[CaptionsQuery, Query()]) -> Response:
    """As /v1/images, with each one's caption. That is empty where there is none, and null if it can't be read."""
    core, need = Core.of(request), VIDEOS if query.videos else for_sizes(query.resolved().apply_exif)
    selection = await core.selection(query, need | CAPTIONS)
    read = {ending for root in core.indexer.status().roots for ending in root.extensions["caption"]}
    if query.extension and query.extension.removeprefix(".") not in read:
        raise Invalid(f"extension: the daemon doesn't read {query.extension!r} files. Add it to `caption_extensions`.")
    return JsonLines(captions.stream(selection, query.extension, query.videos))


@router.get(
    "/v1/videos",
    **lines_of(
        '{"dir":"/data/walks","name":["a.mp4"],"width":[1280],"height":[720],"frames":[81],"fps":[16.0],"rotation":[0]}\n'
        '{"end":true,"videos":1,"skipped_videos":0,"offline":false,"unreadable_folders":0,"changed":false}\n'
    ),
)
async def all_videos(request: Request, query: Annotated[ListingQuery, Query()]) -> Response:
    """Every readable video, as JSON lines that each hold a page of one folder in columns."""
    return JsonLines(videos.stream(await Core.of(request).selection(query, VIDEOS)))


@router.get(
    "/v1/facts",
    **lines_of(
        '{"dir":"/data/portraits","entries":[{"name":"a.txt","type":"file","caption":"a cat"}],"key_sets":{}}\n'
        '{"end":true,"names":1,"unverified":0,"offline":false,"unreadable_folders":0,"changed":false}\n'
    ),
)
async def folder_facts(request: Request, query: Annotated[FactsQuery, Query()]) -> Response:
    """Every name in one folder, with what a trainer would open it for. Refused while the folder can't be read."""
    core = Core.of(request)
    kinds = frozenset(facts.KINDS[name] for name in query.kinds.split(",") if name != "none")
    need = Need(kinds, details=query.details, wants=Lack.DETAILS if query.details and kinds else Lack.NOTHING)
    scope = await core.scope(query, need, recursive=False)
    if scope.offline and not query.last_known:
        raise Unavailable("offline", f"{query.dir} is offline. `dsindex status` says why.")
    return JsonLines(facts.stream(core.db, scope, kinds, query.dir, query.details))


class RowsQuery(DirQuery):
    kinds: str = Field(pattern=r"^[0-9](,[0-9])*$")
    whole: bool = False  # Wait for each image's end.


@router.get("/v1/rows", include_in_schema=False)
async def folder_rows(request: Request, query: Annotated[RowsQuery, Query()]) -> Response:
    """For dsindex's own commands. It may change with any release."""
    core, kinds = Core.of(request), frozenset(map(int, query.kinds.split(",")))
    need = of_kinds(kinds) | Need(wants=Lack.TRAITS | Lack.END if query.whole else Lack.NOTHING)
    scope = await core.scope(query, need, recursive=False)
    return JsonLines(facts.rows(core.db, scope, kinds, query.dir))
