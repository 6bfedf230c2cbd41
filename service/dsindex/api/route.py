"""How a query string becomes a route's parameters."""

from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.datastructures import QueryParams


def _pairs(request: Request) -> list[tuple[str, str]]:
    """Starlette would replace bytes that aren't UTF-8, but in a file name they matter."""
    return parse_qsl(request.scope["query_string"].decode("utf-8", "surrogateescape"), errors="surrogateescape")


class Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, hints = super().get_route_handler(), get_type_hints(self.endpoint)

        async def through_fastapi(request: Request) -> Response:
            request._query_params = QueryParams(_pairs(request))
            return await handle(request)

        async def directly(request: Request) -> Response:
            """FastAPI inspects each field's type anew for each request, which costs a quarter of the lookup rate."""
            try:
                query = hints["query"].model_validate(dict(_pairs(request)))
            except ValidationError as error:
                problems = [each | {"loc": ("query", *each["loc"])} for each in error.errors()]
                raise RequestValidationError(problems) from None
            response: Response = await self.endpoint(request, query)
            return response

        is_plain = list(hints) == ["request", "query", "return"] and hints["return"] is Response
        return directly if is_plain else through_fastapi
