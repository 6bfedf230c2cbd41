"""What every request passes first: the Host header, the token, and the limits on its body."""

import base64
import binascii
import hmac
import time
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dsindex.settings import is_loopback

from .errors import error_response, for_a_person, is_for_a_person

MAX_BODY_BYTES = 48 << 20
# Parsed JSON takes up to 30 times its length when it is all punctuation, so that is limited too.
MAX_BODY_VALUES = 1_500_000
_OPEN_ROUTES = {"/healthz", "/readyz"}
_HOW_TO_GET_IN = (
    "This page needs the daemon's token.\n\n"
    "If the daemon is yours, run this command, and open the address that it prints:\n\n    dsindex dashboard\n\n"
    "Otherwise reload the page, leave the name empty, and give the token as the password.\n"
)


class Guards:
    """With `loopback_only`, a web page can't reach the daemon by pointing its own name at 127.0.0.1."""

    def __init__(self, app: ASGIApp, token: str, loopback_only: bool) -> None:
        self._app, self._token, self._loopback_only = app, token.encode(), loopback_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, headers = time.perf_counter(), Headers(scope=scope)
        refusal = self._refusal(scope, headers)
        if not refusal and scope["method"] == "POST":
            body = await _read_body(headers, receive)
            if body is None:
                message = (
                    f"The body is over {MAX_BODY_BYTES >> 20} MiB or {MAX_BODY_VALUES:,} values. Split the request."
                )
                refusal = error_response(413, "too_large", message, {"Connection": "close"})
            else:
                receive = _replay(body, receive)
                # curl -d calls its body a form. The check on Origin does the job of the stricter type.
                scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
        await (refusal or self._app)(scope, receive, send)
        route = scope["path"] if "endpoint" in scope else "other"
        took_s = time.perf_counter() - started
        _observer(route)(took_s)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        if self._loopback_only and not _names_loopback(host):
            return error_response(400, "bad_host", "This daemon answers to localhost only. Use 127.0.0.1 in the URL.")
        if scope["method"] != "GET" and (origin := headers.get("origin")) and origin.partition("://")[2] != host:
            return error_response(400, "bad_origin", "Web pages from elsewhere may not post to this daemon.")
        if self._token and scope["path"] not in _OPEN_ROUTES:
            offered = _offered_token(headers.get("authorization", ""))
            if not hmac.compare_digest(offered, self._token):
                # A browser can't send a bearer token, but it asks for a password and sends that with every request.
                # The page's script is not to make it ask again and again.
                is_a_program = scope["path"].startswith("/v1/") or "x-requested-with" in headers
                scheme = "Bearer" if is_a_program else 'Basic realm="dsindex: the token is the password"'
                if is_for_a_person(scope):
                    return for_a_person(401, _HOW_TO_GET_IN, {"WWW-Authenticate": scheme})
                message = (
                    "The token is missing or wrong. Set DSINDEX_TOKEN to the daemon's. "
                    "If it was given none, that is in the file dsindex/token in its user's state folder."
                )
                return error_response(401, "unauthorized", message, {"WWW-Authenticate": scheme})
        return None


@lru_cache
def _observer(route: str) -> Callable[[float], None]:
    from .metrics import REQUEST_SECONDS  # not before the first answer has gone out

    return REQUEST_SECONDS.labels(route).observe


@lru_cache(maxsize=16)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _offered_token(authorization: str) -> bytes:
    scheme, _, credentials = authorization.encode("latin-1").partition(b" ")
    try:
        if scheme.lower() == b"basic":
            return base64.b64decode(credentials).partition(b":")[2]
    except binascii.Error:
        return b""
    return credentials.strip() if scheme.lower() == b"bearer" else b""


async def _read_body(headers: Headers, receive: Receive) -> bytes | None:
    """None if it is too large."""
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    parts, size_bytes, values, more = [], 0, 0, True
    while more:
        message = await receive()
        parts.append(part := message.get("body", b""))
        size_bytes += len(part)
        values += part.count(b",") + part.count(b"[") + part.count(b"{")
        if size_bytes > MAX_BODY_BYTES or values > MAX_BODY_VALUES:
            return None
        more = message.get("more_body", False)
    return b"".join(parts)


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return unread.pop() if unread else await receive()

    return replayed
