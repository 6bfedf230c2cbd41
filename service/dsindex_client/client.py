"""One method for each question that the daemon answers."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from . import caveats
from .errors import OUTSIDE, DataChanged, Incomplete, NotFound
from .paths import PathMap, absolute, join, map_in_environment
from .question import Question
from .records import (
    Assignment,
    Batch,
    Caption,
    Change,
    Changes,
    ClassSample,
    Entry,
    Filters,
    Image,
    Json,
    Policy,
    Sync,
    Video,
)
from .transport import Transport

_ITEMS_PER_REQUEST = 20_000

StrPath = str | os.PathLike[str]
_T = TypeVar("_T")
_Row = TypeVar("_Row", Image, Video, Assignment, ClassSample)


class Client:
    """A daemon's address and how to wait for it. Safe to share between threads, fork and pickle.

    `url`, `token` and `path_map` (local prefix to the daemon's) default to DSINDEX_URL, DSINDEX_TOKEN
    and DSINDEX_MAP. `timeout` is the seconds of silence after which the daemon counts as hung. `wait` is
    how long a live daemon may go on indexing, syncing or filtering; `on_wait` is called about once a second meanwhile.

    With no `url`, it asks a `dsindex serve` of yours, or else your own daemon. It never starts one.
    With no `sync`, an answer is exact, or what was last known while the drive is away.
    A method that lists things refuses a folder that can't be read, unless you `allow_unreadable` ones.
    Methods that return an iterator send their request when the first item is taken.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        path_map: Mapping[str, str] | None = None,
        timeout: float = 30.0,
        wait: float = 600.0,
        on_wait: Callable[[], None] | None = None,
        allow_unreadable: bool = False,
    ) -> None:
        path_map = map_in_environment() if path_map is None else path_map
        url = url or os.environ.get("DSINDEX_URL", "")
        token = (token or os.environ.get("DSINDEX_TOKEN", "")).strip()
        self._http = Transport(url, token, timeout, wait, on_wait)
        self._paths = PathMap(path_map)
        self._complete = not allow_unreadable

    def status(self) -> Json:
        """The daemon's state. Its paths are the daemon's own."""
        return self._http.call("GET", "/v1/status", {})

    def sync(self, dir: StrPath, *, recursive: bool = True, sync: Sync = "exact") -> Json:
        """Bring everything in `dir` up to date."""
        return self._about(dir).call("/v1/sync", {"recursive": recursive, "sync": sync}, "POST")

    def add_root(self, dir: StrPath) -> Json:
        """Have the daemon serve a folder. Gives the `root` that holds it, and whether that was `added`."""
        return self._http.call("POST", "/v1/roots", {}, {"path": self._paths.to_daemon(dir)})

    def remove_root(self, dir: StrPath) -> Json:
        """Have the daemon stop serving a root. Its rows are kept."""
        return Question(self._http, self._paths, {"path": dir}).call("/v1/roots", {}, "DELETE")

    def forget(self, dir: StrPath) -> Json:
        """Drop the rows of a drive that is offline, or of a root that is no longer served."""
        return self._http.patient().call("POST", "/v1/forget", {"dir": self._paths.to_daemon(dir)})

    def sizes(
        self, paths: Iterable[StrPath], *, sync: Sync | None = None, exif: str = "ignore"
    ) -> list[tuple[int, int] | None]:
        """(width, height) for each path, in order; None where it is not an indexed image or video."""
        self._warn(report := self.size_report(paths, sync=sync, exif=exif))
        sizes: list[tuple[int, int] | None] = report["sizes"]
        return sizes

    def size_report(self, paths: Iterable[StrPath], *, sync: Sync | None = None, exif: str = "ignore") -> Json:
        """`sizes`, with the reason for each of the `misses`, and `unverified` and `offline`."""
        report: Json = {"sizes": [], "misses": {}, "unverified": 0, "offline": False}
        ask = partial(self._http.call, "POST", "/v1/sizes", {"sync": sync, "exif": exif, "complete": self._complete})
        for chunk in _chunks(os.fspath(path) for path in paths):
            sent = [self._paths.to_daemon(path) for path in chunk]
            part = ask({"paths": sent})
            if (resolved := self._resolve_outsiders(chunk, sent, part["misses"])) != sent:
                sent, part = resolved, ask({"paths": resolved})
            report["sizes"] += [size and tuple(size) for size in part["sizes"]]
            misses = part["misses"]
            report["misses"] |= {path: misses[key] for path, key in zip(chunk, sent, strict=True) if key in misses}
            report["unverified"] += part["unverified"]
            report["offline"] |= part["offline"]
        return report

    def image(self, path: StrPath, *, sync: Sync | None = None) -> Json:
        """One image's record, with the paths of its captions and caches."""
        question = self._about(os.path.dirname(absolute(path)))
        record = question.call("/v1/image", {"sync": sync}, name=os.path.basename(absolute(path)))
        local = question.to_local
        lists = {key: [local(item) for item in record[key]] for key in ("captions", "caches")}
        return record | lists | {"path": local(record["path"])}

    def images(
        self,
        dir: StrPath,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        exif: str = "ignore",
        filters: Filters | None = None,
        policy: Policy | None = None,
    ) -> Iterator[Image]:
        """Every readable image: folders by path, then names by code point. Filters of crops go by the `policy`."""
        query = _scope(recursive, sync, exif=exif) | dict(policy or {})
        return self._rows(Image, "/v1/images", self._about(dir, filters), query)

    def captions(
        self,
        dir: StrPath,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        filters: Filters | None = None,
        policy: Policy | None = None,
        extension: str | None = None,
        videos: bool = False,
    ) -> Iterator[Caption]:
        """Each of `images`, or else of `videos`, with its caption. Raises Incomplete at one that can't be read."""
        query = _scope(recursive, sync, extension=extension, videos=videos, complete=self._complete, **(policy or {}))
        question, unread = self._about(dir, filters), 0
        for page in question.lines("/v1/captions", query):
            prefix = join(question.to_local(page["dir"])) if "name" in page else ""
            for name, text in zip(page.get("name", ()), page.get("caption", ()), strict=True):
                if text is not None:
                    yield Caption(prefix + name, text)
                elif self._complete:
                    why = "It is not UTF-8, too long, denied, or a link out of the roots."
                    raise Incomplete(f"The caption of {prefix}{name} can't be read. {why}")
                else:
                    unread += 1
        left_out = ("unreadable_videos", "skipped_videos") if videos else ("unreadable_images",)
        self._warn(page | {"bad_captions": unread}, "bad_captions", "uncaptioned", *left_out)

    def videos(
        self,
        dir: StrPath,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        filters: Filters | None = None,
        policy: Policy | None = None,
    ) -> Iterator[Video]:
        """Every readable video, in the order of `images`. Raises NotFound if the daemon lacks its `video` extra."""
        return self._rows(Video, "/v1/videos", self._about(dir, filters), _scope(recursive, sync, **(policy or {})))

    def entries(
        self,
        dir: StrPath,
        *,
        sync: Sync | None = None,
        kinds: Iterable[str] = ("image", "caption", "cache"),
        last_known: bool = False,
    ) -> Iterator[Entry]:
        """Every name in one folder, by code point, with the facts of the files of those `kinds`.

        Raises Offline while the drive is away, unless what was `last_known` will do.
        """
        query = _scope(False, sync, kinds=",".join(kinds) or "none", last_known=last_known)
        for page in self._about(dir).lines("/v1/facts", query):
            key_sets = {int(number): tuple(keys) for number, keys in page.get("key_sets", {}).items()}
            for entry in page.get("entries", ()):
                get = entry.get
                size, caption = get("size"), get("caption")
                yield Entry(
                    entry["name"],
                    get("type"),
                    size and tuple(size),
                    get("orientation"),
                    get("format"),
                    get("extended", False),
                    None if caption is None else caption.encode("utf-8", "surrogateescape"),
                    key_sets.get(get("key_set")),
                    get("values"),
                )

    def buckets(
        self,
        dir: StrPath,
        policy: Policy | None = None,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        batch_size: int | None = None,
        shards: bool = False,
        filters: Filters | None = None,
    ) -> Json:
        """How many images each bucket gets, and what they lose. `shards` counts shards' samples too."""
        query = _scope(recursive, sync, batch_size=batch_size, shards=shards, **(policy or {}))
        return self._about(dir, filters).call("/v1/buckets", query)

    def assignments(
        self,
        dir: StrPath,
        policy: Policy | None = None,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        filters: Filters | None = None,
    ) -> Iterator[Assignment]:
        """`images`, each with its bucket, resized size and crop."""
        query = _scope(recursive, sync, **(policy or {}))
        return self._rows(Assignment, "/v1/assignments", self._about(dir, filters), query)

    def assign(
        self, sizes: Iterable[Sequence[int]], policy: Policy | None = None
    ) -> list[tuple[int, int, int, int] | None]:
        """(bucket width, bucket height, resized width, resized height) for sizes of your own."""
        policy = policy or {}
        # The optimal buckets depend on all the sizes together, so that request can't be split.
        chunks = [list(sizes)] if policy.get("policy") == "optimal" else _chunks(sizes)
        answers = (self._http.call("POST", "/v1/assign", policy, {"sizes": chunk}) for chunk in chunks)
        return [row and tuple(row) for answer in answers for row in answer["assignments"]]

    def batch_plan(
        self,
        dir: StrPath,
        policy: Policy | None = None,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        filters: Filters | None = None,
        **plan: Any,
    ) -> Json:
        """What `batches` would give, in figures: `batches`, `dropped`, `repeated` and the `fingerprint`."""
        query = _scope(recursive, sync, limit=0, complete=self._complete, **plan, **(policy or {}))
        return list(self._about(dir, filters).lines("/v1/batches", query))[-1]

    def batches(
        self,
        dir: StrPath,
        policy: Policy | None = None,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        filters: Filters | None = None,
        **plan: Any,
    ) -> Iterator[Batch]:
        """One rank's batches. `plan`: batch_size, seed, epoch, rank, world_size, drop_last, fingerprint."""
        query = _scope(recursive, sync, complete=self._complete, **plan, **(policy or {}))
        question = self._about(dir, filters)
        for line in question.lines("/v1/batches", query):
            if "paths" in line:
                yield Batch(tuple(line["bucket"]), [question.to_local(path) for path in line["paths"]])
        self._warn(line, "unreadable_images")

    def tags(
        self,
        dir: StrPath,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        exif: str = "ignore",
        filters: Filters | None = None,
        videos: bool = False,
        limit: int | None = None,
        policy: Policy | None = None,
    ) -> Json:
        """How many images, or else `videos`, have each tag. `tags` has the commonest first."""
        query = _scope(recursive, sync, exif=exif, videos=videos, limit=limit) | dict(policy or {})
        return self._about(dir, filters, is_slow=True).call("/v1/tags", query)

    def changes(
        self, dir: StrPath, since: str | None = None, *, recursive: bool = True, sync: Sync | None = None
    ) -> Changes:
        """The images, videos, captions, caches and shards that were added, changed or removed since a cursor."""
        question, query = self._about(dir), _scope(recursive, sync, since=since)
        try:
            *lines, last = question.lines("/v1/changes", query)
        except DataChanged:  # The cursor has expired meanwhile, so the next answer is a fresh one.
            *lines, last = question.lines("/v1/changes", query)
        files = [Change(question.to_local(line["path"]), line["exists"]) for line in lines]
        return Changes(files, last["cursor"], last["fresh"], last["offline"], last["unreadable_folders"])

    def duplicate_candidates(self, dir: StrPath, *, recursive: bool = True, sync: Sync | None = None) -> Json:
        """`files` has the `path`, `bytes`, `size` and `checksum` of those whose length and size match another's."""
        question, files = self._about(dir, is_slow=True), []
        for line in question.lines("/v1/duplicate-candidates", _scope(recursive, sync, complete=self._complete)):
            if "files" in line:
                prefix = join(question.to_local(line["dir"]))
                files += [{"path": prefix + file.pop("name"), **file} for file in line["files"]]
        return line | {"files": files}

    def problems(
        self,
        dir: StrPath,
        policy: Policy | None = None,
        *,
        recursive: bool = True,
        sync: Sync | None = None,
        cache_dir: StrPath | None = None,
        **options: Any,
    ) -> Json:
        """One page of problems, with the `counts` of all. Pass its `next` as `cursor` for the page after."""
        question = self._about(dir, cache_dir=cache_dir, is_slow=True)
        page = question.call("/v1/problems", _scope(recursive, sync, **options, **(policy or {})))
        return page | {"problems": [each | {"path": question.to_local(each["path"])} for each in page["problems"]]}

    def classes(self, dir: StrPath, *, sync: Sync | None = None, skip_hidden: bool = False) -> Json:
        """The sub-folders of `dir` as torchvision's ImageFolder numbers them. A hidden one is refused, or skipped."""
        return self._about(dir).call(
            "/v1/classes", _scope(True, sync, skip_hidden=skip_hidden, complete=self._complete)
        )

    def class_samples(
        self, dir: StrPath, *, sync: Sync | None = None, skip_hidden: bool = False
    ) -> Iterator[ClassSample]:
        """The images of `classes`, in ImageFolder's order."""
        return self._rows(
            ClassSample, "/v1/class-samples", self._about(dir), _scope(True, sync, skip_hidden=skip_hidden)
        )

    def shards(self, dir: StrPath, *, recursive: bool = True, sync: Sync | None = None) -> Json:
        """Sets of WebDataset, TFRecord and litdata shards, with the state of each shard."""
        question = self._about(dir)
        answer = question.call("/v1/shards", _scope(recursive, sync, complete=self._complete))
        return answer | {"sets": [each | {"dir": question.to_local(each["dir"])} for each in answer["sets"]]}

    def samples(
        self, dir: StrPath, *, name: str | None = None, start: int = 0, limit: int = 1000, sync: Sync | None = None
    ) -> Json:
        """Where each sample of one set of shards lies, and its size."""
        query = _scope(False, sync, name=name, start=start, limit=limit)
        return self._about(dir).call("/v1/samples", query)

    _warn = staticmethod(caveats.warn)

    def _about(
        self, dir: StrPath, filters: Filters | None = None, cache_dir: StrPath | None = None, is_slow: bool = False
    ) -> Question:
        dirs = {"dir": dir} | ({} if cache_dir is None else {"cache_dir": cache_dir})
        return Question(self._http.patient() if filters or is_slow else self._http, self._paths, dirs, filters)

    def _resolve_outsiders(self, paths: list[str], sent: list[str], misses: Json) -> list[str]:
        """A link from outside may lead into a root."""
        resolved, real = list(sent), cache(os.path.realpath)
        for number, key in enumerate(sent if misses else ()):
            if misses.get(key) == OUTSIDE:
                dir, name = os.path.split(absolute(paths[number]))
                resolved[number] = self._paths.to_daemon(os.path.join(real(dir), name))
        return resolved

    def _rows(
        self, row: type[_Row], route: str, question: Question, query: Mapping[str, object]
    ) -> Generator[_Row, None, Json]:
        """Returns the last line."""
        make: Any = partial(tuple.__new__, row)  # `row._make` without a Python call for each of millions
        for page in question.lines(route, {**query, "complete": self._complete}):
            if "name" in page:
                paths = map(join(question.to_local(page["dir"])).__add__, page["name"])
                yield from map(make, zip(paths, *(page[field] for field in row._fields[1:]), strict=True))
            elif row is Video and (skipped := page.get("skipped_videos")):
                raise NotFound(f"The daemon lacks its `video` extra, so it has not read the videos ({skipped:,}).")
        self._warn(page, "unreadable_videos" if row is Video else "unreadable_images")
        return page


def lines_about(client: Client, dir: StrPath, route: str, query: Mapping[str, object]) -> Iterator[Json]:
    """For the routes that only dsindex's own commands ask."""
    return client._about(dir).lines(route, query)


def listed(
    client: Client, row: type[_Row], dir: StrPath, filters: Filters, query: Mapping[str, object], last_line: Json
) -> Iterator[_Row]:
    """For dsindex's own commands: `images` or `videos`, which then fills in the answer's `last_line`."""
    route = "/v1/videos" if row is Video else "/v1/images"
    last_line |= yield from client._rows(row, route, client._about(dir, filters), query)


def _scope(recursive: bool, sync: Sync | None, **more: object) -> dict[str, object]:
    return {"recursive": recursive, "sync": sync, **more}


def _chunks(items: Iterable[_T]) -> Iterator[list[_T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, _ITEMS_PER_REQUEST)):
        yield chunk
