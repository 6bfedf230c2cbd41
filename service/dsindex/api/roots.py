"""Routes that add and remove roots."""

from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel, Field

from dsindex.queries.answers import example

from .common import Core, Error, answer, new_router

router = new_router("daemon")
_FORBIDDEN: dict[int | str, dict[str, Any]] = {403: {"model": Error}}


class NewRoot(BaseModel):
    model_config = example(path="/data/portraits")
    path: str


class AddedRoot(BaseModel):
    root: str = Field(description="The root that serves the folder.", examples=["/data"])
    added: bool = Field(description="False if it was served already.")


class RemovedRoot(BaseModel):
    root: str = Field(examples=["/data"])


@router.post("/v1/roots", response_model=AddedRoot, responses=_FORBIDDEN)
async def add_root(request: Request, body: NewRoot) -> Response:
    """Serve a folder, from now on and after a restart."""
    root, is_new = await Core.of(request).roots.add(body.path)
    return answer(AddedRoot(root=root, added=is_new))


@router.delete("/v1/roots", response_model=RemovedRoot, responses=_FORBIDDEN)
async def remove_root(request: Request, path: str) -> Response:
    """Stop serving a root. Its rows are kept."""
    return answer(RemovedRoot(root=await Core.of(request).roots.remove(path)))
