"""Take one question about a file, and answer it from the index or from the drive.

The stand-ins in `calls/` know how to word an answer. The current mode knows how far the index can be believed.
This joins the two, counts, and under --verify asks both.
"""

import atexit
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

from ..errors import DsindexError
from ..paths import absolute
from . import companion
from .daemon import Daemon, topic_of
from .deferred import Deferred
from .modes import DefaultMode, Mode, Place
from .roots import Root, Roots
from .run import LEFT_ALONE, Run
from .snapshot import Facts, Snapshot, Stat
from .stale import StaleCaches
from .tally import Subject, Tally
from .watches import Watch, Watches
from .writes import OwnWrites

_T = TypeVar("_T")
_IS_POSIX = os.sep == "/"
_MAX_OUTSIDE = 50_000


class Layer:
    """`mode` is None within the layer's own work, and within calls that it has passed on."""

    def __init__(self, run: Run) -> None:
        self.run, self.tally, self.daemon = run, Tally(run), Daemon(run)
        self.roots, self.stale = Roots(self.daemon, run.answer), StaleCaches(run, self.daemon)
        self._outside: set[str] = set()  # folders as the program spells them, relative ones too
        self.watches, self.writes = Watches(), OwnWrites(run, self.kind_of, on_chdir=self._outside.clear)
        self._default_mode = DefaultMode(self)
        self.mode: ContextVar[Mode | None] = ContextVar("dsindex mode", default=self._default_mode)
        self._has_stood_down = self.has_set_up = False
        sys.addaudithook(self.writes.hook(on_crash=lambda: companion.wait_for_check(run)))
        self.at_fork(self._start_afresh)
        atexit.register(self._end)

    def at_fork(self, reset: Callable[[], None]) -> None:
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=reset)

    def stand_down(self) -> None:
        """Leave everything to the drive."""
        self.mode, self._has_stood_down = ContextVar("dsindex mode", default=None), True

    def begin_training(self, command: list[str]) -> None:
        """For a window that trains in its own process, perhaps often. `command` would train on the same."""
        self.stand_down()
        if companion.start(self.run, command, [str(time.time_ns())]) or not self.run.python:
            self.daemon.try_again()
            self.roots, self.stale = Roots(self.daemon, self.run.answer), StaleCaches(self.run, self.daemon)
            self._outside.clear()
            self._default_mode.start_afresh()
            self.mode, self._has_stood_down = ContextVar("dsindex mode", default=self._default_mode), False

    def within(self, mode: Mode | None, call: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
        current = self.mode  # `stand_down` may replace it meanwhile.
        token = current.set(None if self._has_stood_down else mode)
        try:
            return call(*args, **kwargs)
        finally:
            current.reset(token)

    def kind_of(self, name: str) -> str | None:
        return self.roots.kinds.get(name.rpartition(".")[2].lower())

    def locate(self, path: Any) -> Place | None:
        """None for whatever the index can't know. Every stat and open of the program pays for this: keep it short."""
        mode = self.mode.get()
        if mode is None or (type(path) is not str and (path := as_text(path)) is None):
            return None
        kind = self.roots.kinds.get(path.rpartition(".")[2].lower())
        spelled_dir = path[: path.rfind(os.sep) + 1]
        if not mode.takes_any_name and (kind is None or spelled_dir in self._outside):
            return None
        if (path := from_top(path)) is None:
            return None
        dir, _, name = path.rpartition(os.sep)
        dir = dir if os.sep in dir else dir + os.sep
        if dir in self.roots.known and not self.serves(dir):
            if len(self._outside) > _MAX_OUTSIDE:
                self._outside.clear()
            self._outside.add(spelled_dir)
        return mode.place(dir, name, kind)

    def root_of(self, dir: str, *, insist: bool = False) -> Root | None:
        """`insist` says that the program is at a dataset, so that the daemon should be there."""
        if dir in self.roots.known or "\0" in dir:  # Most calls end here.
            return self.roots.known.get(dir)
        try:
            root = self.within(None, self.roots.of, dir, insist=insist)
        except DsindexError as error:
            self.tally.explain(str(error))
            if insist:
                self.complain(topic_of(error), str(error))
            return None
        if root and not root.is_answered:
            self.run.shared.claim(self.run.in_family(LEFT_ALONE))
        return root

    def serves(self, dir: str, *, insist: bool = False) -> bool:
        root = self.root_of(dir, insist=insist)
        return root is not None and root.is_answered

    def leaves_alone(self, dir: str) -> bool:
        root = self.root_of(dir)
        return self.run.answer == "never" or (root is not None and not root.is_answered)

    def watch(self, dir: str) -> Watch:
        """Raises OSError."""
        return self.watches.watch(dir, "" if _IS_POSIX else self.roots.top_of(dir))

    def others_may_have_written(self) -> None:
        """Believe nothing that was fetched or listed until now."""
        self.watches.invalidations.count += 1
        self.daemon.others_wrote_ns = time.monotonic_ns()

    def warn_of_stale(self, names: Iterable[str], cache_dir: str, image_dir: str) -> None:
        """Among these caches, which the program is about to use."""
        self.stale.pair(absolute(cache_dir), absolute(image_dir))
        self.stale.use(absolute(cache_dir), names)
        self.stale.warn()

    def is_training(self) -> bool:
        """Then files are read whole, and in any order, so no snapshot is worth fetching."""
        worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
        return self.has_set_up or (worker_info is not None and worker_info() is not None)

    def complain(self, topic: str, reason: str) -> None:
        """About something that the default mode can't answer."""
        if not self.run.has_known_trainer():
            self.run.fall_back(topic, reason)

    def find(self, snapshot: Snapshot, name: str) -> Facts | None:
        is_written = self.writes.has_written(name, snapshot.began_ns, self.roots.are_seen_elsewhere)
        return None if is_written else snapshot.find(name)

    def ask(
        self,
        place: Place,
        subject: Subject,
        from_index: Callable[[Facts], _T | None],
        from_drive: Callable[[], _T],
        *,
        needs: str | None = None,
        key: Callable[[_T], object] = lambda answer: answer,
    ) -> _T:
        """`needs` names the fact that an answer about content is made from. --verify compares answers' `key`."""
        token = (current := self.mode).set(None)
        try:
            facts = place.mode.facts(place, needs)
            is_known = facts and (not needs or (getattr(facts, needs) is not None and _may_open(facts, needs)))
            answer = from_index(facts) if facts and is_known else None
            if answer is None:
                self.tally.add("drive", subject)
                answer = from_drive()
                if answer is not False and not place.folder.snapshot:  # None would help with a file that isn't there.
                    place.folder.count_question()
                return answer
            place.folder.count_question()
            return self.answered(place.path if self.run.verify else "", subject, answer, from_drive, key)
        finally:
            current.reset(token)

    def answered(
        self, path: str, subject: Subject, answer: _T, from_drive: Callable[[], _T], key: Callable[[_T], object]
    ) -> _T:
        """Count an answer of the index. Under --verify, the program gets the drive's."""
        self.tally.add("index", subject)
        if not self.run.verify:
            return answer
        expected, found = key(answer), None
        try:
            real = self.within(None, from_drive)
            found = key(real)
        except Exception as error:
            found = error
            raise
        finally:
            if found != expected:
                self.tally.add("difference", subject)
                self.run.say(
                    f"difference: {subject} of {path}: the index has {expected!r:.300}, the drive {found!r:.300}"
                )
        return real

    def defer(self, place: Place, facts: Facts, open_real: Callable[[], Any]) -> Deferred:
        def open_after_all() -> Any:
            place.folder.is_opened_anyway = True
            self.tally.add("drive", "other read")
            return self.within(None, open_real)

        return Deferred(place.path, facts, open_after_all)

    def _start_afresh(self) -> None:
        self.watches = Watches()
        self._default_mode.start_afresh()
        self.tally.start_afresh()

    def _end(self) -> None:
        if os.getpid() == self.run.head_pid and not self._has_stood_down:
            self.tally.close()
        if os.getpid() == self.run.launcher_pid:
            self.run.shared.remove()


def as_text(path: Any) -> str | None:
    """None for bytes, a descriptor, or no path at all."""
    if isinstance(path, os.PathLike):
        path = path.__fspath__()
    return str.__str__(path) if isinstance(path, str) else None


def from_top(path: str) -> str | None:
    """An absolute path. On POSIX it keeps its `..`, since `a/../b` may fail where `b` would not."""
    try:
        if not _IS_POSIX:
            return os.path.abspath(path)
        if path[:1] != "/":
            path = f"{os.getcwd()}/{path}"
    except OSError:
        return None
    return path.replace("/./", "/")


def _may_open(facts: Facts, needs: str) -> bool:
    """Trainers drop a file that fails to open, so only the drive may answer where that could happen."""
    if facts.stat is None:
        return True
    is_sure = needs == "caption" or bool(facts.opens)
    if sys.platform == "win32":
        return is_sure
    stat = Stat._make(facts.stat)
    if os.geteuid() == stat.owner:
        bit = 0o400
    elif stat.group == os.getegid() or stat.group in os.getgroups():
        bit = 0o040
    else:
        bit = 0o004
    return bool(stat.mode & bit or os.geteuid() == 0) and is_sure
