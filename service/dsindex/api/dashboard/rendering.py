"""From templates to answers. They escape everything, and the page's policy lets it load only the daemon's own files."""

import os
import re
import shlex
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from fastapi import Response

from dsindex.buckets import Params
from dsindex.filters import Filters
from dsindex.trainers import registry
from dsindex.wording import counted, duration

from .saving import as_key
from .view import BARS, LABELS, as_typed

if TYPE_CHECKING:
    from jinja2 import Environment

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'self'; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


def text(template: str, **values: Any) -> str:
    return _NOT_UTF8.sub("\ufffd", _templates().get_template(template).render(values))


def page(template: str, status_code: int = 200, /, **values: Any) -> Response:
    return Response(text(template, **values), status_code, HEADERS, "text/html")


@cache
def _templates() -> "Environment":
    import jinja2
    from markupsafe import Markup, escape

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": "{:,.0f}".format,
        "duration": duration,
        "name": os.path.basename,
        "percent": "{:.1%}".format,
        "query": lambda values: urlencode(values, errors="surrogateescape"),
        "key": as_key,
        "typed": as_typed,
        "argument": (lambda path: f'"{path}"') if os.name == "nt" else shlex.quote,
        "prose": lambda message: Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message)))),
    }
    environment.globals |= {
        "policies": registry.POLICIES, "labels": LABELS, "bar_keys": BARS, "counted": counted,
        "parameters": Params.model_fields, "filters": Filters.model_fields,
    }  # fmt: skip
    return environment
