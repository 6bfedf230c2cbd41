"""A command in the test's own process, which saves starting one."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from functools import cache

import typer

from dsindex.cli.main import build_app


@cache
def _commands():
    return typer.main.get_command(build_app(["check", "buckets", "clean", "discard", "find"]))


def run_command(*arguments):
    """Its exit status, and the JSON that it prints."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()):
        status = _commands().main([*map(str, arguments), "--json"], standalone_mode=False)
    return status, json.loads(output.getvalue())
