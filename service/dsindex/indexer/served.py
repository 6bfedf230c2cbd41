"""Which roots are served: those of the settings, and those that clients add, which are remembered beside the index.

Roots never overlap. A folder inside one is served already, and one around others takes over their rows.
"""

import asyncio
import json
import logging
import os
from collections.abc import Sequence
from os.path import normcase
from pathlib import Path, PurePath

from dsindex.drafts import drafted
from dsindex.errors import Forbidden, Invalid, StartupError, Unavailable, Unknown
from dsindex.names import is_within
from dsindex.settings import RootSettings, Settings
from dsindex_client.paths import nearest

from .drive import Host
from .drive.threads import HUNG_AFTER_S, Threads
from .indexer import Indexer

log = logging.getLogger(__name__)
_TYPO_CHECK_S = 1.0
# Each watched root takes two threads, and one of the 128 inotify instances that all of a user's programs have.
MAX_WATCHED_ROOTS = 16


class ServedRoots:
    def __init__(self, indexer: Indexer, host: Host, settings: Settings) -> None:
        self._indexer, self._host, self._settings = indexer, host, settings
        self._file = Path(f"{settings.db}.roots.json")
        self._added: list[str] = []
        self._lock = asyncio.Lock()

    async def start(self, configured: Sequence[RootSettings], *, check: bool) -> None:
        """Raises StartupError."""
        for root in configured:
            if check and not self._indexer.was_ever_listed(root.path):
                await self._refuse_typo(root.path)
        for root in configured:
            await self._indexer.start_root(self._within_limit(root))
        self._added = self._remembered() if self._settings.allow_new_roots else []
        for path in self._added:
            if not self._holder(path):
                await self._start_added(path, self._inside(path))

    async def add(self, path: str) -> tuple[str, bool]:
        """The root that serves it from now on, and whether that is new."""
        path = self._allowed(path)
        if holder := self._holder(path):
            return holder, False
        real = await self._resolve(path, HUNG_AFTER_S)
        async with self._lock:
            if holder := self._holder(path, real):
                return holder, False
            inner = self._inside(path, real)
            self._remember([*(each for each in self._added if each not in inner), path])
            await self._start_added(path, inner)
        log.info("Serving %s.", path)
        return path, True

    async def remove(self, path: str) -> str:
        """Its rows stay. One that the settings name comes back at the next start."""
        path = self._allowed(path)
        async with self._lock:
            if not (root := self._holder(path)):
                raise Unknown(f"{path} is outside every root. `dsindex roots` lists them.")
            if root not in self._inside(path):
                raise Invalid(f"{path} is served as part of {root}. Remove that root, and add what you still want.")
            self._remember([each for each in self._added if each != root])
            await self._indexer.stop_root(root)
        log.info("No longer serving %s.", root)
        return root

    def _allowed(self, path: str) -> str:
        if not self._settings.allow_new_roots:
            raise Forbidden(
                "This daemon serves only the roots that it was started with. Start it with --allow-new-roots, "
                "or use your own with --url own."
            )
        if "\0" in path or not PurePath(path).is_absolute():
            raise Invalid(f"{path!r} is not an absolute path.")
        return os.path.normpath(path)

    def _holder(self, *spellings: str) -> str | None:
        roots = {normcase(each): root for root, real in self._indexer.real_paths.items() for each in (real, root)}
        return next((roots[found] for each in spellings if (found := nearest(normcase(each), roots))), None)

    def _inside(self, *spellings: str) -> list[str]:
        paths = self._indexer.real_paths.items()
        return [root for root, real in paths if any(is_within(path, top) for path in (root, real) for top in spellings)]

    async def _start_added(self, path: str, inner: list[str]) -> None:
        await self._indexer.start_root(self._within_limit(self._settings.for_root(path), inner), instead_of=inner)

    def _within_limit(self, root: RootSettings, instead_of: Sequence[str] = ()) -> RootSettings:
        is_past = root.watch == "auto" and len(self._indexer.real_paths) - len(instead_of) >= MAX_WATCHED_ROOTS
        return root.model_copy(update={"watch": "poll"}) if is_past else root

    async def _refuse_typo(self, path: str) -> None:
        try:
            await self._resolve(path, _TYPO_CHECK_S)
        except Unknown as error:
            raise StartupError(str(error)) from None
        except Unavailable:
            pass  # One that merely hangs is left to go offline.

    async def _resolve(self, path: str, timeout_s: float) -> str:
        """The real path of a folder. One that was indexed before may be away."""

        def look() -> str | None:
            return self._host.disk.realpath(path) if os.path.isdir(path) else None

        threads = Threads(1, self._host.clock, lambda: False)
        try:
            real = await asyncio.wait_for(threads.run(look, lambda: True), timeout_s)
        except TimeoutError:
            if not self._indexer.was_ever_listed(path):
                raise Unavailable("offline", f"{path} is not answering. Check its drive.") from None
            real = None
        finally:
            threads.close()
        if not (real or self._indexer.was_ever_listed(path)):
            accents = "" if path.isascii() else " (its accents must be in the disk's Unicode form)"
            raise Unknown(f"{path} is not a folder, or is missing. Check the path{accents}, or mount its drive.")
        return real or path

    def _remembered(self) -> list[str]:
        try:
            return [RootSettings(path=path).path for path in json.loads(self._file.read_bytes())["roots"]]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise StartupError(
                f"Can't read the list of roots in {self._file}. Remove it, and add them again."
            ) from error

    def _remember(self, paths: list[str]) -> None:
        try:
            with drafted(self._file) as file:
                file.write(json.dumps({"roots": paths}).encode())
        except OSError as error:
            raise Unavailable("index_unwritable", f"Can't write {self._file}: {error.strerror}.") from None
        self._added = paths
