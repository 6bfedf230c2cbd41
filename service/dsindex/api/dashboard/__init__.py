"""The dashboard's routes: one page that shows what is known now, while indexing or offline too."""

import hashlib
import os
from importlib.resources import files as resources
from typing import Annotated, Any, Literal

from async_lru import alru_cache
from fastapi import Body, Request, Response
from fastapi.responses import StreamingResponse

from dsindex.errors import Invalid, Refusal, Unknown
from dsindex.indexer.drive.thumbnails import LARGE_SIDE, SMALL_SIDE
from dsindex.indexer.indexer import Indexer
from dsindex.indexer.need import NAMES
from dsindex.indexer.passes import WaitOptions
from dsindex.model import Exif
from dsindex.queries import gallery, shards
from dsindex.store import files
from dsindex.store.database import Database

from ..common import MAX_ITEMS, Core, answer, new_router, while_wanted
from . import contents, rendering, saving
from .chosen import chosen
from .rendering import HEADERS
from .view import PageView

router = new_router("dashboard")
router.include_in_schema = False
_AS_A_FILE = HEADERS | {"Content-Disposition": 'attachment; filename="discard.txt"'}
_Ticked = Annotated[list[str], Body(max_length=MAX_ITEMS)]


@router.get("/")
async def page(request: Request) -> Response:
    core, view = Core.of(request), PageView(request.query_params.multi_items())
    shown = await _about_roots(core, view)
    try:
        with core.work_ahead.held():
            dataset = await while_wanted(request, contents.gather(core, view, shown["status"]))
    except Unknown as error:
        view.faults["dir"] = str(error)
        return rendering.page("page.html", 404, **shown)
    except Refusal as error:
        view.notices.append(str(error))
        return rendering.page("page.html", 503, **shown)
    code = 422 if view.faults else 200
    return rendering.page("page.html", code, **shown, **vars(dataset), has_links=bool(dataset.links))


@router.get("/dashboard/roots")
async def roots(request: Request) -> Response:
    """The part of the page that is refreshed every second. Answered from memory."""
    view = PageView(request.query_params.multi_items())
    return rendering.page("roots.html", **await _about_roots(Core.of(request), view))


async def _about_roots(core: Core, view: PageView) -> dict[str, Any]:
    """`seen` changes whenever the rest of the page may have."""
    core.indexer.wake_all()  # Someone is looking.
    status, revision = core.indexer.status(), core.indexer.revision
    states = [(root.path, root.state, root.offline_folders, root.unreadable, root.folders) for root in status.roots]
    seen = hashlib.blake2b(ascii((revision, states, status.warnings)).encode(), digest_size=8)
    for root in (root for root in status.roots if root.shards and root.state == "ready"):
        root.shards = await _count_shards(core.db, core.indexer, root.path, revision)
    return {"view": view, "status": status, "seen": seen.hexdigest()}


@alru_cache(maxsize=64)
async def _count_shards(db: Database, indexer: Indexer, root: str, _revision: float) -> int:
    """Status counts a set's index too."""
    folders = gallery.narrowed(indexer.everything(), root).folders
    return sum([len(found.shards) for folder in folders for found in await shards.sets_of(db, folder)])


@router.get("/dashboard/thumbnail")
async def thumbnail(
    request: Request, path: str, exif: Exif = "ignore", stamp: str = "", large: bool = False
) -> Response:
    """With the file's current `stamp` in its address, the browser may keep it for good."""
    core, (parent, name) = Core.of(request), os.path.split(path)
    holders = await core.indexer.holders({parent: [name]}, NAMES, WaitOptions("none"))
    folder = holders.folders.get(parent)
    file = (await files.named(core.db, folder.id, [name])).get(name) if folder else None
    if not (folder and file and file.pixel_size):
        raise Unknown(f"{path} is not an indexed image or video.")
    render, side = (core.indexer.preview, LARGE_SIDE) if large else (core.indexer.small_preview, SMALL_SIDE)
    preview = await render(os.path.join(folder.path, name), current := gallery.stamp_of(file), exif == "apply", side)
    headers = HEADERS | ({"Cache-Control": "private, max-age=604800, immutable"} if stamp == current else {})
    if isinstance(preview, str):
        return Response(rendering.text("reason.svg", reason=preview), 200, headers, "image/svg+xml")
    return Response(preview, 200, headers, "image/jpeg")


@router.get("/dashboard/list")
async def whole_view(request: Request) -> Response:
    """A filter that was left out would put far more on the list than was meant."""
    view = PageView(request.query_params.multi_items())
    choice = await while_wanted(request, chosen(Core.of(request), view, wait_s=None))
    if faults := [*view.faults.values(), *view.notices]:
        raise Invalid(faults[0])
    return StreamingResponse(saving.of_view(choice.selection), 200, _AS_A_FILE, "text/plain")


@router.post("/dashboard/list")
async def ticked_list(request: Request, body: _Ticked) -> Response:
    return Response(saving.lines(await saving.still_there(Core.of(request), body)), 200, _AS_A_FILE, "text/plain")


@router.post("/dashboard/ticked")
async def ticked(request: Request, body: _Ticked) -> Response:
    return answer(list(map(saving.as_key, await saving.still_there(Core.of(request), body))))


@router.get("/dashboard/{name}")
async def static(name: Literal["style.css", "address.js", "live.js", "curating.js"]) -> Response:
    media_type = "text/css" if name.endswith(".css") else "text/javascript"
    return Response((resources(__name__) / "static" / name).read_bytes(), 200, HEADERS, media_type)
