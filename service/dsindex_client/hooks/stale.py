"""Warn, once in a run, that the trainer is about to use caches that the index knows to be stale."""

import shlex
from collections.abc import Iterable
from contextlib import suppress

from ..errors import DsindexError
from .daemon import Daemon
from .run import Run

_MAX_COMMANDS = 3


class StaleCaches:
    """Each `dir` is the absolute path of a folder of caches."""

    def __init__(self, run: Run, daemon: Daemon) -> None:
        self._run, self._daemon = run, daemon
        self._image_dirs: dict[str, list[str]] = {}
        self._stale: dict[str, set[str]] = {}
        self._used: dict[str, set[str]] = {}

    def pair(self, dir: str, image_dir: str) -> None:
        """Without this, the images are taken to lie beside their caches."""
        if image_dir not in self._image_dirs.setdefault(dir, []):
            self._image_dirs[dir].append(image_dir)

    def use(self, dir: str, names: Iterable[str]) -> None:
        if dir not in self._stale:
            self._stale[dir] = set()
            for image_dir in self._image_dirs.get(dir, [dir]):
                with suppress(DsindexError):
                    self._stale[dir].update(self._daemon.stale_caches(image_dir, dir))
        if self._stale[dir] and (used := self._stale[dir].intersection(names)):
            self._used.setdefault(dir, set()).update(used)

    def will_rewrite(self, dir: str, name: str) -> None:
        for names in self._stale, self._used:
            names.get(dir, set()).discard(name)

    def warn(self, *, of_all: bool = False) -> None:
        """`of_all` counts those that lie beside the ones used, for a set-up whose end we can't wait for."""
        used, self._used = self._used, {}
        counts = {dir: len(self._stale[dir] if of_all else names) for dir, names in used.items() if names}
        if count := sum(counts.values()):
            commands = [_command(image_dir, dir) for dir in counts for image_dir in self._image_dirs.get(dir, [dir])]
            shown = "; ".join(commands[:_MAX_COMMANDS]) + " and so on" * (len(commands) > _MAX_COMMANDS)
            caches = f"{count:,} stale cache{'s' * (count != 1)}"
            message = f"The trainer is about to use {caches}, made before a source or caption changed."
            self._run.say_once(self._run.in_family("stale"), f"warning: {message} To name them, run: {shown}")


def _command(image_dir: str, dir: str) -> str:
    return shlex.join(["dsindex", "check", image_dir, *(["--cache-dir", dir] if dir != image_dir else [])])
