"""Routes for class folders."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from dsindex.indexer.indexer import Want
from dsindex.indexer.need import CAPTIONS, SIZES
from dsindex.model import Lack
from dsindex.queries import classes

from .common import Core, DirQuery, JsonLines, answer, lines_of, new_router

router = new_router("classes")
_CLASSES = replace(SIZES, wants=Lack.TRAITS)  # which tell an ignored folder from an ignored file


class ClassesQuery(DirQuery):
    skip_hidden: bool = Field(False, description="Number the classes without hidden folders, unlike ImageFolder.")


@router.get("/v1/classes", response_model=classes.Classes)
async def summary(request: Request, query: Annotated[ClassesQuery, Query()]) -> Response:
    """The sub-folders of `dir`, numbered as torchvision's ImageFolder does."""
    core, neighbours = Core.of(request), [Want(path, CAPTIONS) for path in classes.neighbours(query.dir)]
    scope, *around = await core.indexer.scopes(
        [Want(query.dir, _CLASSES, recursive=True)], query.wait_options, neighbours
    )
    query.refuse_any(folder for folder in scope.folders if folder.is_incomplete)
    return answer(await classes.summary(core.db, scope, [each.folders[0] for each in around], query.skip_hidden))


@router.get(
    "/v1/class-samples",
    **lines_of(
        '{"dir":"/data/train/cat","class_index":[0],"name":["a.jpg"],"width":[500],"height":[375]}\n'
        '{"end":true,"images":1,"unverified":0,"offline":false,"unreadable_folders":0,"changed":false}\n'
    ),
)
async def samples(request: Request, query: Annotated[ClassesQuery, Query()]) -> Response:
    """The images of /v1/classes in ImageFolder's order, as JSON lines in columns."""
    core = Core.of(request)
    scope = await core.scope(query, _CLASSES, recursive=True)
    await classes.ignored_classes(core.db, scope, query.skip_hidden)
    return JsonLines(classes.stream(core.db, scope))
