"""Routes for the dataset check."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from dsindex.buckets import build
from dsindex.indexer.goal import EVERYTHING
from dsindex.indexer.indexer import Want
from dsindex.model import Folder, Scope
from dsindex.queries import buckets, problems
from dsindex.queries.cache_faults import Run, trainer_of
from dsindex.queries.surveys import Options, Surveys

from . import schemas
from .common import Core, DirQuery, PolicyQuery, answer, new_router

router = new_router("problems")


class ProblemsQuery(DirQuery, PolicyQuery):
    cache_dir: str | None = Field(None, description="The folder of these images' caches, if not beside them.")
    model: str | None = Field(
        None, max_length=32, examples=["flux"], description="Report images that lack this model's caches."
    )
    caption_extension: str | None = Field(
        None, max_length=32, examples=[".txt"], description="Count only these files as captions."
    )
    kind: str | None = Field(None, max_length=64, description="List this kind alone. All are counted.")
    limit: int = Field(1000, ge=0, le=10_000, description="The most to list. Only `next` tells if there are more.")
    cursor: str | None = Field(None, description="The `next` of the page before.")


class Problem(BaseModel):
    model_config = schemas.example(
        path="/data/portraits/a.txt",
        kind="caption_encoding",
        severity="error",
        message="It is not UTF-8: there is a bad byte at offset 3.",
        remedy="Save it as UTF-8.",
    )
    path: str
    kind: str
    severity: Literal["error", "warning"]
    message: str
    remedy: str


class Problems(schemas.Caveats):
    counts: dict[str, int] = Field(examples=[{"caption_encoding": 1}])
    errors: int
    warnings: int
    problems: list[Problem]
    next: str | None


@router.get("/v1/problems", response_model=Problems)
async def find_problems(request: Request, query: Annotated[ProblemsQuery, Query()]) -> Response:
    """What would stop or spoil a run: the counts of all problems, and one page of them."""
    core, params, model = Core.of(request), query.params, query.model or query.architecture
    trainer = query.policy if "policy" in request.query_params else None
    if query.model and not trainer:
        trainer = trainer_of(query.model)
        params = replace(params, policy=trainer)
    if model and trainer_of(model) == "musubi" and params.policy == "musubi":
        params = replace(params, architecture=params.architecture or model)
    build(params)  # bad parameters are refused now, not after the wait
    problems.parse_cursor(query.cursor)

    scope, cache_folder = await _scopes(core, query)
    policy = await buckets.policy_for(core.db, scope, params, query.turn)
    options = Options(
        query.caption_extension and "." + query.caption_extension.removeprefix("."),
        Run(model, policy.params, tuple(policy.buckets), policy) if model else None,
    )
    report = problems.Report(core.db, trainer)
    await report.add_scope(scope, options, cache_folder)
    await report.add_unassigned(scope, policy, query.turn)
    await (await Surveys.of(core.db)).save(core.db)
    listed, cursor = await report.page(query.limit, query.cursor, query.kind) if query.limit else ([], None)
    counts = report.counts()
    errors = sum(n for (_, severity), n in counts.items() if severity == "error")
    return answer(
        {
            "counts": problems.by_kind(counts.items()),
            "errors": errors,
            "warnings": counts.total() - errors,
            "problems": [problem._asdict() for problem in listed],
            "next": cursor,
            **scope.caveats,
        }
    )


async def _scopes(core: Core, query: ProblemsQuery) -> tuple[Scope, Folder | None]:
    wants = [Want(query.dir, EVERYTHING, query.recursive)] + (
        [Want(query.cache_dir, EVERYTHING)] if query.cache_dir else []
    )
    scope, *caches = await core.indexer.scopes(wants, query.patience)
    return replace(scope, offline=any(each.offline for each in (scope, *caches))), caches[0].folders[
        0
    ] if caches else None
