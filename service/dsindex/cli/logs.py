"""The daemon's log: quiet, on stderr or in a file of bounded length, as text or as JSON lines."""

import errno
import json
import logging
import sys
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler

from .printable import printable

MAX_FILE_BYTES = 1 << 20


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self._as_json:
            entry = {"time": moment.isoformat(timespec="milliseconds"), "level": level, "message": record.getMessage()}
            return json.dumps(entry | ({"exception": trace} if trace else {}))
        label = "" if record.levelno == logging.INFO else f"{level}: "
        return f"{moment.astimezone():%Y-%m-%d %H:%M:%S} {label}{printable(record.getMessage())}\n{trace}".rstrip()


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: the progress bar swaps sys.stderr in order to print above itself.
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def _is_worth_saying(record: logging.LogRecord) -> bool:
    """Not so a request that is cancelled at shutdown, or on Windows a client that left before it was accepted."""
    error = record.exc_info and record.exc_info[1]
    if isinstance(error, OSError) and record.name == "asyncio":
        return not (isinstance(error, ConnectionError) or error.errno == errno.ENOTCONN)
    return not error or isinstance(error, Exception)


def configure(level: str, as_json: bool, file: str | None = None) -> None:
    handler = (
        RotatingFileHandler(file, maxBytes=MAX_FILE_BYTES, backupCount=1, encoding="utf-8") if file else _Handler()
    )
    handler.setFormatter(_Formatter(as_json))
    handler.addFilter(_is_worth_saying)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("dsindex").setLevel(level.upper())
    logging.getLogger("watchdog").setLevel(logging.ERROR)  # we report what it warns of
