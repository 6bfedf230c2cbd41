"""The route for the dataset check."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from dsindex.check.indexed import question
from dsindex.indexer.indexer import Want
from dsindex.indexer.need import EVERYTHING

from .common import Core, DirQuery, PolicyQuery, answer, new_router, while_wanted

router = new_router("problems")


class ProblemsQuery(DirQuery, PolicyQuery, question.ProblemsQuestion):
    cache_dir: str | None = Field(None, description="The folder of these images' caches, if not beside them.")


@router.get("/v1/problems", response_model=question.Problems)
async def find_problems(request: Request, query: Annotated[ProblemsQuery, Query()]) -> Response:
    """What would stop or spoil a run: the counts of all problems, and one page of them."""
    core, caches = Core.of(request), [Want(query.cache_dir, EVERYTHING)] if query.cache_dir else []
    query.checked()  # bad parameters are refused now, not after the wait
    need = question.need_for(query.kind)
    scopes = await core.indexer.scopes([Want(query.dir, need, query.recursive), *caches], query.wait_options)
    found = await while_wanted(request, question.problems(core.counts, query, *scopes))
    return answer({**dict(found), "problems": [problem.as_json() for problem in found.problems]})
