"""The daemon's log: quiet, on stderr or in a file of bounded length, as text or as JSON lines."""

import json
import logging
import sys
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler

from .common import printable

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


def configure(level: str, as_json: bool, file: str | None = None) -> None:
    handler = (
        RotatingFileHandler(file, maxBytes=MAX_FILE_BYTES, backupCount=1, encoding="utf-8") if file else _Handler()
    )
    handler.setFormatter(_Formatter(as_json))
    # A request that is still waiting at shutdown is cancelled, which is no error.
    handler.addFilter(lambda record: not (record.exc_info and not isinstance(record.exc_info[1], Exception)))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("dsindex").setLevel(level.upper())
    logging.getLogger("watchdog").setLevel(logging.ERROR)  # we report what it warns of
