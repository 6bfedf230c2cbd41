"""Put the routes together."""

from typing import Any

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from dsindex import __version__

from . import errors, routers
from .guards import Guards


class App(FastAPI):
    """It takes on routes only until one matches, so that a first answer comes soon. Set `state.core` before that."""

    def __init__(self, token: str, loopback_only: bool) -> None:
        # FastAPI's own docs pages load their scripts from a CDN, so only the OpenAPI document is served.
        super().__init__(title="dsindex", version=__version__, docs_url=None, redoc_url=None)
        self._routers_left = routers()
        self.router.default = self._try_more_routes
        errors.install(self)
        self.add_middleware(Guards, token=token, loopback_only=loopback_only)

    def add_all_routes(self) -> None:
        for router in self._routers_left:
            self.router.routes += router.routes  # include_router would add a layer to match through

    def openapi(self) -> dict[str, Any]:
        self.add_all_routes()
        return super().openapi()

    async def _try_more_routes(self, scope: Scope, receive: Receive, send: Send) -> None:
        router = next(self._routers_left, None)
        self.router.routes += router.routes if router else ()
        await (self.router.app if router else self.router.not_found)(scope, receive, send)
