"""Group files by the image that they belong to, in one pass over their names and in little memory.

A caption's or cache's name starts with its image's stem, and names with one prefix lie together
when sorted. So only the families whose stems are prefixes of the current name can still grow.
"""

import heapq
from bisect import insort
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from dsindex.formats.caches import names as cache_names
from dsindex.formats.caches.names import CacheName
from dsindex.model import File, Folder, Kind
from dsindex.store import files
from dsindex.store.database import Database

PAGE_ROWS = 1000
_KINDS = (Kind.OTHER, Kind.FOLDER, Kind.IMAGE, Kind.CAPTION, Kind.CACHE)
_IMAGE, _CACHE = int(Kind.IMAGE), int(Kind.CACHE)
Member = tuple[File, Folder]


class Family:
    """The files of one stem. `others` are its captions, videos and sub-folders."""

    __slots__ = ("caches", "images", "others", "stem", "unsorted_caches")

    def __init__(self, stem: str) -> None:
        self.stem = stem
        self.images: list[Member] = []
        self.others: list[Member] = []
        self.caches: list[tuple[File, Folder, CacheName]] = []
        self.unsorted_caches: list[Member] = []


class Page(NamedTuple):
    """A pass that starts after the name `stretch` finds these families again."""

    stretch: str
    families: list[Family]


class _OpenFamilies:
    """Shortest stem first. As a container, it holds the stems that have an image."""

    def __init__(self) -> None:
        self.stack: list[Family] = []
        self.closed: list[Family] = []

    def __contains__(self, stem: object) -> bool:
        return any(family.stem == stem and family.images for family in self.stack)

    def get(self, stem: str) -> Family:
        for family in self.stack:
            if family.stem == stem:
                return family
        family = Family(stem)
        if self.stack:
            insort(self.stack, family, key=lambda each: len(each.stem))
        else:
            self.stack.append(family)
        return family

    def close_before(self, name: str) -> None:
        while self.stack and not name.startswith(self.stack[-1].stem):
            family = self.stack[-1]
            for file, folder in family.unsorted_caches:
                parsed = cache_names.parse(file.name, self)
                owner = family if parsed.role == "other" else self.get(parsed.stem)
                owner.caches.append((file, folder, parsed))
            self.stack.pop()
            if family.images or family.others or family.caches:
                self.closed.append(family)


async def pages(
    db: Database, folders: Sequence[Folder], after: str = "", caption_extension: str | None = None
) -> AsyncIterator[Page]:
    """The families of `folders` taken together. A new stretch begins where no family is open."""
    families, stretch, last, rows = _OpenFamilies(), after, after, 0
    async for members in _by_name(db, folders, after):
        for member in members:
            name, kind = member[0][:2]
            families.close_before(name)
            if rows >= PAGE_ROWS and not families.stack:
                yield Page(stretch, families.closed)
                families.closed, stretch, rows = [], last, 0
            if caption_extension and name.endswith(caption_extension):
                stem = name.removesuffix(caption_extension) or name
            else:
                stem = name.rpartition(".")[0] or name
            family = families.get(stem)
            if kind == _IMAGE:
                family.images.append(member)
            else:
                (family.unsorted_caches if kind == _CACHE else family.others).append(member)
            last, rows = name, rows + 1
        yield Page(stretch, families.closed)
        families.closed = []
    families.close_before("")
    yield Page(stretch, families.closed)


async def _by_name(db: Database, folders: Sequence[Folder], after: str) -> AsyncIterator[list[Member]]:
    if len(folders) == 1:
        while page := await files.page(db, folders[0].id, after, PAGE_ROWS, kinds=_KINDS, content=True):
            yield [(file, folders[0]) for file in page]
            after = page[-1].name
        return
    limit = max(10, PAGE_ROWS // len(folders))
    waiting: list[deque[File]] = [deque() for _ in folders]
    heads: list[tuple[str, int]] = []

    async def advance(index: int, name: str) -> None:
        if not waiting[index]:
            waiting[index] += await files.page(db, folders[index].id, name, limit, kinds=_KINDS)
        if waiting[index]:
            heapq.heappush(heads, (waiting[index][0].name, index))

    for index in range(len(folders)):
        await advance(index, after)
    while heads:
        members: list[Member] = []
        while heads and len(members) < PAGE_ROWS:
            name, index = heapq.heappop(heads)
            members.append((waiting[index].popleft(), folders[index]))
            await advance(index, name)
        yield members
