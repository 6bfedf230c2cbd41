"""dsindex serve"""

import asyncio
import gc
import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dsindex.errors import StartupError
from dsindex.own import state
from dsindex.status import Status
from dsindex.wording import counted
from dsindex_client import own

from . import logs

if TYPE_CHECKING:
    from dsindex.daemon import Announced, Companion
    from dsindex.settings import RootSettings, Settings

    from .progress import IndexingBar

log = logging.getLogger(__name__)


def _option(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **more)


def serve(
    context: typer.Context,
    roots: Annotated[list[str] | None, typer.Argument(help="Dataset folders.", metavar="ROOT...")] = None,
    host: Annotated[str | None, _option("The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, _option("Default: 8473.")] = None,
    db: Annotated[
        str | None, _option("The index, on a local disk. Default: in your state folder.", metavar="FILE")
    ] = None,
    config: Annotated[Path | None, _option("A TOML file of settings.", envvar="DSINDEX_CONFIG", metavar="FILE")] = None,
    ignore: Annotated[list[str] | None, _option("Skip names, as in .gitignore. Repeatable.", metavar="PATTERN")] = None,
    caption_extensions: Annotated[str | None, _option("Beside .txt and .caption, like .tags,.cap")] = None,
    watch: Annotated[str | None, _option("auto (the default), events or poll.", metavar="MODE")] = None,
    poll_interval: Annotated[float | None, _option("Between polls of folders. Default: 30.", metavar="SECONDS")] = None,
    sweep_interval: Annotated[
        float | None, _option("Between stats of a file. Default: 10 polls.", metavar="SECONDS")
    ] = None,
    idle_after: Annotated[
        float | None, _option("Leave a root alone this long after a question. Default: never.", metavar="SECONDS")
    ] = None,
    io_threads: Annotated[
        int | None, _option("For each drive. Default: 2 on disks, 36 on shares.", metavar="N")
    ] = None,
    token: Annotated[
        str | None, _option("Default: one in your state folder. DSINDEX_TOKEN keeps it out of `ps`.")
    ] = None,
    no_auth: Annotated[bool | None, _option("Answer anyone who can connect, with no token.", "--no-auth")] = None,
    allow_new_roots: Annotated[
        bool | None, _option("Let clients add and remove roots, and so read what you can.", "--allow-new-roots")
    ] = None,
    dask: Annotated[str | None, _option("Read headers on this Dask scheduler's workers.", metavar="ADDRESS")] = None,
    log_level: Annotated[str | None, _option("debug, info (the default), warning or error.", metavar="LEVEL")] = None,
    log_json: Annotated[bool | None, _option("Log JSON lines.", "--log-json")] = None,
) -> None:
    """Index the roots, keep the index current, and answer over HTTP.

    Each option is also a DSINDEX_* variable and a key in the --config file.
    """
    from pydantic import SecretStr

    from dsindex import settings

    flags = {key: value for key, value in context.params.items() if value not in (None, (), []) and key != "config"}
    loaded = settings.load(
        {key: list(value) if isinstance(value, tuple) else value for key, value in flags.items()}, config
    )
    logs.configure(loaded.log_level, loaded.log_json)
    if makes_token := not (loaded.secret or loaded.no_auth):
        loaded.token = SecretStr(_lasting_token())
    report = partial(_report_first_index, loaded, makes_token)
    run_daemon(loaded, loaded.each_root(), partial(_announced, token=loaded.secret), report)


def _lasting_token() -> str:
    try:
        return state.lasting_token()
    except OSError as error:
        raise StartupError(
            f"Can't keep a token in {own.state_folder()}: {error.strerror}. "
            "Set XDG_STATE_HOME to another folder, or set DSINDEX_TOKEN."
        ) from None


@contextmanager
def _announced(url: str, token: str) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError, RuntimeError):  # With no state folder, as in a container, clients name it anyway.
            stack.enter_context(state.announced(url, token))
        yield


def run_daemon(
    settings: "Settings", roots: Sequence["RootSettings"], announced: "Announced", companion: "Companion | None" = None
) -> None:
    # numpy's BLAS would start a thread for each core of a training machine, and nothing here uses it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(0)  # No collection is to interrupt the imports.
    from dsindex import daemon

    # Indexing makes millions of short-lived tuples, and the collector would walk every module for them.
    gc.freeze()
    gc.set_threshold(10_000)
    daemon.run(settings, roots, announced, companion)


def _bar() -> "AbstractContextManager[IndexingBar | None]":
    if not sys.stderr.isatty():
        return nullcontext()
    from .common import err
    from .progress import IndexingBar

    return IndexingBar(err)


async def _report_first_index(settings: "Settings", makes_token: bool, url: str, status: Callable[[], Status]) -> None:
    with _bar() as bar:
        report = status()
        while any(root.state == "indexing" for root in report.roots):
            if bar:
                bar.show(report)
            await asyncio.sleep(0.2)
            report = status()
    for root in report.roots:
        if root.state == "ready":
            counts = ", ".join(counted(count, nouns[:-1]) for nouns, count in root.counts.items())
            log.info("%s is ready: %s (%s).", root.path, counts, "watched" if root.watch == "events" else "polled")
    for root in report.roots[:1]:
        page, command = f"{url}/", f"curl -G {url}/v1/buckets --data-urlencode " + shlex.quote(f"dir={root.path}")
        if makes_token:
            page += f" (its password is in {own.state_folder() / state.TOKEN})"
            command += " -H " + shlex.quote(f"@{own.state_folder() / state.CURL_HEADER}")
        elif settings.secret:
            command += ' -H "Authorization: Bearer $DSINDEX_TOKEN"'
        log.info("Open %s or try: %s", page, command)
