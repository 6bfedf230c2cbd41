"""Every error for a program leaves as `{"error": {"code", "message"}}`."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.types import Scope

from dsindex.errors import Refusal, Unavailable

from .common import answer


def error_response(status: int, code: str, message: str, headers: dict[str, str] | None = None) -> Response:
    return answer({"error": {"code": code, "message": message}}, status, headers)


def for_a_person(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """In the place of the dashboard."""
    return PlainTextResponse(message, status, headers)


def is_for_a_person(scope: Scope) -> bool:
    return scope["path"] == "/" and "text/html" in Headers(scope=scope).get("accept", "")


def install(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, error: Refusal) -> Response:
        if isinstance(error, Unavailable):
            detail = {"code": error.code, "message": str(error), "sync_id": error.sync_id}
            return answer({"error": detail}, 503, {"Retry-After": "1"})
        return error_response(error.status, error.code, str(error))

    @app.exception_handler(Exception)
    async def failed(request: Request, error: Exception) -> Response:
        message = "dsindex has hit a fault of its own. Its log has the details."
        if is_for_a_person(request.scope):
            return for_a_person(500, f"{message} Go back, or try other settings.")
        return error_response(500, "internal_error", message)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][1:] if first["loc"][0] == "query" else first["loc"]))
        if first["type"] == "too_long" and len(first["loc"]) == 2:
            return error_response(413, "too_large", f"{where}: {first['msg']}. Split the request.")
        return error_response(422, "bad_parameter", f"{where}: {first['msg']}.")

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        status = 422 if error.status_code == 400 else error.status_code  # a body that isn't JSON
        code = {404: "not_found", 405: "bad_method"}.get(status, "bad_parameter")
        return error_response(
            status, code, f"{error.detail}. /openapi.json lists the routes.", dict(error.headers or {})
        )
