"""How a query string becomes a route's parameters."""

import difflib
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.datastructures import QueryParams

from dsindex.errors import Invalid
from dsindex.filters import REPEATABLE, Filters


def _pairs(request: Request) -> list[tuple[str, str]]:
    """Starlette would replace bytes that aren't UTF-8, but in a file name they matter."""
    text = request.scope["query_string"].decode("utf-8", "surrogateescape")
    return parse_qsl(text, keep_blank_values=True, errors="surrogateescape")


class Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, hints = super().get_route_handler(), get_type_hints(self.endpoint)
        model: type[BaseModel] | None = hints.get("query")
        self._own = set(model.model_fields) if model else hints.keys() - {"request", "body", "return"}
        self._takes_filters, self._is_strict = bool(model and issubclass(model, Filters)), self.path.startswith("/v1/")

        async def through_fastapi(request: Request) -> Response:
            pairs = _pairs(request)
            request._query_params = QueryParams(self._checked(pairs) if self._is_strict else pairs)
            return await handle(request)

        async def directly(request: Request) -> Response:
            """FastAPI inspects each field's type anew for each request, which costs a quarter of the lookup rate."""
            try:
                query = hints["query"].model_validate(self._checked(_pairs(request)))
            except ValidationError as error:
                problems = [each | {"loc": ("query", *each["loc"])} for each in error.errors()]
                raise RequestValidationError(problems) from None
            response: Response = await self.endpoint(request, query)
            return response

        is_plain = list(hints) == ["request", "query", "return"] and hints["return"] is Response
        return directly if is_plain else through_fastapi

    def _checked(self, pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
        """A parameter that went unnoticed would give another answer than was meant. All but filters may be blank."""
        values: dict[str, Any] = {}
        for key, value in pairs:
            if key not in self._own and key not in ("timeout", "sync_id"):  # Any request may have to wait.
                alike = difflib.get_close_matches(key.replace("-", "_").lower(), self._own, n=1)
                is_a_slip = alike and key not in Filters.model_fields
                hint = f"Did you mean `{alike[0]}`?" if is_a_slip else "/openapi.json lists those that it has."
                raise Invalid(f"{key}: {self.path} has no such parameter. {hint}")
            if not (self._takes_filters and key in Filters.model_fields):
                values |= {key: value} if value else {}
            elif key in REPEATABLE:
                values.setdefault(key, []).append(value)
            elif values.setdefault(key, value) != value:
                raise Invalid(f"{key}: it was given twice, and takes one value.")
        return values
