"""Read the groups of files that share a stem, a page at a time, from one folder or several taken together."""

import heapq
from collections import deque
from collections.abc import AsyncIterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from dsindex.kinds import KINDS
from dsindex.model import File, Folder, Kind
from dsindex.sidecars import Grouper, Located, StemGroup
from dsindex.store import files
from dsindex.store.database import Database
from dsindex.store.letter_case import captions_in_another_case

PAGE_ROWS = 1000
_KINDS = (Kind.OTHER, Kind.FOLDER, Kind.LINK, Kind.IGNORED, *(number for number, kind in KINDS.items() if kind.read))


class Groups(NamedTuple):
    """A pass that starts after the name `stretch` finds just these again."""

    stretch: str
    groups: list[StemGroup]


async def of(
    db: Database, folders: Sequence[Folder], after: str, grouper: Grouper, least_rows: int
) -> AsyncIterator[Groups]:
    """A new stretch begins where no group is open, so files whose names start with a stem are in that stem's."""
    stretch, last, rows = after, after, 0
    async for members in _by_name(db, folders, after):
        for member in members:
            grouper.close_before(member.file.name)
            if rows >= least_rows and not grouper.open:
                yield Groups(stretch, grouper.take_closed())
                stretch, rows = last, 0
            elif len(grouper.closed) > 2 * least_rows:  # A short stem may start every name.
                yield Groups(stretch, grouper.take_closed())
            grouper.add(member)
            last, rows = member.file.name, rows + 1
    grouper.close_before("")
    yield Groups(stretch, grouper.take_closed())


async def _rows(db: Database, folder: Folder, after: str, limit: int) -> list[File]:
    """A caption in another letter case than its source comes under that one's stem."""
    moved = await captions_in_another_case(db, folder)
    old_names = {file.name for file in moved.values()}
    rows = await files.page(db, folder.id, after, limit + len(moved), kinds=_KINDS, content=True, dated=True)
    if not moved:
        return rows
    renamed = (file._replace(name=name) for name, file in moved.items() if name > after)
    return sorted([*(file for file in rows if file.name not in old_names), *renamed], key=attrgetter("name"))[:limit]


async def _by_name(db: Database, folders: Sequence[Folder], after: str) -> AsyncIterator[list[Located]]:
    if len(folders) == 1:
        while page := await _rows(db, folders[0], after, PAGE_ROWS):
            yield [Located(file, folders[0].path) for file in page]
            after = page[-1].name
        return
    limit = max(10, PAGE_ROWS // len(folders))
    waiting: list[deque[File]] = [deque() for _ in folders]
    heads: list[tuple[str, int]] = []

    async def advance(index: int, name: str) -> None:
        if not waiting[index]:
            waiting[index] += await _rows(db, folders[index], name, limit)
        if waiting[index]:
            heapq.heappush(heads, (waiting[index][0].name, index))

    for index in range(len(folders)):
        await advance(index, after)
    while heads:
        members: list[Located] = []
        while heads and len(members) < PAGE_ROWS:
            name, index = heapq.heappop(heads)
            members.append(Located(waiting[index].popleft(), folders[index].path))
            await advance(index, name)
        yield members
