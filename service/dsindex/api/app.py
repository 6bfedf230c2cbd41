"""Put the routes together."""

from fastapi import FastAPI

from dsindex.indexer.indexer import VERSION

from . import asking, buckets, classes, dashboard, errors, images, problems, roots, shards, status
from .guards import Guards


def create_app(token: str, loopback_only: bool) -> FastAPI:
    """The caller sets `app.state.core` before the first request."""
    # FastAPI's own docs pages load their scripts from a CDN, so only the OpenAPI document is served.
    app = FastAPI(title="dsindex", version=VERSION, docs_url=None, redoc_url=None)
    for module in (images, asking, status, roots, buckets, problems, classes, shards, dashboard):
        app.router.routes += module.router.routes  # include_router would add a layer to match through
    errors.install(app)
    app.add_middleware(Guards, token=token, loopback_only=loopback_only)
    return app
