"""The dashboard: one page that shows what is known now, while indexing or offline too.

Templates escape everything, and the page's policy lets it load nothing but the daemon's own files.
"""

import hashlib
import os
import re
from functools import cache
from importlib.resources import files as resources
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from fastapi import Request, Response

from dsindex.buckets import Params
from dsindex.errors import Refusal, Unknown
from dsindex.filters import Filters
from dsindex.indexer.need import NAMES
from dsindex.indexer.passes import WaitOptions
from dsindex.model import Exif
from dsindex.queries.gallery import stamp_of
from dsindex.store import files
from dsindex.trainers import registry
from dsindex.wording import counted, duration

from ..common import Core, new_router, while_wanted
from . import contents
from .view import CHOICES, LABELS, PageView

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
    core, view = Core.of(request), PageView(request.query_params.multi_items())
    shown, code = _about_roots(core, view), 422 if view.faults else 200
    try:
        dataset = await while_wanted(request, contents.gather(core, view, shown["status"]))
    except Refusal as error:
        return _render("page.html", 404 if isinstance(error, Unknown) else 503, **shown, refusal=str(error))
    return _render("page.html", code, **shown, **vars(dataset))


@router.get("/dashboard/roots")
async def roots(request: Request) -> Response:
    """The part of the page that is refreshed every second. Answered from memory."""
    return _render("roots.html", **_about_roots(Core.of(request), PageView(request.query_params.multi_items())))


def _about_roots(core: Core, view: PageView) -> dict[str, Any]:
    """`seen` changes whenever the rest of the page may have."""
    core.indexer.wake_all()  # Someone is looking.
    status = core.indexer.status()
    states = [(root.path, root.state, root.offline_folders, root.unreadable, root.folders) for root in status.roots]
    seen = hashlib.blake2b(ascii((core.indexer.revision, states, status.warnings)).encode(), digest_size=8)
    return {"view": view, "status": status, "seen": seen.hexdigest()}


@router.get("/dashboard/thumbnail")
async def thumbnail(request: Request, path: str, exif: Exif = "ignore", stamp: str = "") -> Response:
    """With the file's current `stamp` in its address, the browser may keep it for good."""
    core, (parent, name) = Core.of(request), os.path.split(path)
    holders = await core.indexer.holders({parent: [name]}, NAMES, WaitOptions("none"))
    folder = holders.folders.get(parent)
    file = (await files.named(core.db, folder.id, [name])).get(name) if folder else None
    if not (folder and file and file.pixel_size):
        raise Unknown(f"{path} is not an indexed image or video.")
    preview = await core.indexer.preview(os.path.join(folder.path, name), stamp_of(file), exif == "apply")
    headers = _HEADERS | ({"Cache-Control": "private, max-age=604800, immutable"} if stamp == stamp_of(file) else {})
    if isinstance(preview, str):
        return Response(_templates().get_template("reason.svg").render(reason=preview), 200, headers, "image/svg+xml")
    return Response(preview, 200, headers, "image/jpeg")


@router.get("/dashboard/style.css")
async def style() -> Response:
    return _static("style.css", "text/css")


@router.get("/dashboard/live.js")
async def script() -> Response:
    return _static("live.js", "text/javascript")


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
        "duration": duration,
        "name": os.path.basename,
        "folder": lambda path: os.path.join(os.path.dirname(path), ""),
        "percent": "{:.1%}".format,
        "query": lambda values: urlencode(values, errors="surrogateescape"),
    }
    environment.globals |= {
        "policies": registry.POLICIES, "labels": LABELS, "choices": CHOICES, "counted": counted,
        "parameters": Params.model_fields, "filters": Filters.model_fields,
    }  # fmt: skip
    return environment
