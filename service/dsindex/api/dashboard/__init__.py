"""The dashboard: one page that shows what is known now, while indexing or offline too.

Templates escape everything, and the page's policy lets it load nothing but the daemon's own files.
"""

import asyncio
import os
import re
from functools import cache, partial
from importlib.resources import files as resources
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from fastapi import Request, Response
from pydantic import ValidationError

from dsindex import trainers
from dsindex.buckets import BucketPolicy, Params
from dsindex.check import report
from dsindex.indexer.goal import NAMES
from dsindex.indexer.passes import Patience
from dsindex.model import Exif, Invalid, Refusal, Status, Unknown
from dsindex.queries import buckets, overview, videos
from dsindex.queries.heavy import PLACING
from dsindex.store import files

from ..common import Core, PolicyQuery, new_router, while_wanted
from . import charts

if TYPE_CHECKING:
    from jinja2 import Environment

router = new_router("dashboard")
router.include_in_schema = False
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'self'; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


@router.get("/")
async def page(request: Request) -> Response:
    core, policy = (
        Core.of(request),
        trainers.POLICIES.get(request.query_params.get("policy", ""), trainers.DEFAULT.policy),
    )
    form, status = _for_policy(dict(request.query_params), policy), core.indexer.status()
    controls = {name: field for name, field in Params.model_fields.items() if field.title and name in policy.takes}
    shown = {"form": form, "policies": trainers.POLICIES, "controls": controls, "status": status}
    first_video = int(start) if re.fullmatch("[0-9]{1,9}", start := request.query_params.get("videos", "")) else 0
    try:
        return _render("page.html", **shown, **await while_wanted(request, _dataset(core, form, status, first_video)))
    except Refusal as error:
        code = 404 if isinstance(error, Unknown) else 422 if isinstance(error, Invalid) else 503
        return _render("page.html", code, **shown, refusal=str(error))


@router.get("/dashboard/roots")
async def roots(request: Request) -> Response:
    """The part of the page that is refreshed every second. Answered from memory."""
    return _render("roots.html", status=Core.of(request).indexer.status())


@router.get("/dashboard/thumbnail")
async def thumbnail(request: Request, path: str, exif: Exif = "ignore") -> Response:
    core, (parent, name) = Core.of(request), os.path.split(path)
    holders = await core.indexer.holders({parent: [name]}, NAMES, Patience())
    folder = holders.folders.get(parent)
    file = (await files.named(core.db, folder.id, [name])).get(name) if folder else None
    if not (folder and file and file.pixel_size):
        raise Unknown(f"{path} is not an indexed image or video.")
    preview = await core.indexer.thumbnail(folder, name, turn=exif == "apply")
    return Response(preview, 200, _HEADERS | {"Cache-Control": "private, max-age=30"}, "image/jpeg")


@router.get("/dashboard/style.css")
async def style() -> Response:
    return _static("style.css", "text/css")


@router.get("/dashboard/live.js")
async def script() -> Response:
    return _static("live.js", "text/javascript")


async def _dataset(core: Core, form: dict[str, str], status: Status, first_video: int) -> dict[str, Any]:
    try:
        params = PolicyQuery.model_validate(form).resolved()
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(f"{first['loc'][0]}: {first['msg']}.") from None
    scope = overview.narrowed(core.indexer.everything(), form.get("dir", "").strip())
    found = await buckets.histogram(core.db, scope, params.turn)
    bucketing = await buckets.fitted(params, found)
    summary = await PLACING.run(partial(buckets.summarise, bucketing, found, scope.caveats))
    worst, problems = await asyncio.gather(
        overview.worst_cropped(core.db, scope, bucketing, found), report.digest(core.counts, scope, bucketing)
    )
    clips = await videos.overview(core.db, scope, first_video)
    away = tuple(os.path.join(path, "") for root in status.roots for path in root.offline_folders)
    return {
        "summary": summary,
        "bucket_chart": charts.of_buckets(summary.buckets),
        "ratio_chart": charts.of_ratios(found, bucketing.buckets),
        "worst": worst,
        "videos": clips,
        "first_video": first_video,
        "videos_at_once": videos.SHOWN_AT_ONCE,
        "length_chart": charts.of_lengths(clips.lengths),
        "problems": problems,
        "away": away,
        "offline": any(os.path.join(folder.path, "").startswith(away) for folder in scope.folders),
    }


def _for_policy(form: dict[str, str], policy: BucketPolicy) -> dict[str, str]:
    """Without what is left over from another policy, and with an example where the policy has been told nothing."""
    kept = {key: value for key, value in form.items() if key == "dir" or policy.accepts(key)}
    return kept if kept.keys() & set(policy.takes) else {**policy.example, **kept}


def _static(name: str, media_type: str) -> Response:
    return Response((resources(__name__) / "static" / name).read_bytes(), 200, _HEADERS, media_type)


def _render(template: str, status_code: int = 200, /, **values: Any) -> Response:
    html = _templates().get_template(template).render(values)
    return Response(_NOT_UTF8.sub("\ufffd", html), status_code, _HEADERS, "text/html")


@cache
def _templates() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": "{:,.0f}".format,
        "name": os.path.basename,
        "percent": "{:.1%}".format,
        "query": lambda values: urlencode(values, errors="surrogateescape"),
    }
    return environment
