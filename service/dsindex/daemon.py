"""Wire the store, the indexer and the API together, and run them until a signal comes."""

import asyncio
import ctypes
import errno
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn

from .api.app import App
from .api.common import Core
from .check.indexed.counts import ProblemCounts
from .errors import StartupError, Unavailable
from .indexer.drive import Host
from .indexer.drive.cluster import Cluster
from .indexer.drive.disk import Disk
from .indexer.drive.mounts import Mounts
from .indexer.indexer import Indexer
from .indexer.served import ServedRoots
from .indexer.tasks import Clock
from .queries.tag_blocks import TagBlocks
from .queries.working_ahead import WorkAhead
from .settings import RootSettings, Settings, is_loopback
from .status import Status
from .store import index_file
from .store.changes import Feed
from .store.database import Database

log = logging.getLogger(__name__)
_DRAIN_S, _AFTER_FIRST_ANSWERS_S = 2, 5
_M_MMAP_THRESHOLD = -3
# Called with the daemon's URL and a function that gives its status; runs beside the daemon.
Companion = Callable[[str, Callable[[], Status]], Any]
# Called with its URL, and held for as long as it listens there.
Announced = Callable[[str], AbstractContextManager[object]]


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's own version raises the signal again at the end, so the exit code would not be 0."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, self._hang_up)
        yield

    def _hang_up(self, number: int, frame: FrameType | None) -> None:
        log.warning("Stopping on SIGHUP: the terminal may have closed. To outlive it, start the daemon with nohup.")
        self.handle_exit(number, frame)


def run(settings: Settings, roots: Sequence[RootSettings], announced: Announced, companion: Companion | None) -> None:
    """Raises StartupError."""
    os.umask(0o077)  # The index holds every caption.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # Once it has freed one big array, glibc keeps the memory of later ones, for each thread. Tell it not to.
        mallopt(_M_MMAP_THRESHOLD, 1 << 20)
    app = App(settings.secret, is_loopback(settings.host))
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False,
        timeout_graceful_shutdown=_DRAIN_S,
    )  # fmt: skip
    server = _Server(config)
    with (
        server.capture_signals(),
        _listen(settings) as listener,
        index_file.lock(Path(settings.db)),
        asyncio.Runner(loop_factory=_loop_factory(config)) as runner,
    ):
        runner.run(_serve(settings, roots, server, app, listener, announced, companion))


def _loop_factory(config: uvicorn.Config) -> Callable[[], asyncio.AbstractEventLoop] | None:
    """Windows' default loop closes the listener when a client aborts while connecting (CPython's gh-93821)."""
    return asyncio.SelectorEventLoop if sys.platform == "win32" else config.get_loop_factory()


async def _serve(
    settings: Settings,
    roots: Sequence[RootSettings],
    server: _Server,
    app: App,
    listener: socket.socket,
    announced: Announced,
    companion: Companion | None,
) -> None:
    state, (host, port) = app.state, listener.getsockname()[:2]
    url, local_url = _url(host, port), _url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
    async with AsyncExitStack() as opened, AsyncExitStack() as known:
        state.core = await opened.enter_async_context(_open_core(settings, roots, check_roots=True))
        known.enter_context(announced(local_url))
        log.info("Serving %s at %s", ", ".join(state.core.indexer.real_paths) or "no root yet", url)
        serving = asyncio.create_task(server.serve([listener]))
        beside = companion and asyncio.create_task(companion(local_url, lambda: state.core.indexer.status()))
        asyncio.get_running_loop().call_later(_AFTER_FIRST_ANSWERS_S, app.add_all_routes)
        while True:
            damaged = asyncio.create_task(state.core.db.damaged.wait())
            await asyncio.wait([serving, damaged], return_when=asyncio.FIRST_COMPLETED)
            if serving.done():
                break
            await opened.aclose()
            index_file.set_aside(Path(settings.db))
            state.core = await opened.enter_async_context(_open_core(settings, roots, check_roots=False))
        if beside:
            beside.cancel()
        serving.result()
    log.info("Stopped.")


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def _open_core(settings: Settings, roots: Sequence[RootSettings], *, check_roots: bool) -> AsyncIterator[Core]:
    index_file.prepare(Path(settings.db))
    async with Database(Path(settings.db)) as db:
        host = Host(Disk(), Clock(), Mounts(), Cluster(settings.dask) if settings.dask else None)
        # Whoever may add a root could name a link's target anyway.
        indexer = Indexer(db, host, serves_link_targets=settings.allow_new_roots)
        counts, tag_blocks, feed = ProblemCounts(db), TagBlocks(db), Feed(db)
        work_ahead = WorkAhead(counts, tag_blocks)
        served = ServedRoots(indexer, host, settings)

        async def verify() -> None:
            await asyncio.sleep(_AFTER_FIRST_ANSWERS_S)
            async with indexer.tasks.surviving():
                await db.verify()

        try:
            try:
                await indexer.start()
                await counts.load()
                await tag_blocks.load()
                await served.start(roots, check=check_roots)
                indexer.tasks.spawn(verify())
                indexer.tasks.repeat(lambda: work_ahead(indexer.everything()), 2)
                indexer.tasks.repeat(feed.prune, 2)
            except Unavailable as error:
                if not db.damaged.is_set():
                    raise StartupError(str(error)) from None
            yield Core(db, indexer, counts, served, feed, work_ahead)
        finally:
            await indexer.close()


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.host, settings.port
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise StartupError(
                f"Port {port} is in use. See if a daemon runs there with `dsindex status`, or choose another --port."
            ) from None
        raise StartupError(f"Can't listen on {host} port {port}: {error.strerror}. Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
