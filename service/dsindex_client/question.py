"""Ask about a folder, and give paths back as the caller spelled it, though links may give it several names.

The daemon knows a root by the path that it was given and by its real path, and always answers with the first.
"""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property

from .errors import NotFound
from .paths import PathMap, absolute, join
from .records import Filters, Json
from .transport import Transport


class Question:
    """`dirs` holds its folders, by parameter."""

    def __init__(
        self,
        http: Transport,
        paths: PathMap,
        dirs: Mapping[str, "str | os.PathLike[str]"],
        filters: Filters | None = None,
    ) -> None:
        self._http, self._paths = http, paths
        self._filters = {name: value for name, value in (filters or {}).items() if value not in (None, [], ())}
        self._asked = {parameter: absolute(dir) for parameter, dir in dirs.items()}
        self._sent = {parameter: paths.to_daemon(dir) for parameter, dir in self._asked.items()}
        self._prefixes = tuple(map(join, self._sent.values()))
        self._is_resolved = False

    def call(self, route: str, query: Mapping[str, object], method: str = "GET", *, name: str | None = None) -> Json:
        """With a `name`, it is about that file in the folder."""
        while True:
            place = self._sent if name is None else {"path": join(self._sent["dir"]) + name}
            try:
                return self._http.call(method, route, {**place, **self._filters, **query})
            except NotFound as error:
                self._resolve_or_raise(error)

    def lines(self, route: str, query: Mapping[str, object]) -> Iterator[Json]:
        while True:
            try:
                yield from self._http.lines(route, {**self._sent, **self._filters, **query})
                return
            except NotFound as error:  # which comes before the first line
                self._resolve_or_raise(error)

    def _resolve_or_raise(self, error: NotFound) -> None:
        """A link from outside may lead into a root."""
        real = {parameter: self._paths.to_daemon(os.path.realpath(dir)) for parameter, dir in self._asked.items()}
        if real == self._sent or all(_as_answered(dir, self._roots) for dir in self._sent.values()):
            raise error
        self._sent, self._is_resolved = real, True

    @cached_property
    def _roots(self) -> list[Json]:
        roots: list[Json] = self._http.call("GET", "/v1/status", {})["roots"]
        return roots

    @cached_property
    def _answered(self) -> dict[str, str]:
        return {parameter: _as_answered(dir, self._roots) or dir for parameter, dir in self._sent.items()}

    def to_local(self, path: str) -> str:
        if not self._is_resolved and (path.startswith(self._prefixes) or path in self._sent.values()):
            return self._paths.to_local(path)
        for parameter, dir in self._answered.items():
            if (names := _below(path, dir)) is not None:
                return os.path.join(self._asked[parameter], *names)
        return self._paths.to_local(path)


def _as_answered(dir: str, roots: list[Json]) -> str | None:
    """None if no root holds it."""
    for key in "path", "real_path":
        for root in roots:
            if join(dir).startswith(prefix := join(root[key])):
                return join(root["path"]) + join(dir)[len(prefix) :]
    return None


def _below(path: str, dir: str) -> list[str] | None:
    """The daemon may answer in another case than it was asked in, where the drive ignores that."""
    separator = join(dir)[-1]
    above, names = join(dir).split(separator)[:-1], join(path).split(separator)[:-1]
    is_below = [name.lower() for name in names[: len(above)]] == [name.lower() for name in above]
    return names[len(above) :] if is_below else None
