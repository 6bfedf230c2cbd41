"""The layer's questions to the daemon. Once that has failed, no process of the family waits for it again."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from .. import own
from ..client import Client
from ..errors import DataChanged, DsindexError, NotFound, Offline, Unreachable
from ..paths import PathMap, map_in_environment
from ..records import Json, Sync
from .run import Run
from .snapshot import Snapshot
from .watches import Watch

_SILENCE_S, _NOTICE_AFTER_S, _NOTICE_EVERY_S = 5.0, 5.0, 30.0
_PASSING_FAILURE_S = 1.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# The first survey of a large folder takes a while, but no check of caches should wait for a first index.
_SURVEY_S, _SURVEY_WAIT_S = 60.0, 1.0
_T = TypeVar("_T")


class Daemon:
    """Each `dir` is an absolute path on this host. Methods raise DsindexError."""

    def __init__(self, run: Run) -> None:
        self._run, self._failure = run, ""
        self.others_wrote_ns = 0  # when the process last learnt that they may have
        self.to_daemon = PathMap(map_in_environment()).to_daemon

    def roots(self, *, insist: bool) -> list[Json]:
        """A daemon that was started together with the command may not be listening yet. So unless we `insist`, a
        quick failure is not final.
        """
        with self._run.shared.lock("status", 0):
            status = self.ask("/", lambda client: client.status(), is_final=insist)
        roots: list[Json] = status["roots"]
        return roots

    def try_again(self) -> None:
        self._failure = ""
        self._run.shared.write(self._run.in_family("failure"), "")

    @staticmethod
    def is_on_this_host() -> bool:
        url = os.environ.get("DSINDEX_URL") or own.URL
        return own.is_name(url) or urlsplit(url if "://" in url else f"//{url}").hostname in _LOOPBACK

    def count(self, dir: str, kind: str) -> int:
        """Roughly: the folder is checked only if the daemon doesn't know of it yet."""
        try:
            return self.ask(dir, lambda client: client.count(dir, kind, "none"))
        except NotFound:
            return self.ask(dir, lambda client: client.count(dir, kind, "folders"))

    def snapshot(
        self, dir: str, kinds: Sequence[str], sync: Sync, watch: Watch, *, details: bool, since_ns: int
    ) -> Snapshot:
        """Ranks share a sync that began after `since_ns`."""
        began_ns = time.monotonic_ns()
        if self.others_wrote_ns:
            sync, since_ns = "exact", max(since_ns, self.others_wrote_ns)
        with self._run.shared.lock(f"{sync} {kinds} {dir}", since_ns) as is_synced:

            def fetch(client: _Client) -> Snapshot:
                return Snapshot(client.facts(dir, kinds, "none" if is_synced else sync, details), watch, began_ns)

            try:
                return self.ask(dir, fetch)
            except DataChanged:
                return self.ask(dir, fetch)
            except OSError as error:
                raise Offline(f"There is no room for a temporary file ({error.strerror}).") from error

    def stale_caches(self, dir: str, cache_dir: str) -> Collection[str]:
        """Their names."""
        return set(_Client(timeout=_SURVEY_S, wait=_SURVEY_WAIT_S).stale_caches(dir, cache_dir))

    def ask(self, dir: str, question: Callable[["_Client"], _T], *, is_final: bool = True) -> _T:
        topic, began = self._run.in_family("failure"), time.monotonic()
        self._failure = self._failure or self._run.shared.read(topic)
        if self._failure:
            raise Unreachable(self._failure)

        def on_wait() -> None:
            if (waited_s := time.monotonic() - began) > _NOTICE_AFTER_S:
                left = sum(root["pending"] for root in _Client(timeout=_SILENCE_S).status()["roots"])
                progress = f" Files to go: {left:,}." if left else ""
                topic = f"waiting {waited_s // _NOTICE_EVERY_S}"
                self._run.say_once(topic, f"Waiting for the daemon to finish reading {dir}.{progress}")

        try:
            return question(_Client(timeout=_SILENCE_S, on_wait=on_wait, allow_unreadable=True))
        except (NotFound, Offline, DataChanged):
            raise
        except DsindexError as error:
            if is_final or time.monotonic() > began + _PASSING_FAILURE_S:
                self._failure = str(error)
                self._run.shared.write(topic, self._failure)
            raise


def topic_of(error: DsindexError) -> str:
    """What an error of `Daemon` is about. Each topic gets one warning."""
    return "folder" if isinstance(error, NotFound | Offline | DataChanged) else "daemon"


class _Client(Client):
    @staticmethod
    def _warn(answer: Mapping[str, Any], *fields: str) -> None:
        """The trainer meets those files itself."""

    def count(self, dir: str, kind: str, sync: Sync) -> int:
        *_, last = self._about(dir).lines("/v1/facts", {"sync": sync, "kinds": "none", "details": True})
        return int(last.get("counts", {}).get(kind, 0))

    def facts(self, dir: str, kinds: Sequence[str], sync: Sync, details: bool) -> Iterator[Json]:
        query = {"sync": sync, "kinds": ",".join(kinds) or "none", "details": details}
        for page in self._about(dir).lines("/v1/facts", query):
            for entry in page.get("entries", ()):
                if "key_set" in entry:
                    entry["keys"] = page["key_sets"][str(entry["key_set"])]
                yield entry

    def stale_caches(self, dir: str, cache_dir: str) -> Iterator[str]:
        apart = cache_dir if cache_dir != dir else None
        ask = partial(self.problems, dir, sync="none", recursive=False, cache_dir=apart, kind="stale_cache")
        if not ask(limit=0)["counts"].get("stale_cache"):
            return
        page: Json = {"next": None}
        while True:
            page = ask(limit=10_000, cursor=page["next"])
            yield from (os.path.basename(problem["path"]) for problem in page["problems"])
            if not page["next"]:
                return
