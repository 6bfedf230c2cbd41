"""HTTP for the client: one connection a request, so none is ever held across a fork.

`http.client` is imported only for a request: it takes longer to load than all the rest of the launcher.
"""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit

from . import errors, own
from .records import Json

if TYPE_CHECKING:
    from http.client import HTTPConnection, HTTPResponse

# The daemon is asked to wait this long at a time, so that a busy one is told from a hung one.
_WAIT_SLICE_S = 1.0
_NOTICE_AFTER_S, _NOTICE_EVERY_S = 5.0, 30.0
_ERRORS: dict[int, type[errors.DsindexError]] = {
    400: errors.BadRequest,
    401: errors.Unauthorized,
    403: errors.Unauthorized,
    404: errors.NotFound,
    409: errors.DataChanged,
    413: errors.BadRequest,
    422: errors.BadRequest,
    503: errors.NotReady,
}
_ERRORS_BY_CODE = {"offline": errors.Offline, "unreadable_folder": errors.Incomplete, "hidden_class": errors.Incomplete}


class Transport:
    """With no `url`, it asks whichever of the user's daemons runs at the time."""

    def __init__(
        self, url: str, token: str | None, timeout_s: float, wait_s: float, on_wait: Callable[[], None] | None
    ) -> None:
        self.url = url if not url or "://" in url or own.is_name(url) else f"http://{url}"
        if token and not (token.isascii() and token.isprintable()):
            raise errors.BadRequest("The token must be printable ASCII. Check DSINDEX_TOKEN.")
        self._token = token
        self._timeout_s, self._wait_s, self._on_wait = timeout_s, wait_s, on_wait

    def patient(self) -> "Transport":
        """For a question that may go through every row, and so keep the daemon silent for long."""
        return Transport(
            self.url, self._token, max(self._timeout_s, min(self._wait_s, 86400)), self._wait_s, self._on_wait
        )

    def call(self, method: str, route: str, query: Mapping[str, object], body: Json | None = None) -> Json:
        with self._response(method, route, query, body) as response:
            answer: Json = json.loads(response.read())
            return answer

    def lines(self, route: str, query: Mapping[str, object]) -> Iterator[Json]:
        """Yield a stream's lines, the closing one included. A cut or changed stream raises."""
        with self._response("GET", route, query, None) as response:
            for text in response:
                line = json.loads(text)
                if line.get("changed"):
                    raise errors.DataChanged("The dataset changed while it was being listed. Ask again.")
                yield line
                if line.get("end"):
                    return
        raise errors.Unreachable("The answer from dsindex was cut short. Ask again.")

    @contextmanager
    def _response(
        self, method: str, route: str, query: Mapping[str, object], body: Json | None
    ) -> Iterator["HTTPResponse"]:
        """Repeat the request, waiting on one and the same pass, until the daemon has an answer."""
        import http.client

        deadline, notice_at = time.monotonic() + self._wait_s, time.monotonic() + _NOTICE_AFTER_S
        fields = {key: value for key, value in query.items() if value is not None}
        payload = None if body is None else json.dumps(body).encode()
        try:
            while True:
                left_s = max(0.0, deadline - time.monotonic())
                fields["timeout"] = round(min(left_s, _WAIT_SLICE_S, self._timeout_s / 2), 3)
                with closing(self._send(method, route, fields, payload)) as connection:
                    response = connection.getresponse()
                    if response.status == 200:
                        yield response
                        return
                    error = json.loads(response.read())["error"]
                if error["code"] != "not_ready" or time.monotonic() >= deadline:
                    kind = _ERRORS.get(response.status, errors.DsindexError)
                    refusal = _ERRORS_BY_CODE.get(error["code"], kind)(error["message"])
                    refusal.code = error["code"]
                    raise refusal
                fields["sync_id"] = error["sync_id"]
                if self._on_wait:
                    self._on_wait()
                elif time.monotonic() > notice_at:
                    notice_at = time.monotonic() + _NOTICE_EVERY_S
                    _log_progress(error["message"])
        except (OSError, http.client.HTTPException, ValueError, KeyError, TypeError) as cause:
            raise errors.Unreachable(
                f"No answer from dsindex at {self.url} ({cause}). "
                "Start it with `dsindex serve DIR`, or point --url or DSINDEX_URL at it."
                if "://" in self.url
                else f"Your daemon gives no answer ({cause}). `dsindex roots` starts a new one."
            ) from cause

    def _send(self, method: str, route: str, fields: Mapping[str, object], payload: bytes | None) -> "HTTPConnection":
        import http.client

        address, token = self._address()
        url = urlsplit(address)
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        connection = kind(url.netloc, timeout=self._timeout_s)
        target = f"{url.path.rstrip('/')}{route}?{urlencode(fields, doseq=True, errors='surrogateescape')}"
        connection.request(method, target, payload, headers)
        return connection

    def _address(self) -> tuple[str, str | None]:
        """With the token. Those of the user's daemons are looked up each time, as a port may change hands."""
        if "://" in self.url:
            info = None if self._token else own.at(self.url)
            return (info.url, info.token) if info else (self.url, self._token)
        infos = own.all_running()
        if info := infos.get(self.url) if self.url else next(iter(infos.values()), None):
            return info.url, info.token
        raise errors.Unreachable(
            "No answer from dsindex: no daemon of yours is running. Start one with `dsindex roots add DIR`, "
            "or name another with --url or DSINDEX_URL."
        )


def _log_progress(message: str) -> None:
    import logging

    logging.getLogger("dsindex_client").warning("dsindex: %s.", message.partition(". ")[0])
